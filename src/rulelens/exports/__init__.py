"""One module per format that rules are written in."""
