"""The network's inputs, and the standard units in which HypInv measures distances."""

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.networks.design import Design
from rulelens.networks.problem import Problem

_ROUNDING_NOISE = 1e-11  # An input that varies by less than this share of its mean is a constant.


class StandardisedInputs:
    """A problem's rows as the network's inputs, with the statistics that standardise them.

    Attributes
    ----------
    mean, deviation : each input's mean and standard deviation
    inverse_deviation : one over the deviation, and zero for a constant input
    category_groups : for each categorical feature, the inputs that indicate its values
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.design = problem.network.design
        matrix = self.design.expand(problem.rows)
        self.mean = matrix.mean(axis=0)
        self.deviation = _standard_deviations(matrix, self.mean)
        self.deviation[self.deviation <= _ROUNDING_NOISE * np.abs(self.mean)] = 0.0
        self.inverse_deviation = np.divide(
            1, self.deviation, out=np.zeros_like(self.deviation), where=self.deviation > 0
        )
        self.category_groups = _category_groups(self.design)
        # `project` reads whole columns.
        self._matrix = matrix if isinstance(matrix, np.ndarray) else sparse.csc_array(matrix)

    def standardise(self, rows: Matrix) -> Array:
        """Return the inputs of a few encoded rows, in standard deviations from the mean."""
        return (dense(self.design.expand(rows)) - self.mean) * self.inverse_deviation

    def term_sizes(self, columns: Array, weights: Array) -> Array:
        """Return how much each of some weighted inputs varies: its standard deviation over the rows."""
        return np.abs(weights) * self.deviation[columns]

    def project(self, columns: Array, weights: Array) -> Array:
        """Return ``weights @ (inputs[columns] - mean[columns])`` for each of the problem's rows."""
        if isinstance(self._matrix, np.ndarray):
            all_weights = np.bincount(columns, weights, self.design.width)
            sums = self._matrix @ all_weights
        else:
            sums = self._matrix[:, columns] @ weights
        return sums - self.mean[columns] @ weights

    def correlations(self, columns: Array) -> Array:
        """Return the matrix of correlations between some inputs that are not constant."""
        values = self._matrix[:, columns]
        mean = self.mean[columns]
        if isinstance(values, np.ndarray):
            centred = values - mean
            covariances = centred.T @ centred / len(self.problem)
        else:
            covariances = dense(values.T @ values) / len(self.problem) - np.outer(mean, mean)
        scale = self.inverse_deviation[columns]
        return covariances * np.outer(scale, scale)

    def covariances_with(self, columns: Array, projections: Array) -> Array:
        """Return the covariance of each of some standardised inputs with each column of centred projections."""
        products = self._matrix[:, columns].T @ projections
        return products * self.inverse_deviation[columns, np.newaxis] / len(self.problem)


def _category_groups(design: Design) -> list[Array]:
    # A feature's indicators stand together.
    indicators = np.flatnonzero(design.schema.is_category[design.features])
    _, group_starts = np.unique(design.features[indicators], return_index=True)
    return np.split(indicators, group_starts)[1:]


def _standard_deviations(matrix: Matrix, mean: Array) -> Array:
    if isinstance(matrix, np.ndarray):
        return matrix.std(axis=0)
    row_count, width = matrix.shape
    zero_counts = row_count - np.bincount(matrix.indices, minlength=width)
    stored_squares = np.bincount(matrix.indices, (matrix.data - mean[matrix.indices]) ** 2, width)
    return np.sqrt((stored_squares + zero_counts * mean**2) / row_count)
