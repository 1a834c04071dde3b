name: friedman1
