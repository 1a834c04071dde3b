"""Which features a counterfactual may change, and in which direction."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from rulelens.errors import InputError
from rulelens.rules.column_names import features_named
from rulelens.schema import Feature, Schema


class Freedom(NamedTuple):
    """The limits on a change to a row.

    Attributes
    ----------
    fixed : frozenset of int
        The features that keep their values.
    directions : mapping of int to int
        1 for each feature that may only rise, and -1 for each that may only fall.
    """

    fixed: frozenset[int]
    directions: Mapping[int, int]

    @classmethod
    def of(
        cls,
        schema: Schema,
        fixed: Collection[str] = (),
        changeable: Collection[str] | None = None,
        directions: Mapping[str, int] | None = None,
    ) -> Freedom:
        """Read the settings of the same names that `rulelens.counterfactual` takes."""
        kept = named_indices(fixed, schema, "fixed")
        if changeable is not None:
            kept |= set(range(len(schema))) - named_indices(changeable, schema, "changeable")
        return cls(frozenset(kept), directions_by_feature(schema, directions, "directions"))


def named_indices(names: Any, schema: Schema, setting: str) -> set[int]:
    """Return the indices of the `features_named` in a setting."""
    return set(np.flatnonzero(features_named(names, schema, setting).mask).tolist())


def directions_by_feature(schema: Schema, directions: Mapping[str, int] | None, setting: str) -> dict[int, int]:
    """Check a setting that gives 1 or -1 for some columns, and return it for their features."""
    if directions is None:
        return {}
    if not isinstance(directions, Mapping):
        raise InputError(f"{setting} must be a dict such as {{'income': 1, 'debt': -1}}, not {directions!r}")
    by_feature = {}
    for name, direction in directions.items():
        if isinstance(direction, bool) or direction not in (1, -1):
            raise InputError(f"{setting} gives {direction!r} for {name!r}; write 1 for upwards, or -1 for downwards")
        for index in sorted(named_indices([name], schema, setting)):
            if not _has_order(schema[index]):
                raise InputError(
                    f"{setting} names {name!r}, whose categories have no order; leave it out, "
                    "or extract the rules with that column as an ordered pandas.Categorical"
                )
            by_feature[index] = int(direction)
    return by_feature


def _has_order(feature: Feature) -> bool:
    """Return whether a larger encoded value means more. Categories that are numbers or booleans are in order."""
    has_strings = any(isinstance(category, str) for category in feature.categories)
    return feature.ordered or not has_strings
