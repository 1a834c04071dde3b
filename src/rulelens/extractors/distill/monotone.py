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
from rulelens.errors import InputError, quote_some
from rulelens.extractors.distill.binned_rows import RARE_CODE, BinnedRows
from rulelens.extractors.distill.words.features import word_mask
from rulelens.schema import Schema
from rulelens.schema.matching import match_columns

RISING = 1
FALLING = -1


def check_directions(monotone: Any) -> None:
    """Refuse a setting that is not a direction for each of some columns."""
    is_mapping = isinstance(monotone, Mapping)
    if monotone is not None and not (is_mapping and all(direction in (1, -1) for direction in monotone.values())):
        raise InputError(
            f"monotone must give each column 1 or -1, as in monotone={{'debt': 1}}, and is {monotone!r}. "
            "With 1, a larger value never moves the answer to an earlier class"
        )


def monotone_columns(monotone: Mapping[Any, int] | None, schema: Schema) -> dict[str, int]:
    """Return the directions by the schema's own names, and refuse a column that is absent or has no order."""
    directions = {str(name): int(direction) for name, direction in (monotone or {}).items()}
    if not directions:
        return {}
    own_names = match_columns(list(directions), schema.names)
    absent = [name for name in directions if name not in own_names]
    if absent:
        raise InputError(f"monotone names {quote_some(absent)}, but the columns are {quote_some(schema.names)}")
    for name in own_names.values():
        _require_order(schema, schema.names.index(name))
    return {own_names[name]: direction for name, direction in directions.items()}


def _require_order(schema: Schema, index: int) -> None:
    feature = schema[index]
    if word_mask(schema)[index]:
        raise InputError(f"monotone names the word {feature.name!r}, but takes only numbers and ordered categories")
    if feature.kind != "category":
        return
    are_numbers = not any(isinstance(category, str) for category in feature.categories)
    if not (feature.ordered or are_numbers):
        raise InputError(
            f"monotone names {feature.name!r}, whose categories have no order. Give them one, as in "
            "pd.Categorical(values, categories=[...], ordered=True), or turn them into numbers"
        )
    if len(feature.categories) > RARE_CODE:
        raise InputError(f"monotone takes up to {RARE_CODE} categories, and {feature.name!r} has more; use numbers")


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
