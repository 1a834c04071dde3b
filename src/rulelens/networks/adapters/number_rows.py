"""Encoded rows as a model that takes only numbers gets them: a number for each of the user's columns."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.networks.adapters.decoding import (
    ColumnSpreader,
    category_numbers,
    lookup_positions,
    plain_category_columns,
)
from rulelens.networks.design import Design
from rulelens.rules.conditions import InSet
from rulelens.schema import Schema


class NumberRows:
    """Spreads dummies over their columns, and replaces each other category with its number; see `category_numbers`.

    Parameters
    ----------
    table
        The user's rows, as `as_table` gives them.
    schema
        Their features.

    Examples
    --------
    >>> table = pd.DataFrame({"job": pd.Categorical(["pilot", "cook"], ["pilot", "cook"]), "paid": [True, False]})
    >>> schema, matrix = Schema.infer(table)
    >>> NumberRows(table, schema)(matrix).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """

    def __init__(self, table: Any, schema: Schema) -> None:
        self._schema = schema
        self._spread = ColumnSpreader(schema)
        self._numbers: dict[int, Array] = {}
        category_columns = plain_category_columns(schema)
        if category_columns:
            frame = pd.DataFrame(table, copy=False)
            for index, position in category_columns.items():
                self._numbers[position] = category_numbers(schema, index, frame.iloc[:, position])
        # Codes that count from 0 are already the model's numbers.
        self._recoded = {
            position: numbers
            for position, numbers in self._numbers.items()
            if not np.array_equal(numbers[:-1], np.arange(len(numbers) - 1))
        }

    def __call__(self, matrix: Matrix, dtype: Any = np.float64) -> Array:
        """Return the numbers of encoded rows, as ``dtype`` if that saves a copy. They may be the matrix itself."""
        rows = self._spread(dense(matrix), dtype)
        if self._recoded and rows is matrix:
            rows = rows.copy(order="K")
        for position, numbers in self._recoded.items():
            rows[:, position] = numbers[lookup_positions(rows[:, position])]
        return rows

    def from_design(self, design: Design) -> sparse.csr_array | None:
        """Return the matrix that maps the design's inputs to these numbers, or None if some can be missing."""
        schema = self._schema
        mapping = sparse.dok_array((design.width, len(schema.columns)))
        for place, (index, operand) in enumerate(zip(design.features.tolist(), design.inputs, strict=True)):
            positions = schema.column_positions[index]
            if isinstance(operand, int):
                mapping[place, positions[0]] = 1.0
            elif index in schema.dummies and isinstance(operand, InSet):
                code = np.array(operand.codes or [np.nan])
                mapping[place, positions] = schema.dummies[index].flags(code)[0]
            elif isinstance(operand, InSet) and operand.codes:
                mapping[place, positions[0]] = self._numbers[positions[0]][operand.codes[0]]
            else:
                return None
        return mapping.tocsr()
