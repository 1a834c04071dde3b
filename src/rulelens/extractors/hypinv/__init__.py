"""HypInv: a tree over hyperplanes that touch the network's decision boundary. The algorithm is in `extractor`."""

from rulelens.extractors.hypinv.extractor import HypInv

__all__ = ["HypInv"]
