"""Rows near the data on which a rule and the network disagree, found by local search inside each rule."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics.pairwise import manhattan_distances

from rulelens._core.matrix import Array, Matrix, canonical, stack
from rulelens.explanations.nearest import step_sizes
from rulelens.networks.design import Design
from rulelens.ruleset import RuleSet
from rulelens.schema import Schema
from rulelens.schema.user_rows import differs

_STARTS, _PROPOSALS, _ROUNDS = 2, 12, 16
_SAMPLE, _DONORS, _NEIGHBOURS = 2000, 6, 10
_FOUND = -1e6  # Puts any disagreement before any agreement.
_TIE, _CLEAR = 0.01, 1.1  # In log odds. A tie proves nothing, and past 3 to 1 nearness matters more.


def search(
    rules: RuleSet,
    ask: Callable[[Array, Matrix], tuple[Matrix, Array]],
    matrix: Matrix,
    probabilities: Array,
    max_rules: int,
    rng: np.random.Generator,
) -> tuple[Array, Matrix, Array]:
    """Return at most one counterexample a rule: the rows that they are edits of, the edits and their probabilities.

    Each search starts at a row on which rule and network agree, and borrows values from nearby rows of other
    classes until the network clearly changes its answer; then it gives back what it can. It never leaves the rule, nor
    goes further from its start than real rows lie from their ten nearest neighbours.
    """
    positions, labels, taught = rules.evaluator.positions(matrix), rules.decide(matrix), probabilities.argmax(axis=1)
    margins = _margins(probabilities, labels)
    codes, agrees = pd.factorize(positions)[0], taught == labels
    sample = rng.permutation(len(labels))[:_SAMPLE]
    space = _Space(rules.schema, matrix[sample])
    places = space.place(matrix[sample])
    eligible = agrees & np.isin(codes, np.argsort(-np.bincount(codes), kind="stable")[:max_rules])
    # A model that gives only labels has no margins, but its disagreeing rows still show where to look.
    exposure = np.full(len(labels), np.inf)
    exposure[sample] = _to_disagreement(places, codes[sample], agrees[sample])
    starts = np.union1d(*(_lowest(key, codes, eligible & (key < np.inf)) for key in (margins, exposure)))
    current, answers, scores = matrix[starts], probabilities[starts], margins[starts]
    if not len(starts):
        return starts, current, answers
    gaps = manhattan_distances(space.place(current), places)
    reach = np.sort(np.where(gaps > 1e-9, gaps, gaps.max()), axis=1)[:, :_NEIGHBOURS][:, -1]
    radii = np.maximum(reach, np.median(reach)) + 1e-9
    alike, outside = taught[sample] == labels[starts, None], codes[sample] != codes[starts, None]
    orders = (gaps, outside, alike), (gaps, alike), (rng.random(gaps.shape), alike)
    donors = sample[np.hstack([np.lexsort(keys)[:, :_DONORS] for keys in orders])]

    owners = np.repeat(np.arange(len(starts)), _PROPOSALS)
    origins = starts[owners]
    home = space.place(matrix[origins])
    for _ in range(_ROUNDS):
        borrowed = donors[owners, rng.integers(donors.shape[1], size=len(owners))]
        targets = np.where((scores[owners] < _FOUND / 2) & (rng.random(len(owners)) < 0.7), origins, borrowed)
        proposals, said = ask(origins, space.blend(current[owners], matrix[targets], rng))
        distances = abs(space.place(proposals) - home).sum(axis=1)
        leads = _margins(said, labels[origins])
        tried = np.where(leads < -_TIE, _FOUND + np.maximum(leads, -_CLEAR) + distances / radii[owners], leads)
        tried[(rules.evaluator.positions(proposals) != positions[origins]) | (distances > radii[owners])] = np.inf
        best = tried.reshape(-1, _PROPOSALS).argmin(axis=1) + np.arange(0, len(owners), _PROPOSALS)
        kept = np.where(tried[best] < scores, len(starts) + best, np.arange(len(starts)))
        current, answers = stack([current, proposals])[kept], np.concatenate([answers, said])[kept]
        scores = np.concatenate([scores, tried])[kept]
    found = np.argsort(scores, kind="stable")[: (scores < _FOUND / 2).sum()]
    found = found[np.unique(positions[starts[found]], return_index=True)[1]]
    return starts[found], current[found], answers[found]


def _margins(probabilities: Array, labels: Array) -> Array:
    """Return by how much, in log odds, each row's label leads the next class."""
    logs, rows = np.log(np.maximum(probabilities, 1e-300)), np.arange(len(labels))
    own = logs[rows, labels]
    logs[rows, labels] = -1e3
    return own - logs.max(axis=1)


def _lowest(key: Array, codes: Array, eligible: Array) -> Array:
    """Return the eligible rows with the lowest keys in each rule."""
    rows = np.flatnonzero(eligible)
    rows = rows[np.argsort(key[rows], kind="stable")]
    return pd.Series(rows).groupby(codes[rows]).head(_STARTS).to_numpy()


def _to_disagreement(places: Matrix, codes: Array, agrees: Array) -> Array:
    """Return each row's distance to the nearest disagreeing row of its rule."""
    distances = np.full(len(codes), np.inf)
    for code in np.unique(codes[~agrees]):
        own = np.flatnonzero(codes == code)
        distances[own] = manhattan_distances(places[own], places[own[~agrees[own]]]).min(axis=1)
    return distances


class _Space:
    """Distances and moves between encoded rows, which stay sparse if they are."""

    def __init__(self, schema: Schema, sample: Matrix) -> None:
        self._design = Design(schema)
        inputs = self._inputs(sample)
        spans = sparse.coo_array(inputs.max(axis=0) - inputs.min(axis=0)).toarray().ravel()
        self._scale = sparse.diags_array(1 / np.where(spans > 0, spans, 1.0))
        self._jumps = schema.is_category
        self._steps = step_sizes(schema)

    def place(self, matrix: Matrix) -> Any:
        """Return coordinates in which each input spans 1."""
        places = self._inputs(matrix) @ self._scale
        if sparse.issparse(places):  # scikit-learn's distances take only 32-bit indices.
            places.indices, places.indptr = places.indices.astype(np.int32), places.indptr.astype(np.int32)
        return places

    def _inputs(self, matrix: Matrix) -> Any:
        # Dense indicators would cost time and memory for every category, though a row has one in each column.
        is_wide = self._design.width > 10 * matrix.shape[1]
        return self._design.expand(canonical(matrix) if is_wide else matrix)

    def blend(self, rows: Matrix, targets: Matrix, rng: np.random.Generator) -> Matrix:
        """Move each row some or all of the way to its target, in anything from one of its features to all."""
        if isinstance(rows, np.ndarray):
            row, column = np.nonzero(differs(rows, targets))
        else:
            row, column = (rows - targets).nonzero()
        count = rows.shape[0]
        chance = np.maximum(np.bincount(row, minlength=count), 1.0) ** -rng.random(count)
        moves = rng.random(len(row)) < chance[row]
        row, column = row[moves], column[moves]
        if not len(row):
            return rows
        old, new, share = rows[row, column], targets[row, column], rng.uniform(0, 1.5, (count,))[row]
        steps = self._steps[column]
        between = np.rint((old + share * (new - old)) / steps)
        between = np.where(steps < 1, between / np.maximum(np.rint(1 / steps), 1), between * steps)
        values = np.where(self._jumps[column] | (share >= 1) | np.isnan(between), new, between)
        if isinstance(rows, np.ndarray):
            rows[row, column] = values
            return rows
        cells = rows.tocoo()
        stays = ~np.isin(cells.row * np.int64(rows.shape[1]) + cells.col, row * np.int64(rows.shape[1]) + column)
        places = np.r_[cells.row[stays], row], np.r_[cells.col[stays], column]
        return canonical(sparse.coo_array((np.r_[cells.data[stays], values], places), rows.shape))
