"""How good rules are: metrics, audits, rank statistics and method selection."""
