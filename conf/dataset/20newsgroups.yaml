name: 20newsgroups
