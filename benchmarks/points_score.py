"""A greedy points score: multinomial logistic regression with forward selection. It is a baseline for `length`."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

# The L2 penalty on the weights, which keeps them finite where the classes can be separated.
_PENALTY = 0.1
# A longer score than this adds several lines between two refits, to save time.
_MAX_REFITS = 40
# The iterations of L-BFGS in a refit along the way, and in the last one.
_ITERATIONS = 20
_FINAL_ITERATIONS = 200


class PointsScore:
    """A total for each class, of which the highest wins. A line adds its weight times one column to one total.

    Parameters
    ----------
    rows : ndarray
        The training rows, with a column for each candidate line.
    labels : ndarray
        The class index of each row.
    class_count : int
        The number of classes.

    Attributes
    ----------
    columns, classes : list of int
        The column and the class of each line.
    """

    def __init__(self, rows: np.ndarray, labels: np.ndarray, class_count: int) -> None:
        # Centred columns do not pull on the biases, so that L-BFGS needs few iterations.
        self._means = rows.mean(axis=0)
        self._rows = rows - self._means
        self._squares = self._rows**2
        self._targets = np.eye(class_count)[labels]
        self._class_count = class_count
        self._biases = np.log(self._targets.sum(axis=0) + 1)
        self._weights = np.empty(0)
        self.columns: list[int] = []
        self.classes: list[int] = []

    def grow(self, line_count: int) -> None:
        """Add lines until there are this many, or no candidate is left."""
        lines_per_refit = math.ceil(line_count / _MAX_REFITS)
        while len(self.columns) < line_count and self._add_best_line():
            if len(self.columns) % lines_per_refit == 0:
                self._refit(_ITERATIONS)
        self._refit(_FINAL_ITERATIONS)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Return the class with the highest total for each row."""
        line_values = (rows - self._means)[:, self.columns]
        return self._totals(line_values, self._biases, self._weights).argmax(axis=1)

    def _totals(self, line_values: np.ndarray, biases: np.ndarray, weights: np.ndarray) -> np.ndarray:
        weight_matrix = np.zeros((len(weights), self._class_count))
        weight_matrix[np.arange(len(weights)), self.classes] = weights
        return biases + line_values @ weight_matrix

    def _add_best_line(self) -> bool:
        """Add the line whose Newton step promises to lower the loss most. Return whether there was one."""
        totals = self._totals(self._rows[:, self.columns], self._biases, self._weights)
        probabilities = softmax(totals, axis=1)
        variances = probabilities * (1 - probabilities)
        slopes = self._rows.T @ (self._targets - probabilities)
        # The class's bias moves along with the new weight, and takes over part of the curvature.
        shared_with_bias = (self._rows.T @ variances) ** 2 / variances.sum(axis=0)
        curvatures = self._squares.T @ variances - shared_with_bias + _PENALTY

        gains = slopes**2 / curvatures
        gains[self.columns, self.classes] = 0
        if self._class_count == 2:
            gains[:, 0] = 0  # A line for the first class is one for the second with the opposite sign.
        column, label = np.unravel_index(gains.argmax(), gains.shape)
        if gains[column, label] <= 0:
            return False

        self.columns.append(int(column))
        self.classes.append(int(label))
        # A full Newton step can overshoot far, so this one assumes the greatest variance that a probability can have.
        safe_curvature = self._squares[:, column].sum() / 4 + _PENALTY
        self._weights = np.append(self._weights, slopes[column, label] / safe_curvature)
        return True

    def _refit(self, iterations: int) -> None:
        """Lower the penalised cross-entropy over the biases and all weights together."""
        line_values = self._rows[:, self.columns]
        lines = np.arange(len(self.columns))

        def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            biases, weights = np.split(parameters, [self._class_count])
            log_probabilities = log_softmax(self._totals(line_values, biases, weights), axis=1)
            loss = -np.vdot(self._targets, log_probabilities) + _PENALTY / 2 * weights @ weights
            residuals = np.exp(log_probabilities) - self._targets
            weight_gradient = (line_values.T @ residuals)[lines, self.classes] + _PENALTY * weights
            return loss, np.concatenate([residuals.sum(axis=0), weight_gradient])

        start = np.concatenate([self._biases, self._weights])
        found = minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True, options={"maxiter": iterations})
        self._biases, self._weights = np.split(found.x, [self._class_count])
