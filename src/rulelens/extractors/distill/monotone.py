"""The setting ``monotone``: the columns that it may name, and which way a test turns as such a column grows.

A column has the direction 1 if a larger value must never move the answer to an earlier class, and -1 if never to a
later one. A test is `RISING` if rows come to meet it as its column moves towards the later classes, and `FALLING` if
they cease to. `nested.monotone` and `score.monotone` say where each kind of test may stand.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rulelens._core.bitsets import ONE
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.extractors.distill.binned_rows import RARE_CODE, BinnedRows
from rulelens.extractors.distill.words.features import word_mask
from rulelens.rules.directions import directions_by_feature
from rulelens.schema import Schema
from rulelens.schema.matching import match_columns

RISING = 1
FALLING = -1


def monotone_columns(monotone: Mapping[Any, int] | None, schema: Schema) -> dict[str, int]:
    """Return the directions by the schema's own names, and refuse a column in which the search cannot keep one."""
    directions = {}
    for index, direction in directions_by_feature(monotone, schema, "monotone").items():
        name = schema[index].name
        if word_mask(schema)[index]:
            raise InputError(f"monotone names the word {name!r}, but takes only numbers and ordered categories")
        if len(schema[index].categories) > RARE_CODE:
            raise InputError(f"monotone takes up to {RARE_CODE} categories, and {name!r} has more; use numbers")
        directions[name] = direction
    return directions


def direction_of_features(monotone: Mapping[str, int], schema: Schema) -> Array:
    """Return each feature's direction, or 0 if it is free."""
    directions = np.zeros(len(schema), np.int8)
    given = {str(name): direction for name, direction in monotone.items()}
    for name, own_name in match_columns(given, schema.names).items():
        directions[schema.names.index(own_name)] = given[name]
    return directions


@kernel
def turn_of(table: BinnedRows, feature: int, mask: np.uint64) -> int:
    """Return `RISING` or `FALLING` for the test whose bins of the feature are in the mask, or 0 if it is neither."""
    range_count = table.starts[feature + 1] - table.starts[feature] - table.has_missing[feature]
    has_highest = (mask >> np.uint64(max(range_count - 1, 0))) & ONE
    return (int(has_highest) - int(mask & ONE)) * int(table.directions[feature])
