"""Which ordered categories lie within the bounds of a comparison."""

import math
import operator

from rulelens._core.decimals import number_text
from rulelens.exports.wording import value_text
from rulelens.parsing.grammar.syntax import WrittenBound, WrittenComparison
from rulelens.parsing.grammar.values import as_number
from rulelens.parsing.meaning.features import Features
from rulelens.schema.matching import Range

_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def codes_within(test: WrittenComparison, index: int, features: Features) -> tuple[int, ...]:
    """Return the positions of the categories of a feature that meet all bounds of a comparison."""
    feature = features.schema[index]
    if not feature.ordered:
        name = value_text(feature.name)
        raise test.quantity.token.error(f"these categories have no order; write {name} = ... or {name} in {{...}}")
    codes = list(range(len(feature.categories)))
    intervals = feature.ranges
    for bound in test.bounds:
        if intervals:
            codes = [code for code in codes if _is_within(intervals[code], bound)]
        else:
            limit = features.code(index, bound.limit)
            codes = [code for code in codes if _COMPARE[bound.operator](code, limit)]
    return tuple(codes)


def _is_within(interval: Range, bound: WrittenBound) -> bool:
    """Say whether all numbers of an interval meet a bound, and refuse a bound that only some of them meet."""
    is_infinite = bound.limit.text in ("inf", "-inf")
    limit = float(bound.limit.text) if is_infinite else as_number(bound.limit)
    lowest = interval.low if interval.includes_low else math.nextafter(interval.low, math.inf)
    highest = interval.high if interval.includes_high else math.nextafter(interval.high, -math.inf)
    compare = _COMPARE[bound.operator]
    if compare(lowest, limit) != compare(highest, limit):
        low, high = number_text(interval.low), number_text(interval.high)
        signs = "> or <=" if interval.includes_high else ">= or <"
        raise bound.limit.token.error(
            f"the column holds bands, and this cuts the one from {low} to {high}; compare with one of these by {signs}"
        )
    return bool(compare(lowest, limit))
