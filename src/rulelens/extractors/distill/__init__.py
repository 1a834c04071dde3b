"""distill: the most faithful list, tree or score within a size. `extractor` says which search runs when."""

from rulelens.extractors.distill.extractor import Distill

__all__ = ["Distill"]
