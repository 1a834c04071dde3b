"""Which features a counterfactual may change, and in which direction."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from rulelens.rules.column_names import features_named
from rulelens.rules.directions import directions_by_feature
from rulelens.schema import Schema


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
        return cls(frozenset(kept), directions_by_feature(directions, schema, "directions"))


def named_indices(names: Any, schema: Schema, setting: str) -> set[int]:
    """Return the indices of the `features_named` in a setting."""
    return set(np.flatnonzero(features_named(names, schema, setting).mask).tolist())
