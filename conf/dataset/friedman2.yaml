name: friedman2
