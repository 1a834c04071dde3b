"""ANN-DT's significance of a feature: how much it goes with changes in the network's output."""

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens.induction.teacher import Teacher
from rulelens.schema import Schema

# The pairs of rows that are drawn, and the steps on the line segment between the two rows of a pair.
_PAIR_COUNT = 128
_STEP_COUNT = 10
SIGNIFICANCE_QUERIES = _PAIR_COUNT * (_STEP_COUNT + 1)


def significance(teacher: Teacher, matrix: Matrix, rows: Array, rng: np.random.Generator) -> Array:
    """Correlate each feature's difference with the network's absolute variation, over random pairs of rows.

    The absolute variation of a pair is the sum of all changes in the network's outputs along the segment between its
    rows. A category or a missing value differs by 1 or by 0, and switches in the middle of the segment.

    Parameters
    ----------
    teacher : Teacher
        It is asked about `SIGNIFICANCE_QUERIES` points on the segments.
    matrix : dense or sparse matrix
        All rows.
    rows : ndarray
        The indices of the rows that the pairs are drawn from.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    ndarray of shape (features,)
        Pearson's correlation, or 0 where it is undefined.
    """
    first_rows, second_rows = rows[rng.integers(len(rows), size=(2, _PAIR_COUNT))]
    segments = _LineSegments(matrix[first_rows], matrix[second_rows], teacher.schema)

    outputs = [teacher.answers(segments.points_at(share)) for share in np.linspace(0, 1, _STEP_COUNT + 1)]
    changes = np.abs(np.diff(outputs, axis=0))
    variation = changes.sum(axis=(0, 2))
    variation -= variation.mean()

    feature_count = len(teacher.schema)
    differences = segments.differences()
    sums = np.bincount(segments.features, differences, feature_count)
    squares = np.bincount(segments.features, differences**2, feature_count)
    products = np.bincount(segments.features, differences * variation[segments.pairs], feature_count)
    centred_squares = np.maximum(squares - sums**2 / _PAIR_COUNT, 0)
    norms = np.sqrt(centred_squares * (variation @ variation))
    return np.divide(products, norms, out=np.zeros(feature_count), where=norms > 0)


class _LineSegments:
    """The segments between pairs of rows. Only cells that are not zero at both ends are kept, so text stays sparse.

    Attributes
    ----------
    pairs, features : ndarray
        The pair and the feature of each kept cell.
    """

    def __init__(self, first: Matrix, second: Matrix, schema: Schema) -> None:
        self._shape = first.shape
        self._is_dense = isinstance(first, np.ndarray)
        if self._is_dense:
            self.pairs, self.features = np.nonzero((first != 0) | (second != 0))
        else:
            self.pairs, self.features = (abs(first) + abs(second)).nonzero()
        self._start = first[self.pairs, self.features]
        self._end = second[self.pairs, self.features]
        self._switches = schema.is_category[self.features] | np.isnan(self._start) | np.isnan(self._end)
        self._is_integer = schema.field("kind")[self.features] == "integer"

    def points_at(self, share: float) -> Matrix:
        """Return the point of each segment that lies this share of the way from its first row to its second."""
        between = self._start + share * (self._end - self._start)
        between = np.where(self._is_integer, np.rint(between), between)
        nearer_end = self._start if share < 0.5 else self._end
        values = np.where(self._switches, nearer_end, between)
        points = sparse.coo_array((values, (self.pairs, self.features)), shape=self._shape)
        return points.toarray() if self._is_dense else canonical(points)

    def differences(self) -> Array:
        """Return how much the two ends differ in each kept cell."""
        both_missing = np.isnan(self._start) & np.isnan(self._end)
        differs = (self._start != self._end) & ~both_missing
        return np.where(self._switches, differs, np.abs(self._end - self._start))
