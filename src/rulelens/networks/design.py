"""The design matrix: the numbers that a network's first layer, or a weighted sum in a rule, gets for a row."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.rules.conditions import Atom, InSet, Sum, is_missing
from rulelens.schema import Schema

# The code of a cell that switches on none of its feature's indicators. An unseen category is negative too.
_NO_INDICATOR = -1


class Design:
    """Expands encoded rows into a network's inputs, in original units.

    The numeric features come first, with each missing value replaced by the feature's fill value. Then come 0/1
    indicators: one for each category, and one for the missing value of each feature that had any.

    Parameters
    ----------
    schema
        The features of the encoded rows.

    Attributes
    ----------
    inputs
        For each input, the index of its numeric feature, or the test that it indicates.
    numeric
        The indices of the numeric features, which are the leading inputs.
    features
        For each input, the index of the feature that it comes from.
    width
        The number of inputs.

    Examples
    --------
    >>> import pandas as pd
    >>> schema, rows = Schema.infer(pd.DataFrame({"job": ["cook", "pilot", "cook"], "age": [30, 40, 50]}))
    >>> Design(schema).expand(rows)
    array([[30.,  1.,  0.],
           [40.,  0.,  1.],
           [50.,  1.,  0.]])
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.numeric = np.flatnonzero(~schema.is_category)
        self._fills = schema.field("fill")[self.numeric]
        self._features_with_indicators = np.flatnonzero(schema.is_category | schema.field("has_missing")).tolist()

        indicators: list[Atom] = []
        for index in self._features_with_indicators:
            indicators += _indicator_tests(schema, index)
        indicated_features = [test.feature for test in indicators]
        self.inputs: list[int | Atom] = [*self.numeric.tolist(), *indicators]
        self.features = np.array([*self.numeric.tolist(), *indicated_features])
        self.width = len(self.inputs)

    @property
    def has_indicators(self) -> bool:
        """Whether any input is an indicator, so that the inputs are not just the numeric features."""
        return self.width > len(self.numeric)

    def bounds(self) -> tuple[Array, Array]:
        """Return each input's lowest and highest value in the data."""
        indicator_count = self.width - len(self.numeric)
        low = np.append(self.schema.field("low")[self.numeric], np.zeros(indicator_count))
        high = np.append(self.schema.field("high")[self.numeric], np.ones(indicator_count))
        return low, high

    def numbers(self, matrix: Matrix) -> Matrix:
        """Return the numeric inputs of encoded rows, with missing values filled in."""
        all_numeric = len(self.numeric) == len(self.schema)
        numbers = matrix if all_numeric else matrix[:, self.numeric]
        if isinstance(numbers, np.ndarray):
            missing = np.isnan(numbers)
            return np.where(missing, self._fills, numbers) if missing.any() else numbers
        missing = np.isnan(numbers.data)
        if missing.any():
            numbers = numbers.copy()
            numbers.data[missing] = self._fills[numbers.indices[missing]]
        return numbers

    def expand(self, matrix: Matrix) -> Matrix:
        """Return all inputs of encoded rows. Sparse rows stay sparse."""
        numbers = self.numbers(matrix)
        if not self._features_with_indicators:
            return numbers
        row_count, numeric_count = numbers.shape
        rows, indicators = self._active_indicators(matrix)
        if isinstance(numbers, np.ndarray):
            inputs = np.zeros((row_count, self.width))
            inputs[:, :numeric_count] = numbers
            inputs[rows, numeric_count + indicators] = 1.0
            return inputs
        shape = (row_count, self.width - numeric_count)
        ones = sparse.csr_array((np.ones(len(rows)), (rows, indicators)), shape=shape)
        return canonical(sparse.hstack([numbers, ones], format="csr"))

    def sum(self, columns: Sequence[int] | Array, weights: Sequence[float] | Array) -> Sum:
        """Return a weighted sum of some inputs, for use in a rule.

        ``columns`` are the positions of the inputs. An input with the weight 0 is left out, and the categories of
        one feature that share a weight become one term.
        """
        operands: dict[object, int | Atom] = {}
        term_weights: dict[object, float] = {}
        for column, weight in zip(columns, map(float, weights), strict=True):
            if weight == 0:
                continue
            operand = self.inputs[column]
            term = (operand.feature, weight) if isinstance(operand, InSet) else column
            earlier = operands.get(term)
            if isinstance(earlier, InSet) and isinstance(operand, InSet):
                operand = _union(earlier, operand)
            operands[term] = operand
            term_weights[term] = weight
        return Sum(tuple(operands.values()), tuple(term_weights.values()))

    def _active_indicators(self, matrix: Matrix) -> tuple[Array, Array]:
        """Return the row, and the position among the indicators, of each indicator that is 1."""
        rows = []
        indicators = []
        offset = 0
        cells_by_feature = dense(matrix[:, self._features_with_indicators]).T
        for index, cells in zip(self._features_with_indicators, cells_by_feature, strict=True):
            feature = self.schema[index]
            category_count = len(feature.categories)
            code_if_missing = category_count if feature.has_missing else _NO_INDICATOR
            code_if_present = cells if category_count else _NO_INDICATOR
            codes = np.where(np.isnan(cells), code_if_missing, code_if_present)
            active_rows = np.flatnonzero(codes >= 0)
            rows.append(active_rows)
            indicators.append(offset + codes[active_rows].astype(np.intp))
            offset += category_count + int(feature.has_missing)
        return np.concatenate(rows), np.concatenate(indicators)


def _indicator_tests(schema: Schema, index: int) -> list[Atom]:
    """Return the test for each category of a feature, and then the test for its missing value if it has one."""
    feature = schema[index]
    tests: list[Atom] = [InSet(index, (code,)) for code in range(len(feature.categories))]
    if feature.has_missing and feature.kind == "category":
        tests.append(InSet(index, (), missing=True))
    elif feature.has_missing:
        tests.append(is_missing(index))
    return tests


def _union(first: InSet, second: InSet) -> InSet:
    codes = tuple(sorted(first.codes + second.codes))
    return InSet(first.feature, codes, first.missing or second.missing)
