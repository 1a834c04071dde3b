"""What the search learns from: the real rows and many blends of them, labelled by the network."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix, stack
from rulelens._core.threads import in_threads
from rulelens.extractors.distill.focus import Focus
from rulelens.extractors.distill.neighbours import neighbours
from rulelens.induction.samplers import Interpolator
from rulelens.networks.base import MLPNetwork
from rulelens.networks.problem import Problem

_NEIGHBOURS = 16
BATCH_ROWS = 256
_CHUNK_VALUES = 2**20


class Lessons(NamedTuple):
    """Shuffled rows, a multiple of `BATCH_ROWS`, narrowed to a `Focus`, with the network's class indices."""

    rows: Matrix
    labels: Array

    def first(self, count: int) -> Lessons:
        """Return at most this many rows."""
        return self if count >= len(self.labels) else Lessons(self.rows[:count], self.labels[:count])

    def split(self, last: int) -> tuple[Lessons, Lessons]:
        """Return all but about the ``last`` rows, and those."""
        cut = len(self.labels) - BATCH_ROWS * max(last // BATCH_ROWS, 1)
        return self.first(cut), Lessons(self.rows[cut:], self.labels[cut:])


def draw_lessons(
    problem: Problem,
    focus: Focus,
    wanted: float,
    class_weights: Array,
    rng: np.random.Generator,
    deadline: Deadline,
    blend: bool,
) -> Lessons:
    """Return about ``wanted`` rows, drawn from each class in proportion to its rows times its weight.

    A real row stands unchanged the first time that it is drawn, and after that is blended with a neighbour.
    """
    count, real = BATCH_ROWS * max(math.ceil(wanted / BATCH_ROWS), 2), len(problem)
    weights = class_weights[problem.labels]
    bases = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) * weights.sum() / count)
    order = rng.permutation(count)
    bases, again = bases[order], np.append(False, bases[1:] == bases[:-1])[order]
    if not blend or count <= real or deadline.passed:
        bases = bases[: 16 * BATCH_ROWS if deadline.passed else count]
        return Lessons(focus.narrow(problem.rows[bases]), problem.labels[bases])
    nearest = neighbours(problem, _NEIGHBOURS, rng)
    partners = nearest[bases, (nearest.shape[1] * rng.random(count) ** 2).astype(np.intp)]
    # The fewer the rows, the farther from them new ones fall; a network even knows its texts by their rare words.
    is_stranger = rng.random(count) < (0.5 if focus.is_text else min(400 / real, 0.15))
    partners = np.where(is_stranger, rng.integers(real, size=count), partners)
    partners = np.where(again, partners, bases)
    network, blender, seed = (
        problem.network.for_queries(),
        Interpolator(problem.rows, problem.schema, rng),
        int(rng.integers(2**63)),
    )
    step = BATCH_ROWS * max(_CHUNK_VALUES // (problem.rows.size // real + 32) // BATCH_ROWS, 2)

    def chunk(start: int) -> Lessons | None:
        if start and deadline.passed:
            return None
        pairs = bases[start : start + step], partners[start : start + step]
        rows = blender(*pairs, rng=np.random.default_rng([seed, start]))
        return Lessons(focus.narrow(rows), network.labels(rows))

    starts = range(0, count, step)
    # A user's own model may not be safe to call from two threads.
    chunks = in_threads(chunk, starts) if isinstance(network, MLPNetwork) else map(chunk, starts)
    rows, labels = zip(*filter(None, chunks), strict=True)
    return Lessons(stack(rows), np.concatenate(labels))
