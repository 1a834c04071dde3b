hidden: [200, 60]
