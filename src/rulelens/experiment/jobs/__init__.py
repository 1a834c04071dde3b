"""Tracked jobs: cross-validated extraction and method selection."""
