"""From a table to what a network is trained on: tasks, folds, text features and feature selection."""
