"""Approximate nearest neighbours of every row, in time that grows little faster than the rows.

The rows are halved along their main direction until the parts are small, and each part is searched exactly.
"""

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array
from rulelens._core.threads import in_threads
from rulelens.networks.problem import Problem

_BLOCK_ROWS = 1024
_MAX_PLAIN_WIDTH = 1024  # Wider rows are projected at random, which keeps distances about the same.
_PROJECTED_WIDTH = 256
_MIN_SPREAD = 0.1  # As a share of the range. A nearly constant column must not count its rare values as far out.
_DIRECTION_SAMPLE_ROWS = 256
_POWER_ITERATIONS = 4  # The split needs only a rough direction.


def nearest_neighbours(problem: Problem, count: int, rng: np.random.Generator) -> Array:
    """Return for each row the numbers of up to ``count`` other rows, nearest first."""
    points = _coordinates(problem, rng)
    count = min(count, len(problem) - 1)
    nearest = np.empty((len(points), count), np.intp)

    def search_block(rows: Array) -> None:
        block = points[rows] - points[rows].mean(axis=0)
        # Squared distances, less a term that is the same throughout a row.
        distances = (block * block).sum(axis=1) - 2 * block @ block.T
        np.fill_diagonal(distances, np.inf)
        near = np.argpartition(distances, count - 1, axis=1)[:, :count]
        order = np.argsort(np.take_along_axis(distances, near, axis=1), axis=1, kind="stable")
        nearest[rows] = rows[np.take_along_axis(near, order, axis=1)]

    in_threads(search_block, _blocks(points, rng))
    return nearest


def _coordinates(problem: Problem, rng: np.random.Generator) -> Array:
    """Return points whose distances say how alike rows are, whatever their units."""
    if sparse.issparse(problem.rows):
        # Texts on one subject share few words, but the network knows them as alike.
        if problem.gives_number:
            return problem.strata[:, np.newaxis].astype(np.float32)
        return np.sqrt(problem.probabilities, dtype=np.float32)

    design = problem.network.design
    low, high = design.bounds()
    numeric_count = len(design.numeric)
    fills = problem.schema.field("fill")[design.numeric]
    spread = np.nan_to_num(problem.rows[:, design.numeric] - fills).std(axis=0)
    spread = np.maximum(spread, _MIN_SPREAD * (high - low)[:numeric_count])
    scale = np.ones(design.width)
    scale[:numeric_count] = np.where(spread > 0, spread, 1)

    projection = None
    if design.width > _MAX_PLAIN_WIDTH:
        projection = rng.normal(size=(design.width, _PROJECTED_WIDTH))
    parts = []
    for start in range(0, len(problem), _BLOCK_ROWS):
        points = (design.expand(problem.rows[start : start + _BLOCK_ROWS]) - low) / scale
        if projection is not None:
            points = points @ projection
        parts.append(np.asarray(points, np.float32))
    return np.concatenate(parts)


def _blocks(points: Array, rng: np.random.Generator) -> list[Array]:
    """Return groups of row numbers, of at most `_BLOCK_ROWS` each, whose points lie close together."""
    pending = [np.arange(len(points))]
    blocks = []
    while pending:
        rows = pending.pop()
        if len(rows) <= _BLOCK_ROWS:
            blocks.append(rows)
            continue
        direction = _main_direction(points[rng.choice(rows, _DIRECTION_SAMPLE_ROWS)], rng)
        order = np.argsort(points[rows] @ direction, kind="stable")
        pending += np.array_split(rows[order], 2)
    return blocks


def _main_direction(sample: Array, rng: np.random.Generator) -> Array:
    """Return roughly the first principal component, by power iteration."""
    centred = sample - sample.mean(axis=0)
    direction = rng.standard_normal((sample.shape[1],), np.float32)
    for _ in range(_POWER_ITERATIONS):
        direction = (centred @ direction) @ centred
        direction /= np.linalg.norm(direction) or 1
    return direction
