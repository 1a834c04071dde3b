"""Hydra configs and the typed settings that they become."""
