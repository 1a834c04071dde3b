hidden: [80, 20]
