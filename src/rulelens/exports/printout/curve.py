"""The few points of the curve that are shown under the rules."""

import math
from collections.abc import Sequence

from rulelens.rules.model import RuleModel
from rulelens.rules.record import CurvePoint


def own_point(rules: RuleModel) -> CurvePoint | None:
    """Return the point that stands for the rules themselves: that of their length, or else the nearest above."""
    long_enough = [point for point in rules.record.curve if point.length >= rules.size.length]
    return min(long_enough, key=lambda point: point.length, default=None)


def shown_points(rules: RuleModel, count: int) -> list[CurvePoint]:
    """Return ``count`` points, shortest first: the rules' own, both ends, and others that lie far from all those."""
    by_length = {point.length: point for point in rules.record.curve}
    if len(by_length) < 2:
        return []
    lengths = {min(by_length), max(by_length)}
    own = own_point(rules)
    if own is not None:
        by_length[own.length] = own
        lengths.add(own.length)
    while len(lengths) < min(count, len(by_length)):
        chosen = sorted(lengths)
        lengths.add(max(by_length, key=lambda length: _distance(length, chosen)))
    return [by_length[length] for length in sorted(lengths)]


def _distance(length: int, others: Sequence[int]) -> float:
    """Return how far a length is from the nearest of others on a logarithmic scale, on which fidelity rises evenly."""
    return min(abs(math.log1p(length) - math.log1p(other)) for other in others)
