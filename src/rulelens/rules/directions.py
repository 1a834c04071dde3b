"""Settings that give some columns a direction, as ``monotone`` and a counterfactual's ``directions`` do."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from rulelens.errors import InputError
from rulelens.rules.column_names import features_named
from rulelens.schema import Feature, Schema
from rulelens.schema.matching import folded


def check_directions(given: Any, setting: str) -> None:
    """Refuse a value of a ``setting`` that is neither None nor a mapping to 1 and -1. This needs no schema."""
    if given is None:
        return
    if not isinstance(given, Mapping):
        raise InputError(f"{setting} must be a dict that gives columns 1 or -1, such as {{'debt': 1}}, not {given!r}")
    for name, direction in given.items():
        is_number = isinstance(direction, Real) and not isinstance(direction, bool)
        if not (is_number and direction in (1, -1)):
            raise InputError(f"{setting} gives {direction!r} for {name!r}; write 1 or -1, for upwards or downwards")


def directions_by_feature(given: Mapping[Any, int] | None, schema: Schema, setting: str) -> dict[int, int]:
    """Check the value of a ``setting``, and return the direction of each of the `features_named` in it.

    Raises
    ------
    InputError
        If a direction is not 1 or -1, a name is unknown, or a column's values have no order.

    Examples
    --------
    >>> import pandas as pd
    >>> schema, _ = Schema.infer(pd.DataFrame({"age": [30, 50], "debt": [0, 900]}))
    >>> directions_by_feature({"debt": -1}, schema, "monotone")
    {1: -1}
    """
    check_directions(given, setting)
    by_feature = {}
    for name, direction in (given or {}).items():
        for index in np.flatnonzero(features_named([name], schema, setting).mask).tolist():
            _require_order(schema[index], str(name), setting)
            by_feature[index] = int(direction)
    return by_feature


def _require_order(feature: Feature, name: str, setting: str) -> None:
    """Refuse a feature unless a larger encoded value means more. Categories that are numbers or booleans qualify."""
    has_strings = any(isinstance(category, str) for category in feature.categories)
    if has_strings and not feature.ordered:
        raise InputError(
            f"{setting} names {name!r}, whose categories have no order. Leave it out, or extract the rules with that "
            "column as numbers or as pd.Categorical(values, categories=[...], ordered=True)"
        )
    if feature.levels and folded(name) != folded(feature.name):
        raise InputError(f"{setting} names {name!r}, which is one level of a category; name {feature.name!r} itself")
