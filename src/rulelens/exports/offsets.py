"""Slopes that are counted from a round value in their column's range, as in ``700*(year - 2010) + 9000``.

Rules store ``700*year - 1398000``, whose constant means nothing to a reader. The two are equal as decimals.
"""

from collections.abc import Iterable
from decimal import Decimal

from rulelens._core.decimals import digit_count, exactly, number_text
from rulelens.rules.conditions import Literal
from rulelens.rules.formula import reference_of
from rulelens.rules.score import ScoreLine
from rulelens.schema import Schema

# Points with more digits than this are no plainer, and might not give the stored ones back.
_MOST_DIGITS = 9


def from_references(points: float, lines: Iterable[ScoreLine], schema: Schema) -> tuple[float, dict[int, float]]:
    """Count the slopes among some lines from their features' `reference_of`, if that can be written exactly.

    Parameters
    ----------
    points : float
        The points above the lines: those of their outer line, a total's base or a formula's constant.
    lines : iterable of ScoreLine
        The lines that count wherever those points do.
    schema : Schema
        The features.

    Returns
    -------
    points : float
        Those points, with what the slopes add at their references.
    references : dict
        By feature, the value from which its units are then counted, unless that is 0.
    """
    moved_points = exactly(points)
    references = {}
    for line in lines:
        feature = schema[line.feature]
        if not isinstance(line.item, Literal) and feature.kind != "word" and (reference := reference_of(feature)):
            references[line.item] = reference
            moved_points += exactly(line.points) * exactly(reference)
    return (float(moved_points), references) if is_short(moved_points) else (points, {})


def offset_text(quantity: str, reference: float) -> str:
    """Write a quantity that is counted from a reference, or leave it as it is if that is 0.

    Examples
    --------
    >>> offset_text("year", 2010.0), offset_text("longitude", -120.0), offset_text("age", 0.0)
    ('(year - 2010)', '(longitude + 120)', 'age')
    """
    if reference == 0:
        return quantity
    return f"({quantity} {'+' if reference < 0 else '-'} {number_text(abs(reference))})"


def is_short(number: Decimal) -> bool:
    """Say whether a number has few enough digits to be printed in place of a stored one."""
    return digit_count(number) <= _MOST_DIGITS
