"""The search for an architecture with Optuna."""
