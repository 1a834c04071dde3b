"""The search for a list, a tree or a nested list within a length."""
