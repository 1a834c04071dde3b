"""distill: the most faithful ordered list within a size budget."""

from rulelens.extractors.distill.extractor import Distill

__all__ = ["Distill"]
