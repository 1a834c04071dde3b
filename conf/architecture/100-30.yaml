hidden: [100, 30]
