"""Sets of ordered categories as ranges, such as ``30 < band <= 100`` or ``size >= medium``."""

import math
from collections.abc import Sequence

from rulelens._core.decimals import number_text
from rulelens.schema import Feature
from rulelens.schema.matching import Range


def range_texts(feature: Feature, codes: Sequence[int], name: str, categories: Sequence[str]) -> list[str]:
    """Return the ranges that together hold just the categories with these codes, or none if a list is plainer.

    Parameters
    ----------
    feature : Feature
        A categorical feature.
    codes : sequence of int
        Positions among its categories, ascending.
    name : str
        The feature's name as it is printed.
    categories : sequence of str
        The category of each code as it is printed.
    """
    ranges = feature.ranges
    if ranges:
        return [_interval_text(interval, name) for interval in _merged([ranges[code] for code in codes])]
    is_one_run = len(codes) > 1 and codes[-1] - codes[0] == len(codes) - 1
    if not feature.ordered or not is_one_run:
        return []
    if codes[0] == 0:
        return [f"{name} <= {categories[-1]}"]
    if codes[-1] == len(feature.categories) - 1:
        return [f"{name} >= {categories[0]}"]
    return [f"{categories[0]} <= {name} <= {categories[-1]}"]


def _merged(intervals: Sequence[Range]) -> list[Range]:
    """Join each interval with the next one, if no number lies between them."""
    merged: list[Range] = []
    for interval in intervals:
        if merged and merged[-1].high == interval.low and (merged[-1].includes_high or interval.includes_low):
            merged[-1] = merged[-1]._replace(high=interval.high, includes_high=interval.includes_high)
        else:
            merged.append(interval)
    return merged


def _interval_text(interval: Range, name: str) -> str:
    low = number_text(interval.low)
    below_high = f"{name} {'<=' if interval.includes_high else '<'} {number_text(interval.high)}"
    if interval.low == -math.inf:
        return below_high
    if interval.high == math.inf:
        return f"{name} {'>=' if interval.includes_low else '>'} {low}"
    return f"{low} {'<=' if interval.includes_low else '<'} {below_high}"
