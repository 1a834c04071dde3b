"""Data sets that are loaded by name."""
