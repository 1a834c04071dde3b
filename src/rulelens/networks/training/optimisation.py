"""One step of gradient descent: the optimisers, and the running average of the weights."""

import math

import numpy as np

from rulelens.networks.training.device import Device, Tensor
from rulelens.networks.training.examples import Batch
from rulelens.networks.training.goals import Goal
from rulelens.networks.training.layers import ForwardPass, Weights
from rulelens.networks.training.penalties import Penalty
from rulelens.networks.training.training_settings import Architecture

_GRADIENT_DECAY = 0.9
# This is below Adam's usual 0.999, whose memory of 1,000 steps would outlast most trainings here.
_SQUARE_DECAY = 0.99
_ADAM_EPSILON = 1e-8
_ADAGRAD_EPSILON = 1e-10
# Added to every gradient. The moments of a dead neuron would otherwise fade into subnormal numbers, which are slow.
_LEAST_GRADIENT = 1e-15
# The average covers about the last fifth of the steps so far, and at most about the last hundred.
_AVERAGED_PART = 5
_LONGEST_AVERAGE = 100


class Learner:
    """Trains an MLP batch by batch, with AdamW (Loshchilov and Hutter, 2019) on a goal's loss and a penalty.

    A first layer over sparse rows follows Adagrad instead. That has no momentum, so an input's weights move only when a
    batch holds that input, and a step takes no longer for a larger vocabulary.

    Attributes
    ----------
    averaged : the weights of AdamW averaged over recent steps, which evens out the batches' noise
    step_count : the batches learnt from so far
    """

    def __init__(
        self,
        weights: Weights,
        goal: Goal,
        penalty: Penalty,
        architecture: Architecture,
        device: Device,
        rng: np.random.Generator,
    ) -> None:
        self._weights = weights
        self._goal = goal
        self._penalty = penalty
        self._architecture = architecture
        self._device = device
        self._rng = rng
        self._decay_factor = 1 - architecture.learning_rate * architecture.weight_decay
        self.step_count = 0

        xp = device.xp
        self._mean_gradient = xp.zeros_like(weights.vector)
        self._mean_square = xp.zeros_like(weights.vector)
        if weights.sparse_matrix is not None:
            self._sum_of_squares = xp.zeros_like(weights.sparse_matrix)
        # Averaging the sparse matrix would touch a whole vocabulary at every step, so the average shares it.
        self.averaged = Weights(weights.widths, xp.asarray(weights.vector, copy=True), weights.sparse_matrix)

    def step(self, batch: Batch) -> None:
        """Learn from one batch."""
        xp = self._device.xp
        draw_factors = self._dropout_factors if self._architecture.dropout else None
        forward = ForwardPass(self._weights, batch.inputs, self._architecture.activation, xp, draw_factors)
        slopes = self._goal.slopes(forward.outputs, batch.targets, xp) * batch.shares[:, None]
        by_matrix, by_bias = forward.backward(slopes)
        self._penalty.add_gradients(by_matrix, self._weights)

        # These are in the order of `Weights.vector`.
        parts = [gradient.ravel() for layer in zip(by_matrix, by_bias, strict=True) for gradient in layer]
        if self._weights.sparse_matrix is not None:
            self._adagrad_step(forward.first_matrix, by_matrix[0], batch.inputs.columns)
            del parts[0]
        self._adam_step(xp.concatenate(parts))

        window = min(1 + self.step_count / _AVERAGED_PART, _LONGEST_AVERAGE)
        self.averaged.vector += (self._weights.vector - self.averaged.vector) / window
        self.step_count += 1

    def _dropout_factors(self, shape: tuple[int, ...]) -> Tensor:
        kept_share = 1 - self._architecture.dropout
        is_kept = self._rng.random(shape, np.float32) < kept_share
        return self._device.put(is_kept / np.float32(kept_share))

    def _adam_step(self, gradient: Tensor) -> None:
        gradient += _LEAST_GRADIENT
        self._mean_gradient *= _GRADIENT_DECAY
        self._mean_gradient += (1 - _GRADIENT_DECAY) * gradient
        gradient *= gradient
        self._mean_square *= _SQUARE_DECAY
        self._mean_square += (1 - _SQUARE_DECAY) * gradient

        # Both means start at 0, and so are too small by these factors.
        gradient_bias = 1 - _GRADIENT_DECAY ** (self.step_count + 1)
        root_bias = math.sqrt(1 - _SQUARE_DECAY ** (self.step_count + 1))
        roots = self._device.xp.sqrt(self._mean_square)
        roots += _ADAM_EPSILON * root_bias
        steps = self._mean_gradient / roots
        steps *= self._architecture.learning_rate * root_bias / gradient_bias
        self._weights.vector *= self._decay_factor
        self._weights.vector -= steps

    def _adagrad_step(self, present: Tensor, gradient: Tensor, columns: Tensor | slice) -> None:
        """Move the weights of some inputs, which are ``present`` before the step. Both tensors are overwritten."""
        squares = gradient * gradient
        squares += self._sum_of_squares[columns]
        self._sum_of_squares[columns] = squares
        roots = self._device.xp.sqrt(squares, out=squares)
        roots += _ADAGRAD_EPSILON
        gradient /= roots
        gradient *= self._architecture.learning_rate
        present *= self._decay_factor
        present -= gradient
        self._weights.matrices[0][columns] = present
