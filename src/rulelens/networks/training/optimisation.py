"""Gradient descent on an MLP in torch.

Backpropagation and Adam are written out: on networks this small, autograd and ``torch.optim`` take several times
as long as the arithmetic, and neither updates only the words that a batch of texts contains.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy import sparse

from rulelens._core.matrix import Array
from rulelens.networks.accelerator import sparse_product
from rulelens.networks.training.training_settings import Architecture

Tensor = Any
_aten = torch.ops.aten
# Each activation, and the gradient at its input given the gradient at its output and the output itself.
_ACTIVATIONS = {
    "relu": (torch.relu_, lambda gradient, output: _aten.threshold_backward.default(gradient, output, 0)),
    "tanh": (torch.tanh_, _aten.tanh_backward.default),
    "sigmoid": (torch.sigmoid_, _aten.sigmoid_backward.default),
}
_MOMENTUM, _MEMORY = 0.9, 0.99


class Descent:
    """The weights of an MLP and their optimiser.

    Dense weights lie in one flat tensor, follow Adam and are averaged over recent steps. With sparse input, a row of
    the first layer moves only when its word occurs, by Adagrad.
    """

    def __init__(self, widths: Sequence[int], is_sparse: bool, settings: Architecture, seed: int, device: str) -> None:
        self.settings, self.device, self.steps = settings, device, 0
        self.activate, self.backward = _ACTIVATIONS[settings.activation]
        self.shapes = [shape for ins, outs in pairwise(widths) for shape in ((ins, outs), (outs,))]
        self.random = torch.Generator(device).manual_seed(seed)
        self.words = self.word_squares = None
        if is_sparse:
            self.words = torch.empty(self.shapes[0], device=device).uniform_(-0.01, 0.01, generator=self.random)
            self.word_squares = torch.zeros(widths[0], device=device)
            self.shapes[0] = (0, widths[1])
        size = sum(map(math.prod, self.shapes))
        self.flat, self.gradient, self.mean, self.square, self.average = torch.zeros(5, size, device=device)
        self.weights, self.gradients = self._parts(self.flat), self._parts(self.gradient)
        for weights in self.weights[::2]:
            bound = math.sqrt(6 / sum(weights.shape))
            weights.uniform_(-bound, bound, generator=self.random)
        self.average.copy_(self.flat)

    def _parts(self, flat: Tensor) -> list[Tensor]:
        pieces = flat.split(list(map(math.prod, self.shapes)))
        return [piece.view(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def tensor(self, array: Array) -> Tensor:
        """Move an array to the device."""
        return torch.from_numpy(array).to(self.device)

    def _forward(self, rows: Any, weights: list[Tensor], dropout: float) -> tuple[Tensor, list[tuple[Any, ...]]]:
        """Return the logits, and each hidden layer's output, dropout mask and masked output."""
        if self.words is None:
            sums = torch.addmm(weights[1], rows, weights[0])
        else:
            sums = sparse_product(rows, self.words, self.tensor).add_(weights[1])
        hidden = []
        for layer in range(2, len(weights), 2):
            kept = output = self.activate(sums)
            mask = None
            if dropout:
                mask = torch.empty_like(output).uniform_(generator=self.random).ge_(dropout).div_(1 - dropout)
                kept = output * mask
            hidden.append((output, mask, kept))
            sums = torch.addmm(weights[layer + 1], kept, weights[layer])
        return sums, hidden

    def probabilities(self, rows: Any) -> Tensor:
        """Return what the averaged weights make of the rows."""
        return self._forward(rows, self._parts(self.average), 0.0)[0].softmax(1)

    def backpropagate(self, rows: Any, targets: Tensor) -> Tensor:
        """Fill `gradient` for the mean cross-entropy, and return the gradient at the first layer's sums."""
        logits, hidden = self._forward(rows, self.weights, self.settings.dropout)
        # Softmax over a few columns is several times faster on the transpose.
        delta = logits.T.softmax(0).T.sub(targets).div_(len(targets))
        for layer in range(2 * len(hidden), 0, -2):
            output, mask, kept = hidden.pop()
            torch.mm(kept.T, delta, out=self.gradients[layer])
            torch.sum(delta, 0, out=self.gradients[layer + 1])
            delta = delta @ self.weights[layer].T
            delta = self.backward(delta if mask is None else delta.mul_(mask), output)
        torch.sum(delta, 0, out=self.gradients[1])
        if self.words is None:
            torch.mm(rows.T, delta, out=self.gradients[0])
        return delta

    def step(self, rows: Any, targets: Tensor) -> None:
        """Learn from one batch of rows and their one-hot classes."""
        delta = self.backpropagate(rows, targets)
        self.steps += 1
        rate, decay = self.settings.learning_rate, self.settings.weight_decay
        if self.words is not None:
            self._step_words(rows, delta, rate)
        self.mean.lerp_(self.gradient, 1 - _MOMENTUM)
        self.square.lerp_(self.gradient.square_(), 1 - _MEMORY)
        unbiased = math.sqrt(1 - _MEMORY**self.steps) / (1 - _MOMENTUM**self.steps)
        spread = torch.sqrt(self.square, out=self.gradient).add_(1e-8)
        self.flat.mul_(1 - rate * decay).addcdiv_(self.mean, spread, value=-rate * unbiased)
        self.average.lerp_(self.flat, max(5 / (self.steps + 4), 0.01))

    def _step_words(self, rows: sparse.csr_array, delta: Tensor, rate: float) -> None:
        assert self.words is not None and self.word_squares is not None
        columns = rows.tocsc()
        present = np.flatnonzero(np.diff(columns.indptr))
        starts = np.append(columns.indptr[present], columns.indptr[-1:])
        by_word = sparse.csr_array((columns.data, columns.indices, starts), shape=(len(present), rows.shape[0]))
        gradient, words = sparse_product(by_word, delta.contiguous(), self.tensor), self.tensor(present)
        squares = self.word_squares[words] + torch.linalg.vector_norm(gradient, dim=1).square_() / delta.shape[1]
        self.word_squares[words] = squares
        moved = self.words.index_select(0, words).mul_(1 - rate * self.settings.weight_decay)
        self.words.index_copy_(0, words, moved.addcdiv_(gradient, squares.sqrt_().add_(1e-8)[:, None], value=-rate))

    def snapshot(self) -> list[Tensor]:
        """Return a copy of the averaged weights and biases, in turn."""
        parts = self._parts(self.average.clone())
        return parts if self.words is None else [self.words.clone(), *parts[1:]]
