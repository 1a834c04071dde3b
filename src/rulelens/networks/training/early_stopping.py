"""Deciding when training should stop, on rows that it does not learn from."""

import copy
import math

import numpy as np
import torch
from scipy import sparse
from torch import nn

from rulelens._core.matrix import Array
from rulelens._core.splitting import hold_back
from rulelens.networks.training.goals import Goal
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
    """Scores a module on the check rows from time to time, and remembers its best weights.

    Parameters
    ----------
    module : the module to watch, in evaluation mode
    goal : gives the errors whose mean is the score
    penalty : is added to the score, which would otherwise favour weights that it has not yet acted on
    rows, targets : the check rows and their answers
    counts : how much each of them counts, or None if all count alike
    patience : how many checks in a row may show no progress
    """

    def __init__(
        self,
        module: nn.Sequential,
        goal: Goal,
        penalty: Penalty,
        rows: torch.Tensor | sparse.csr_array,
        targets: torch.Tensor,
        counts: torch.Tensor | None,
        patience: int,
    ) -> None:
        self._module = module
        self._rows = rows
        self._counts = 1 if counts is None else counts / counts.mean()
        self._goal = goal
        self._penalty = penalty
        self._targets = targets
        self._patience = patience
        self._best_score = math.inf
        self._best_weights = copy.deepcopy(module.state_dict())
        self._checks_without_progress = 0

    @torch.no_grad()
    def check(self) -> None:
        """Score the module as it now is."""
        errors = self._goal.errors(self._module(self._rows), self._targets)
        score = float(self._penalty.add_to((self._counts * errors).mean(), self._module))
        if score < _PROGRESS_FACTOR * self._best_score - _PROGRESS_MARGIN:
            self._checks_without_progress = 0
        else:
            self._checks_without_progress += 1
        if score < self._best_score:
            self._best_score = score
            self._best_weights = copy.deepcopy(self._module.state_dict())

    def should_stop(self, step_count: int) -> bool:
        """Return whether more training is unlikely to help."""
        has_begun_to_learn = self._best_score < _LEARNING_SHARE * self._goal.guessing_error
        is_warmed_up = has_begun_to_learn or step_count >= _WARM_UP_STEPS
        return is_warmed_up and self._checks_without_progress >= self._patience

    def restore_best(self) -> None:
        """Give the module the weights that scored best."""
        self._module.load_state_dict(self._best_weights)
