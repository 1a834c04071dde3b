"""The rule model: conditions, the graph that holds them, and its evaluation, simplification, size and storage."""
