"""How good rules are (``metrics``), and whether methods differ by more than chance (``significance``)."""
