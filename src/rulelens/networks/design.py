"""The numbers that a first layer or a weighted sum sees of a row."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.rules.conditions import Atom, InSet, Sum, is_missing
from rulelens.schema import Schema


class Design:
    """Expands encoded rows into inputs, in original units.

    The numeric features come first, with a missing value replaced by its fill. Then come 0/1 indicators:
    one for each category, and one for the missing value of each feature that had any.

    Attributes
    ----------
    inputs : for each input, its numeric feature or the test that it indicates
    numeric : the features of the leading inputs
    features : the feature behind each input
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.numeric = np.flatnonzero(~schema.is_category)
        self._coded = np.flatnonzero(schema.is_category | schema.field("has_missing")).tolist()
        indicators: list[Atom] = []
        for index in self._coded:
            feature = schema[index]
            indicators += [InSet(index, (code,)) for code in range(len(feature.categories))]
            if feature.has_missing:
                indicators.append(InSet(index, (), True) if feature.kind == "category" else is_missing(index))
        self.inputs: list[int | Atom] = [*self.numeric.tolist(), *indicators]
        self.features = np.array([*self.numeric.tolist(), *(atom.feature for atom in indicators)])
        self.width = len(self.inputs)
        self._fills = schema.field("fill")[self.numeric]

    def bounds(self) -> tuple[Array, Array]:
        """Return each input's lowest and highest value in the data."""
        extra = self.width - len(self.numeric)
        low, high = (self.schema.field(name)[self.numeric] for name in ("low", "high"))
        return np.append(low, np.zeros(extra)), np.append(high, np.ones(extra))

    def numbers(self, matrix: Matrix) -> Matrix:
        """Return the leading inputs of encoded rows."""
        numbers = matrix if len(self.numeric) == len(self.schema) else matrix[:, self.numeric]
        if isinstance(numbers, np.ndarray):
            if (missing := np.isnan(numbers)).any():
                numbers = np.where(missing, self._fills, numbers)
        elif (missing := np.isnan(numbers.data)).any():
            numbers = numbers.copy()
            numbers.data[missing] = self._fills[numbers.indices[missing]]
        return numbers

    def expand(self, matrix: Matrix) -> Matrix:
        """Return the inputs of encoded rows; sparse rows stay sparse."""
        numbers = self.numbers(matrix)
        if not self._coded:
            return numbers
        rows, columns, start = [], [], 0
        for index, values in zip(self._coded, dense(matrix[:, self._coded]).T, strict=True):
            feature = self.schema[index]
            count = len(feature.categories)
            codes = np.where(np.isnan(values), count if feature.has_missing else -1, values if count else -1)
            rows.append(np.flatnonzero(codes >= 0))
            columns.append(start + codes[rows[-1]].astype(np.intp))
            start += count + feature.has_missing
        row, column = np.concatenate(rows), np.concatenate(columns)
        if isinstance(numbers, np.ndarray):
            inputs = np.zeros((len(numbers), self.width))
            inputs[:, : len(self.numeric)] = numbers
            inputs[row, len(self.numeric) + column] = 1.0
            return inputs
        ones = sparse.csr_array((np.ones(len(row)), (row, column)), shape=(numbers.shape[0], start))
        return canonical(sparse.hstack([numbers, ones], format="csr"))

    def sum(self, columns: Sequence[int] | Array, weights: Sequence[float] | Array) -> Sum:
        """Return a weighted sum of inputs; categories of one feature that share a weight become one term."""
        terms: dict[object, tuple[int | Atom, float]] = {}
        for column, weight in zip(columns, map(float, weights), strict=True):
            item = self.inputs[column]
            key = (item.feature, weight) if isinstance(item, InSet) else column
            if key in terms and isinstance(other := terms[key][0], InSet) and isinstance(item, InSet):
                item = InSet(item.feature, tuple(sorted(other.codes + item.codes)), other.missing or item.missing)
            if weight:
                terms[key] = item, weight
        return Sum(tuple(item for item, _ in terms.values()), tuple(weight for _, weight in terms.values()))
