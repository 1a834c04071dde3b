"""Training the networks that experiments explain."""
