"""The machinery that extractors share: binning, split search, the grower and samplers."""
