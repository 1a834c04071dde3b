"""What the search learns from: the real rows and many blends of them, labelled by the network."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rulelens.compute import Deadline, in_threads
from rulelens.extractors.distill.focus import Focus
from rulelens.extractors.distill.neighbours import neighbours
from rulelens.induction.samplers import Blender
from rulelens.matrix import Array, Matrix, stack
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem

K = {"k": 16, "swap": 0.5, "noise": 0.25, "real": 0.0, "far": 0.0, "feats": 400, "wfeats": 4000, "grad": 1}
BATCH_ROWS = 256
_CHUNK_VALUES = 2**20


@dataclass(frozen=True)
class Lessons:
    """Shuffled rows, a multiple of `BATCH_ROWS`, narrowed to a `Focus`, with their class indices."""

    rows: Matrix
    labels: Array


def draw_lessons(
    problem: Problem, focus: Focus, count: int, class_weights: Array, rng: np.random.Generator, deadline: Deadline
) -> Lessons:
    """Return about ``count`` rows, drawn from each class in proportion to its rows times its weight."""
    network, real = problem.network.for_queries(), len(problem)
    nearest = neighbours(problem, K["k"], rng) if count > real and not deadline.passed else None
    # Each real row is the base of equally many lessons, and in the first of them it stands unchanged.
    weights = class_weights[problem.labels]
    bases = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) * weights.sum() / count)
    unchanged = np.append(True, bases[1:] != bases[:-1]) | (rng.random(count) < K["real"])
    order = rng.permutation(count)
    bases = partners = bases[order]
    if nearest is not None:
        rank = (nearest.shape[1] * rng.random(count) ** 2).astype(np.intp)
        partners = np.where(rng.random(count) < K["far"], rng.integers(real, size=count), nearest[bases, rank])
        partners = np.where(unchanged[order], bases, partners)
    blend, seed = Blender(problem.rows, problem.schema, rng), rng.integers(2**63)
    per_row = problem.rows.size // real + 32
    step = BATCH_ROWS * max(_CHUNK_VALUES // per_row // BATCH_ROWS, 1)

    def chunk(start: int) -> tuple[Matrix, Array] | None:
        if start and deadline.passed:
            return None
        own, other = bases[start : start + step], partners[start : start + step]
        rows = blend(own, other, K["swap"], K["noise"], np.random.default_rng([seed, start]))
        labels = problem.labels[own] if nearest is None else network.labels(rows)
        return focus.narrow(rows), labels

    starts = range(0, count, step)
    # A user's own model may not be safe to call from two threads.
    chunks = (
        [chunk(start) for start in starts]
        if network is problem.network and network.lacks(Access.LAYERS)
        else in_threads(chunk, starts)
    )
    rows, labels = zip(*filter(None, chunks), strict=True)
    return Lessons(stack(rows), np.concatenate(labels))
