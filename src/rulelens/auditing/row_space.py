"""Distances and random moves between encoded rows, for the search for counterexamples. Sparse rows stay sparse."""

from typing import Any

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens.explanations.edits import differing_cells, with_cells
from rulelens.explanations.steps import round_to_steps, step_sizes
from rulelens.networks.design import Design
from rulelens.schema import Schema

# With more inputs than this for each feature, category indicators are kept sparse. Dense ones would cost time and
# memory for every category, though a row has only one in each column.
_MAX_DENSE_INPUTS_PER_FEATURE = 10
# A move covers a random share of the way up to this. Any share from 1 up ends on the target, so a third of moves do.
_MAX_SHARE = 1.5


class RowSpace:
    """The space of encoded rows, scaled by the ranges in a ``sample`` of them."""

    def __init__(self, schema: Schema, sample: Matrix) -> None:
        self._design = Design(schema)
        self._is_category = schema.is_category
        self._steps = step_sizes(schema)
        inputs = self._inputs(sample)
        spans = sparse.coo_array(inputs.max(axis=0) - inputs.min(axis=0)).toarray().ravel()
        self._scale = sparse.diags_array(1 / np.where(spans > 0, spans, 1.0))

    def coordinates(self, matrix: Matrix) -> Any:
        """Return rows as points for Manhattan distances: numbers and category indicators that each span 1."""
        points = self._inputs(matrix) @ self._scale
        if sparse.issparse(points):
            # scikit-learn's distances take only 32-bit indices.
            points.indices = points.indices.astype(np.int32)
            points.indptr = points.indptr.astype(np.int32)
        return points

    def move_towards(self, rows: Matrix, targets: Matrix, rng: np.random.Generator) -> Matrix:
        """Return each row moved some or all of the way to its target, in a random choice of its features.

        Dense ``rows`` are changed in place.
        """
        row_count = rows.shape[0]
        row_numbers, columns = _cells_to_move(rows, targets, rng)
        if len(row_numbers) == 0:
            return rows
        shares = rng.uniform(0, _MAX_SHARE, (row_count,))[row_numbers]
        old = rows[row_numbers, columns]
        new = targets[row_numbers, columns]
        between = round_to_steps(old + shares * (new - old), self._steps[columns])
        goes_all_the_way = self._is_category[columns] | (shares >= 1) | np.isnan(between)
        return with_cells(rows, row_numbers, columns, np.where(goes_all_the_way, new, between))

    def _inputs(self, matrix: Matrix) -> Any:
        is_wide = self._design.width > _MAX_DENSE_INPUTS_PER_FEATURE * matrix.shape[1]
        return self._design.expand(canonical(matrix) if is_wide else matrix)


def _cells_to_move(rows: Matrix, targets: Matrix, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the rows and columns of a random choice of the cells in which rows differ from their targets.

    The number to expect in a row is log-uniform between one and all, so that small and large moves both get tried.
    """
    row_numbers, columns = differing_cells(rows, targets)
    row_count = rows.shape[0]
    cells_per_row = np.maximum(np.bincount(row_numbers, minlength=row_count), 1.0)
    probabilities = cells_per_row ** -rng.random(row_count)
    is_chosen = rng.random(len(row_numbers)) < probabilities[row_numbers]
    return row_numbers[is_chosen], columns[is_chosen]
