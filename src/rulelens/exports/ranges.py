"""Sets of ordered categories as ranges, such as ``30 < band <= 100`` or ``size >= medium``."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from rulelens._core.decimals import number_text
from rulelens.schema import Feature
from rulelens.schema.matching import Range


def set_as_ranges(
    feature: Feature, codes: Sequence[int], holds: bool, is_marked: bool, write: Callable[[Any], str]
) -> str:
    """Write a test on ordered categories as ranges, or as nothing if a list of them is plainer.

    Parameters
    ----------
    feature : Feature
        An ordered feature.
    codes : sequence of int
        The positions of the set's categories, ascending.
    holds : bool
        Whether the test asks for a category in the set, or else for one outside it.
    is_marked : bool
        Whether the mark for missing values tells the reader about unseen categories. The ranges then need to be right
        only for the known ones.
    write : callable
        Writes a name or a category.
    """
    if not feature.ranges and (len(codes) == 1 or not _is_run(codes)):
        return ""
    others = sorted(set(range(len(feature.categories))) - set(codes))
    if not holds and is_marked and others and (feature.ranges or _is_run(others)):
        return _any_of(_range_texts(feature, others, is_marked, write))
    ranges = _range_texts(feature, codes, is_marked, write)
    return _any_of(ranges) if holds else f"not ({' or '.join(ranges)})"


def _any_of(ranges: Sequence[str]) -> str:
    return ranges[0] if len(ranges) == 1 else f"({' or '.join(ranges)})"


def known_ranges(feature: Feature, name: str) -> str:
    """Write the numbers that all of a feature's intervals hold."""
    return " or ".join(_interval_text(interval, name) for interval in _merged(feature.ranges))


def _is_run(codes: Sequence[int]) -> bool:
    return codes[-1] - codes[0] == len(codes) - 1


def _range_texts(feature: Feature, codes: Sequence[int], drops_ends: bool, write: Callable[[Any], str]) -> list[str]:
    name = write(feature.name)
    starts_first = codes[0] == 0
    ends_last = codes[-1] == len(feature.categories) - 1
    if feature.ranges:
        known = feature.ranges
        intervals = _merged([known[code] for code in codes])
        if drops_ends and starts_first and intervals[0].high < known[-1].high:
            intervals[0] = intervals[0]._replace(low=-math.inf)
        if drops_ends and ends_last and intervals[-1].low > known[0].low:
            intervals[-1] = intervals[-1]._replace(high=math.inf)
        return [_interval_text(interval, name) for interval in intervals]

    lowest, highest = write(feature.categories[codes[0]]), write(feature.categories[codes[-1]])
    if starts_first:
        return [f"{name} <= {highest}"]
    return [f"{name} >= {lowest}" if ends_last else f"{lowest} <= {name} <= {highest}"]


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
