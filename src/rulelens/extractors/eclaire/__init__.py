"""ECLAIRE: the `extractor` finds rules through each hidden layer, and `ordering` makes a list of them."""

from rulelens.extractors.eclaire.extractor import Eclaire

__all__ = ["Eclaire"]
