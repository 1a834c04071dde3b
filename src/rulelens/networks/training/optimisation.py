"""One step of gradient descent: the optimisers, and the running average of the weights."""

import copy

import numpy as np
import torch
from scipy import sparse
from torch import nn

from rulelens.networks.training.goals import Goal
from rulelens.networks.training.layers import SparseLinear
from rulelens.networks.training.penalties import Penalty
from rulelens.networks.training.training_settings import Architecture

# The second is below Adam's usual 0.999, whose memory of 1,000 steps would outlast most trainings here.
_ADAM_BETAS = (0.9, 0.99)
# The average covers about the last fifth of the steps so far, and at most about the last hundred.
_AVERAGED_PART = 5
_LONGEST_AVERAGE = 100


class Learner:
    """Trains a module batch by batch, with AdamW on a goal's loss and a penalty.

    The weights of a `SparseLinear` first layer follow `_SparseInputOptimiser` instead.

    Attributes
    ----------
    averaged : the module with the weights of AdamW averaged over recent steps, which evens out the batches' noise
    penalty : what is added to the loss
    step_count : the batches learnt from so far
    """

    def __init__(self, module: nn.Sequential, goal: Goal, penalty: Penalty, architecture: Architecture) -> None:
        self._module = module
        self._goal = goal
        self.penalty = penalty
        self.step_count = 0

        self._sparse_optimiser = None
        sparse_weights = {}
        if isinstance(module[0], SparseLinear):
            self._sparse_optimiser = _SparseInputOptimiser(module[0].bag, architecture)
            sparse_weights[id(module[0].bag.weight)] = module[0].bag.weight

        self._weights = _parameters_except(module, sparse_weights)
        self._optimiser = torch.optim.AdamW(
            self._weights,
            lr=architecture.learning_rate,
            betas=_ADAM_BETAS,
            weight_decay=architecture.weight_decay,
            fused=True,
        )

        # Averaging the sparse layer would touch a whole vocabulary at every step, so the copy shares its weights.
        self.averaged = copy.deepcopy(module, memo=dict(sparse_weights)).eval()
        self._averages = _parameters_except(self.averaged, sparse_weights)

    def step(
        self, rows: torch.Tensor | sparse.csr_array, targets: torch.Tensor, counts: torch.Tensor | None = None
    ) -> None:
        """Learn from one batch of rows, their answers and, if they are weighted, how much each counts."""
        # On networks this small, the bookkeeping in ``zero_grad`` would take a twentieth of the step.
        for weights in self._weights:
            weights.grad = None
        outputs = self._module(rows)
        if counts is None:
            loss = self._goal.loss(outputs, targets, reduction="mean")
        else:
            loss = (counts * self._goal.loss(outputs, targets, reduction="none")).mean()
        self.penalty.add_to(loss, self._module).backward()
        self._optimiser.step()
        if self._sparse_optimiser is not None:
            self._sparse_optimiser.step(rows)
        self._update_averages()
        self.step_count += 1

    @torch.no_grad()
    def _update_averages(self) -> None:
        window = min(1 + self.step_count / _AVERAGED_PART, _LONGEST_AVERAGE)
        for average, weights in zip(self._averages, self._weights, strict=True):
            average.lerp_(weights, 1 / window)


class _SparseInputOptimiser:
    """Adagrad with decoupled weight decay, for the first layer over sparse rows.

    Adagrad has no momentum, so an input's weights move only when a batch holds that input. With a sparse gradient,
    a step therefore takes no longer for a larger vocabulary, unless a penalty pulls at all the weights.
    """

    def __init__(self, bag: nn.EmbeddingBag, architecture: Architecture) -> None:
        self._weights = bag.weight
        can_fuse = bag.weight.is_cpu and not bag.sparse
        self._adagrad = torch.optim.Adagrad([bag.weight], lr=architecture.learning_rate, fused=can_fuse)
        self._decay_factor = 1 - architecture.learning_rate * architecture.weight_decay

    @torch.no_grad()
    def step(self, rows: sparse.csr_array) -> None:
        """Apply the gradient that these rows gave, and clear it."""
        # Torch's own weight decay does not work with sparse gradients.
        present = torch.as_tensor(
            np.flatnonzero(np.bincount(rows.indices)), dtype=torch.int64, device=self._weights.device
        )
        decayed = self._weights.index_select(0, present).mul_(self._decay_factor)
        self._weights.index_copy_(0, present, decayed)
        # Torch warns unless it is told whether to check the sparse tensors that Adagrad builds.
        with torch.sparse.check_sparse_tensor_invariants(False):
            self._adagrad.step()
        self._weights.grad = None


def _parameters_except(module: nn.Module, excluded_by_id: dict[int, nn.Parameter]) -> list[nn.Parameter]:
    return [weights for weights in module.parameters() if id(weights) not in excluded_by_id]
