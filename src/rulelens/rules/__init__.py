"""Rules: conditions, the graph that holds them, its size, storage and exports."""
