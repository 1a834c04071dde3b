name: spambase
