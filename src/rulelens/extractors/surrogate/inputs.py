"""The rows as a stock learner takes them, and the literals that its tests on them stand for."""

import math
import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Matrix, dense
from rulelens.errors import NotApplicableError
from rulelens.extractors.surrogate.grids import Grids
from rulelens.networks.design import Design
from rulelens.rules.conditions import Atom, InSet, Literal, Threshold
from rulelens.schema import Schema

# What a test on one input asks of a row: a literal, or its outcome if that is the same for all rows.
Test: TypeAlias = Literal | bool

_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
# Sparse rows are made dense for a learner only if they are no wider than a plain table.
_MAX_DENSE_COLUMNS = 100


class LearnerInputs:
    """The numeric columns, with a typical value in each gap, and then a 0/1 column for each category and each gap.

    Attributes
    ----------
    sources : list
        For each input, the index of its numeric feature, or the test that it indicates.
    """

    def __init__(self, schema: Schema, grids: Grids) -> None:
        self.schema = schema
        self._grids = grids
        self._design = Design(schema)
        self.sources = self._design.inputs

    def of(self, matrix: Matrix) -> Any:
        """Return the inputs of encoded rows."""
        return _as_dense(self._design.expand(matrix))

    def tests(self, column: int, comparison: str, value: float) -> list[Test]:
        """Return the tests that all hold exactly where ``input <comparison> value`` does."""
        if comparison == "==":
            return self.tests(column, ">=", value) + self.tests(column, "<=", value)
        compare = _COMPARE[comparison]
        source = self.sources[column]
        if isinstance(source, Atom):
            if_set = bool(compare(1, value))
            return [if_set if if_set == compare(0, value) else Literal(source, if_set)]
        holds = comparison in (">", ">=")
        threshold = math.nextafter(value, -math.inf) if comparison in (">=", "<") else float(value)
        threshold = self._grids.shortened(source, threshold)
        is_met_if_missing = bool(compare(self._missing_value(source), value))
        return [Literal(Threshold(source, threshold, missing=is_met_if_missing == holds), holds)]

    def all_tests(self, terms: Iterable[tuple[int, str, float]]) -> list[Test]:
        """Return the `tests` of a conjunction, given each term's input, comparison and value."""
        return [test for term in terms for test in self.tests(*term)]

    def tree_test(self, column: int, threshold: float, missing_goes_right: bool) -> Test:
        """Return the test for the right side of a node of scikit-learn's trees, which round inputs to float32."""
        return self.tests(column, ">", float32_boundary(threshold))[0]

    def _missing_value(self, feature: int) -> float:
        return self.schema[feature].fill


class SparseInputs(LearnerInputs):
    """The same inputs, which stay sparse."""

    def of(self, matrix: Matrix) -> Any:
        """Return the inputs of encoded rows, with the 32-bit indices that scikit-learn's trees need."""
        inputs = sparse.csr_array(self._design.expand(matrix))
        parts = (inputs.data, inputs.indices.astype(np.int32), inputs.indptr.astype(np.int32))
        return sparse.csr_array(parts, inputs.shape)


class InputsWithGaps(LearnerInputs):
    """The numeric columns with their gaps, and then a 0/1 column for each category, for a tree that takes NaN."""

    def __init__(self, schema: Schema, grids: Grids) -> None:
        super().__init__(schema, grids)
        self._kept = [place for place, source in enumerate(self.sources) if not isinstance(source, Threshold)]
        self.sources = [self.sources[place] for place in self._kept]

    def of(self, matrix: Matrix) -> Any:
        """Return the inputs of encoded rows."""
        inputs = super().of(matrix)[:, self._kept]
        numeric = self._design.numeric
        inputs[:, : len(numeric)] = dense(matrix[:, numeric])
        return inputs

    def tree_test(self, column: int, threshold: float, missing_goes_right: bool) -> Test:
        """Return the test for the right side of a node, which a missing value takes if the node says so."""
        source = self.sources[column]
        if isinstance(source, Atom):
            return super().tree_test(column, threshold, missing_goes_right)
        return Literal(
            Threshold(source, self._grids.shortened(source, float32_boundary(threshold)), missing_goes_right)
        )


class TableInputs(LearnerInputs):
    """A table with a column for each feature, in which categories are text, and gaps meet no test."""

    def __init__(self, schema: Schema, grids: Grids) -> None:
        super().__init__(schema, grids)
        self.sources = list(range(len(schema)))

    def of(self, matrix: Matrix) -> Any:
        """Return the inputs of encoded rows. A category is written as its code, and a missing one as "nan"."""
        table = pd.DataFrame(_as_dense(matrix), columns=self.schema.names)
        for name in table.columns[self.schema.is_category]:
            table[name] = table[name].map(str).astype(object)
        return table

    def is_category(self, feature: int, cell: str) -> Literal:
        """Return the test that a categorical column holds this cell."""
        code = float(cell)
        return Literal(InSet(feature, (), missing=True) if math.isnan(code) else InSet(feature, (int(code),)))

    def _missing_value(self, feature: int) -> float:
        return math.nan


def float32_boundary(threshold: float) -> float:
    """Return the greatest number that does not exceed a threshold once it is rounded to float32.

    Examples
    --------
    >>> boundary = float32_boundary(2.45)
    >>> [float(np.float32(number)) > 2.45 for number in (boundary, math.nextafter(boundary, 3))]
    [False, True]
    """
    if threshold == math.inf:
        return threshold
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, -np.inf)
    middle = (float(below) + float(np.nextafter(below, np.inf))) / 2
    # A number exactly between two others is rounded to the even one.
    return middle if np.float32(middle) == below else math.nextafter(middle, -math.inf)


def _as_dense(matrix: Matrix) -> Any:
    if sparse.issparse(matrix) and matrix.shape[1] > _MAX_DENSE_COLUMNS:
        raise NotApplicableError(
            f"this learner takes only dense rows, and {matrix.shape[1]:,} sparse columns are too many; select "
            f"at most {_MAX_DENSE_COLUMNS} features, give a dense table, or use a tree of scikit-learn"
        )
    return dense(matrix)
