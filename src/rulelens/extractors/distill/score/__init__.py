"""The search for a score within a length."""
