"""The searches for rules that give a number: points that add up to it, and a tree with a formula in each leaf."""
