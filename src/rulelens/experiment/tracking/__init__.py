"""The MLflow store and the layout of its runs."""
