"""BDT: rules from bounds on the network's weighted sums. The algorithm is in `extractor`."""

from rulelens.extractors.bdt.extractor import BDT

__all__ = ["BDT"]
