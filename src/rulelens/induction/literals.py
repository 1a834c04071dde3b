"""Small operations on literals that test one feature."""

import numpy as np

from rulelens._core.matrix import Array
from rulelens.rules.conditions import InSet, Literal, Threshold
from rulelens.schema import Schema


def meets(literal: Literal, values: Array) -> Array:
    """Return a mask of the values that meet a literal, given values of the one feature that it tests."""
    test = literal.condition
    assert isinstance(test, Threshold | InSet)
    outcomes = values > test.value if isinstance(test, Threshold) else np.isin(values, test.codes)
    if test.missing:
        outcomes |= np.isnan(values)
    return outcomes if literal.holds else ~outcomes


def prefer_positive(literal: Literal, schema: Schema) -> Literal:
    """Turn ``!= no`` into ``= yes`` if those are the feature's only values. Other literals stay as they are."""
    test = literal.condition
    if literal.holds or not isinstance(test, InSet):
        return literal
    feature = schema[test.feature]
    if len(feature.categories) != 2 or feature.has_missing:
        return literal
    other_code = 1 - test.codes[0]
    return Literal(InSet(test.feature, (other_code,)))
