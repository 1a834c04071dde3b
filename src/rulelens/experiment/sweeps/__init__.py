"""Running many jobs side by side."""
