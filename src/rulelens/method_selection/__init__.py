"""Choosing the extraction method that suits a model and its data."""
