"""Near neighbours of every row, approximately, in time that grows little faster than the rows."""

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array
from rulelens._core.threads import in_threads
from rulelens.networks.problem import Problem

_BLOCK_ROWS = 1024
_MAX_COORDINATES = 256


def _coordinates(problem: Problem, rng: np.random.Generator) -> Array:
    """Return points whose distances say how alike rows are, whatever their units."""
    if sparse.issparse(problem.rows):  # Texts on one subject share few words, but the network knows them as alike.
        return np.sqrt(problem.probabilities, dtype=np.float32)
    design = problem.network.design
    low, high = design.bounds()
    scale = np.ones(design.width)
    # A column that is nearly constant must not count its rare values as far out.
    spread = np.nan_to_num(problem.rows[:, design.numeric] - problem.schema.field("fill")[design.numeric]).std(axis=0)
    scale[: len(spread)] = np.maximum(spread, 0.1 * (high - low)[: len(spread)]) + 1e-300
    mixing = rng.normal(size=(design.width, _MAX_COORDINATES)) if design.width > 4 * _MAX_COORDINATES else None
    parts = []
    for start in range(0, len(problem), _BLOCK_ROWS):
        points = (design.expand(problem.rows[start : start + _BLOCK_ROWS]) - low) / scale
        parts.append(np.asarray(points if mixing is None else points @ mixing, np.float32))
    return np.concatenate(parts)


def _blocks(points: Array, rng: np.random.Generator) -> list[Array]:
    """Halve the rows along their main direction until the parts are small."""
    pending, blocks = [np.arange(len(points))], []
    while pending:
        rows = pending.pop()
        if len(rows) <= _BLOCK_ROWS:
            blocks.append(rows)
            continue
        sample = points[rng.choice(rows, 256)]
        sample -= sample.mean(axis=0)
        direction = rng.standard_normal((points.shape[1],), np.float32)
        for _ in range(4):
            direction = (sample @ direction) @ sample
            direction /= np.linalg.norm(direction) + 1e-20
        pending += np.array_split(rows[np.argsort(points[rows] @ direction, kind="stable")], 2)
    return blocks


def neighbours(problem: Problem, count: int, rng: np.random.Generator) -> Array:
    """Return for each row up to ``count`` other rows, nearest first."""
    points, count = _coordinates(problem, rng), min(count, len(problem) - 1)
    nearest = np.empty((len(points), count), np.intp)

    def search(rows: Array) -> None:
        block = points[rows] - points[rows].mean(axis=0)
        distances = (block * block).sum(axis=1) - 2 * block @ block.T
        np.fill_diagonal(distances, np.inf)
        near = np.argpartition(distances, count - 1, axis=1)[:, :count]
        order = np.argsort(np.take_along_axis(distances, near, axis=1), axis=1, kind="stable")
        nearest[rows] = rows[np.take_along_axis(near, order, axis=1)]

    in_threads(search, _blocks(points, rng))
    return nearest
