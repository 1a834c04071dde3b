"""How good rules are, how much two sets of them overlap, and whether methods differ by more than chance."""
