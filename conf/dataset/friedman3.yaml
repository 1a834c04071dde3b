name: friedman3
