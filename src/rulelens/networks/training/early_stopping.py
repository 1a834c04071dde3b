"""Deciding when training should stop, on rows that it does not learn from."""

import math

import numpy as np

from rulelens._core.matrix import Array
from rulelens._core.splitting import hold_back
from rulelens.networks.training.device import Device
from rulelens.networks.training.examples import Batch
from rulelens.networks.training.goals import Goal
from rulelens.networks.training.layers import ForwardPass, Weights
from rulelens.networks.training.penalties import Penalty

_ROWS_PER_CHECK_ROW = 10
_MAX_CHECK_ROWS = 10_000  # Enough to tell whether training still helps.
_MIN_ROWS_TO_SPLIT = 50  # Below this, no row can be spared.
# To count as progress, a score must beat the best one by 1%, and by a little more where that is near zero.
_PROGRESS_FACTOR = 0.99
_PROGRESS_MARGIN = 1e-4
# On problems such as parity the loss first stands still. So training goes on for this many steps, unless the score
# has fallen below the given share of what guessing scores.
_WARM_UP_STEPS = 600
_LEARNING_SHARE = 0.9


def split_for_stopping(y: Array, copies: Array | None, rng: np.random.Generator) -> tuple[Array, Array]:
    """Set a tenth of the rows aside for `EarlyStopping`.

    Parameters
    ----------
    y : each row's class index
    copies : a number that identical rows share, which keeps them on one side
    rng : chooses the rows

    Returns
    -------
    The rows to learn from, and the rows to check on. They are the same rows if there are too few to split.
    """
    shuffled = rng.permutation(len(y))
    groups = np.arange(len(y)) if copies is None else copies
    # A class's first row always trains, so that a rare class is not lost to the check.
    _, first_places = np.unique(y[shuffled], return_index=True)
    must_train = np.isin(groups[shuffled], groups[shuffled[first_places]])
    spare_rows = shuffled[~must_train]

    check_count = 0
    if len(y) >= _MIN_ROWS_TO_SPLIT:
        check_count = min(len(y) // _ROWS_PER_CHECK_ROW, _MAX_CHECK_ROWS, len(spare_rows))
    check_rows, _ = hold_back(spare_rows, check_count, copies)
    training_rows = np.setdiff1d(shuffled, check_rows)
    if not len(check_rows):
        return training_rows, training_rows
    return training_rows, check_rows


class EarlyStopping:
    """Scores a network on the check rows from time to time, and remembers its best weights.

    Parameters
    ----------
    weights : the weights to watch, which training changes in place
    activation : that of the hidden layers
    goal : gives the errors whose mean is the score
    penalty : is added to the score, which would otherwise favour weights that it has not yet acted on
    batches : the check rows, in batches of about the same size
    patience : how many checks in a row may show no progress
    device : where the weights are

    Attributes
    ----------
    best : a copy of the weights that scored best
    """

    def __init__(
        self,
        weights: Weights,
        activation: str,
        goal: Goal,
        penalty: Penalty,
        batches: list[Batch],
        patience: int,
        device: Device,
    ) -> None:
        self._weights = weights
        self._activation = activation
        self._goal = goal
        self._penalty = penalty
        self._batches = batches
        self._patience = patience
        self._xp = device.xp
        self._best_score = math.inf
        self.best = weights.copy(self._xp)
        self._checks_without_progress = 0

    def check(self) -> None:
        """Score the weights as they now are."""
        score = self._mean_error() + self._penalty.value(self._weights)
        if score < _PROGRESS_FACTOR * self._best_score - _PROGRESS_MARGIN:
            self._checks_without_progress = 0
        else:
            self._checks_without_progress += 1
        if score < self._best_score:
            self._best_score = score
            self.best = self._weights.copy(self._xp)

    def _mean_error(self) -> float:
        error = 0.0
        for inputs, targets, shares in self._batches:
            outputs = ForwardPass(self._weights, inputs, self._activation, self._xp).outputs
            error += float(shares @ self._goal.errors(outputs, targets, self._xp))
        return error / sum(float(batch.shares.sum()) for batch in self._batches)

    def should_stop(self, step_count: int) -> bool:
        """Return whether more training is unlikely to help."""
        has_begun_to_learn = self._best_score < _LEARNING_SHARE * self._goal.guessing_error
        is_warmed_up = has_begun_to_learn or step_count >= _WARM_UP_STEPS
        return is_warmed_up and self._checks_without_progress >= self._patience
