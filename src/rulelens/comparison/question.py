"""Whether the decision changes, as a model of two classes that any extraction method can explain."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, Matrix
from rulelens.comparison.pair import Pair, Side
from rulelens.networks import text
from rulelens.networks.adapters.decoding import RowDecoder, plain_category_columns
from rulelens.networks.base import Network
from rulelens.networks.options import ModelOptions
from rulelens.networks.problem import Problem
from rulelens.networks.thresholds import both_classes
from rulelens.schema import Schema
from rulelens.schema.tables import to_pandas

UNCHANGED = "unchanged"
CHANGED = "changed"
_CLASSES = (UNCHANGED, CHANGED)
# Where neither model limits the edits of text, as a network that rulelens trained does not, there are this many.
_MAX_EDITS = 100_000


def change_problem(pair: Pair, feature_names: Any) -> Problem:
    """Return the problem of telling the pair's changed rows from the others. Its schema is from those rows alone."""
    X = _columns_of_either(pair)
    probabilities = both_classes(pair.is_changed.astype(np.float64))
    options = ModelOptions(feature_names=feature_names)
    text_columns = sorted({vocabulary.column for schema in pair.schemas for vocabulary in schema.vocabularies})
    if not text_columns or _is_encoded(X):
        schema, rows = options.infer_schema(X, categorical=_category_positions(X, pair))
        return Problem(ChangeNetwork(pair, X, schema, rows, pair.queries_left), rows, probabilities, pair.weights)
    edit_count = _edit_count(pair)
    if edit_count == 0:
        schema, rows = text.text_schema(X, options)
        return Problem(ChangeNetwork(pair, X, schema, rows, queries_left=0), rows, probabilities, pair.weights)

    # Both models must get the very same edited text, so together they are one model of raw text.
    def changes(rows: Any) -> Array:
        return both_classes(pair.differ(pair.old.on_rows(rows), pair.new.on_rows(rows)).astype(np.float64))

    model = text.remembering(changes, X, ModelOptions(classes=_CLASSES, output="probabilities"), text_columns)
    return Problem.of(model, X, sample_weight=pair.weights, max_queries=len(pair.before) + edit_count)


def _edit_count(pair: Pair) -> int:
    """Return how many edited texts both models may be asked about."""
    counts = []
    for side in pair.old, pair.new:
        # Only a model of raw text keeps its answers. Any other is asked about the user's rows once more.
        repeated = 0 if isinstance(side.network, text.TextNetwork) else len(pair.before)
        counts.append(side.network.queries_left - repeated)
    return int(np.clip(min(counts), 0, _MAX_EDITS))


class ChangeNetwork(Network):
    """Gives the class ``changed`` to a row on which two models differ.

    Parameters
    ----------
    pair : Pair
        The models.
    X, schema, rows
        The user's rows with the columns of both models, their features, and the same rows encoded.
    queries_left : float
        How many new rows the models may be asked about.
    """

    def __init__(self, pair: Pair, X: Any, schema: Schema, rows: Matrix, queries_left: float) -> None:
        super().__init__(schema, np.array(_CLASSES))
        self.queries_left = queries_left
        self._pair = pair
        if self.queries_left > 0:
            self._decode = RowDecoder(X, schema, rows)

    def _answers(self, matrix: Matrix) -> Array:
        is_changed = self._pair.differ(self._ask(self._pair.old, matrix), self._ask(self._pair.new, matrix))
        return both_classes(is_changed.astype(np.float64))

    def _ask(self, side: Side, matrix: Matrix) -> Array:
        if side.network.schema.encodes_like(self.schema):
            return side.on_encoded(matrix)
        return side.on_rows(self._decode(matrix))


def _columns_of_either(pair: Pair) -> Any:
    """Return the rows without the columns that neither model takes, such as the true label."""
    X = to_pandas(pair.X)
    if not isinstance(X, pd.DataFrame) or not all(schema.named for schema in pair.schemas):
        return X
    taken = {position for schema in pair.schemas for position in schema.find_columns(X).values()}
    return X.iloc[:, sorted(taken)]


def _is_encoded(X: Any) -> bool:
    """Return whether the rows are a matrix of numbers, such as word counts, and so hold no raw text."""
    return getattr(X, "ndim", None) == 2 and not isinstance(X, pd.DataFrame) and X.dtype.kind in "biuf"


def _category_positions(X: Any, pair: Pair) -> set[int]:
    """Return the positions of the columns that either model treats as categories, though they may hold numbers."""
    positions: set[int] = set()
    for schema in pair.schemas:
        own_positions = list(plain_category_columns(schema).values())
        if schema.named and isinstance(X, pd.DataFrame):
            found = schema.find_columns(X)
            own_positions = [found[schema.columns[position]] for position in own_positions]
        positions.update(own_positions)
    return positions
