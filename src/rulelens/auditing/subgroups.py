"""Regions of the data in which something, such as disagreement, is far commoner than elsewhere."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array, Matrix, dense
from rulelens._core.splitting import copy_groups, hold_back
from rulelens.rules.conditions import Condition, InSet, Literal, above, is_missing
from rulelens.rules.evaluator import holds
from rulelens.rules.region import Region
from rulelens.schema import Schema

_REGIONS, _CONDITIONS, _BEAM = 5, 4, 8
_SEARCHED_ROWS, _FEATURES, _CATEGORIES = 30_000, 150, 30
_QUANTILES = [0.02, 0.05, *np.linspace(0.1, 0.9, 17), 0.95, 0.98]
_LEAST_GAIN = 1.0  # In standard deviations; a condition that adds less is noise.


def concentrations(
    marked: Array, matrix: Matrix, schema: Schema, tests: Sequence[Condition], rng: np.random.Generator
) -> Iterator[tuple[tuple[Literal, ...], Array, Array]]:
    """Yield each region's literals, its rows as a mask, and the mask of those that the search did not see.

    A beam search on half of the rows proposes regions over the features and ``tests``. One is kept only if the
    other half shows, at 95% for all proposals together, that marked rows are commoner in it than overall.
    """
    shuffled = rng.permutation(len(marked))
    searched = np.sort(hold_back(shuffled, min(len(marked) // 2, _SEARCHED_ROWS), copy_groups(matrix))[0])
    if not marked[searched].any():
        return
    unseen = np.ones(len(marked), bool)
    unseen[searched] = False
    offered = dict(_candidates(marked[searched], matrix[searched], schema, tests))
    literals = [Literal(test, side) for test in offered for side in (True, False)]
    if not literals:
        return
    bits = np.array([_packed(mask == side) for mask in offered.values() for side in (True, False)])
    left = np.ones(len(searched), bool)
    for _ in range(_REGIONS):
        if not (chosen := _best(bits, _packed(marked[searched] & left), _packed(left), marked[searched].mean())):
            return
        region = Region(literals[place] for place in chosen).literals
        inside = np.all([holds(test, matrix, schema) == side for test, side in region], axis=0)
        left &= ~inside[searched]
        checked = inside & unseen
        if wilson_interval(marked[checked].sum(), checked.sum(), z=2.33)[0] > marked[unseen].mean():
            yield region, inside, checked


def _packed(mask: Array) -> Array:
    return np.packbits(np.pad(mask, (0, -len(mask) % 64))).view(np.uint64)


def _candidates(
    marked: Array, matrix: Matrix, schema: Schema, tests: Sequence[Condition]
) -> Iterator[tuple[Condition, Array]]:
    yield from ((test, holds(test, matrix, schema)) for test in tests)
    features = np.arange(len(schema))
    if len(features) > _FEATURES:  # Those that go with the mark most, and every category column.
        filled = np.nan_to_num(matrix) if isinstance(matrix, np.ndarray) else (matrix != 0).astype(float)
        spread = np.sqrt(np.maximum((filled * filled).mean(axis=0) - filled.mean(axis=0) ** 2, 0))
        support = np.minimum((filled != 0).sum(axis=0) / 20, 1)
        affinity = support * np.abs((marked - marked.mean()) @ filled) / np.where(spread > 0, spread, np.inf)
        features = np.argsort(-np.where(schema.is_category, np.inf, affinity), kind="stable")[:_FEATURES]
    for feature, column in zip(features.tolist(), dense(matrix[:, features]).T, strict=True):
        missing = np.isnan(column)
        if schema[feature].kind == "category":
            codes, counts = np.unique(column[column >= 0], return_counts=True)
            for code in codes[np.argsort(-counts, kind="stable")[:_CATEGORIES]]:
                yield InSet(feature, (int(code),)), column == code
            yield InSet(feature, (), True), missing
        elif not missing.all():
            cuts = np.quantile(column[~missing], _QUANTILES, method="lower").tolist()
            for cut in [0.0] if schema[feature].kind == "word" else dict.fromkeys(_short(cuts)):
                test = above(schema, feature, cut, False)
                yield test, np.where(missing, test.missing, column > cut)
            yield is_missing(feature), missing


def _short(cuts: list[float]) -> list[float]:
    digits = 2 - int(np.floor(np.log10(cuts[-1] - cuts[0]))) if cuts[-1] > cuts[0] else 6
    return [cut if cut == round(cut) else round(cut, digits) for cut in cuts]


def _best(bits: Array, marked: Array, rows: Array, rate: float) -> tuple[int, ...]:
    """Return the conjunction whose marked rows exceed ``rate`` by the most standard deviations."""
    beam: list[tuple[tuple[int, ...], Array]] = [((), rows)]
    best, best_score = beam[0][0], 0.0
    for _ in range(_CONDITIONS):
        sizes, hits = (
            np.array([np.bitwise_count(bits & (mask & part)).sum(axis=1) for _, mask in beam])
            for part in (rows, marked)
        )
        # The added rows keep a few marked rows from looking like a region.
        scores = (hits - rate * sizes) / np.sqrt((sizes + 20) * max(rate * (1 - rate), 1e-9))
        distinct = np.unique(-scores.ravel(), return_index=True)[1][:_BEAM]
        grown = [divmod(int(place), len(bits)) for place in distinct]
        beam = [((*beam[parent][0], literal), beam[parent][1] & bits[literal]) for parent, literal in grown]
        if scores.max() > best_score + _LEAST_GAIN * (len(beam[0][0]) - len(best)):
            best, best_score = beam[0][0], scores.max()
    return best
