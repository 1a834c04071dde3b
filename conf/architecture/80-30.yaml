hidden: [80, 30]
