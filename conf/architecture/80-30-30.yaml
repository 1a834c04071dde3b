hidden: [80, 30, 30]
