"""A slope that applies on one side of a threshold, counted from that threshold.

A score stores ``age <= 39: -52`` and under it ``+1.3 per unit of age``. The -52 is the value at an age of 0, which
means nothing to a reader. The same points are ``age <= 39: -1.3`` and ``-1.3 per unit of age below 39``.
"""

import math
from typing import NamedTuple

from rulelens._core.decimals import exactly, number_text
from rulelens.exports.offsets import is_short
from rulelens.rules.conditions import Literal, Threshold
from rulelens.rules.score import ScoreLine
from rulelens.schema import Schema


class Bend(NamedTuple):
    """A test on a number together with an inner line that weights the same number.

    Attributes
    ----------
    slope : ScoreLine
        That inner line.
    points : float
        What the two lines add together at the threshold.
    points_per_unit : float
        What they add for each unit away from it.
    side : str
        Words such as "below 39".
    """

    slope: ScoreLine
    points: float
    points_per_unit: float
    side: str


def bend_of(line: ScoreLine, schema: Schema) -> Bend | None:
    """Return an outer line as a bend, or None if it is not one that can be written exactly."""
    if not isinstance(line.item, Literal) or not isinstance(line.item.condition, Threshold):
        return None
    test, is_above = line.item.condition, line.item.holds
    feature = schema[test.feature]
    slopes = [inner for inner in line.inner if inner.item == test.feature]
    # The value that stands in for a missing one may lie on the far side of the threshold.
    is_filled_beyond = test.missing == is_above and (feature.fill > test.value) != is_above
    if len(slopes) != 1 or feature.kind == "word" or test.value in (0, math.inf) or is_filled_beyond:
        return None

    (slope,) = slopes
    threshold = number_text(test.value)
    points = exactly(line.points) + exactly(slope.points) * exactly(test.value)
    if not (is_short(points) and is_short(exactly(test.value))):
        return None
    if is_above:
        return Bend(slope, float(points), slope.points, f"above {threshold}")
    return Bend(slope, float(points), -slope.points, f"below {threshold}")


def hinge_of(line: ScoreLine, schema: Schema) -> Bend | None:
    """Return a bend whose slope says all: it has no jump and no other inner line, and a missing value is filled in."""
    bend = bend_of(line, schema)
    if bend is None or bend.points != 0 or len(line.inner) > 1:
        return None
    test = line.input
    assert isinstance(test, Threshold)
    return bend if test.missing == (schema[test.feature].fill > test.value) else None
