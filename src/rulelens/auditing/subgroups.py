"""Subgroup discovery: regions of the data in which marked rows, such as disagreements, are unusually common.

A beam search on one half of the rows proposes conjunctions of tests, and the other half checks them. After each
proposal its rows are set aside, so that the next one describes other marked rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import pack, set_sizes
from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array, Matrix, dense
from rulelens._core.splitting import copy_groups, hold_back
from rulelens.auditing.rates import Rate
from rulelens.rules.conditions import Condition, InSet, Literal, above, is_missing
from rulelens.rules.evaluator import holds
from rulelens.rules.region import Region
from rulelens.schema import Schema

_MAX_REGIONS = 5
_MAX_CONDITIONS = 4
_BEAM_WIDTH = 8
_CONFIRMING_Z = 2.33  # A one-sided test at 1% for each of five proposals is one at 5% for all together.
_MIN_GAIN = 1.0  # In standard deviations; a condition that adds less is noise.
_EXTRA_ROWS = 20  # Added to a region's size in its score, so that a few marked rows do not look like a region.
_MIN_VARIANCE = 1e-9  # Keeps a score finite when every row is marked.

# Limits on the work of the search.
_MAX_SEARCHED_ROWS = 30_000
_MAX_FEATURES = 150
_MAX_CATEGORIES = 30
_THRESHOLD_QUANTILES = [0.02, 0.05, *np.linspace(0.1, 0.9, 17), 0.95, 0.98]

_MIN_NONZERO_ROWS = 20  # In fewer rows than this, a feature's correlation with the mark is scaled down.
_RANGE_DIGITS = 2  # Thresholds keep this many digits after the first one of their range.
_DECIMALS_WITHOUT_RANGE = 6


class Subgroup(NamedTuple):
    """A region in which marked rows are unusually common.

    Attributes
    ----------
    literals : tuple of Literal
        The conjunction that describes it.
    inside : ndarray of bool
        Marks the rows that meet it.
    held_back : ndarray of bool
        Marks those of them that the search did not see, which give a fair estimate of its rate.
    """

    literals: tuple[Literal, ...]
    inside: Array
    held_back: Array


class _Conjunction(NamedTuple):
    """An entry of the beam: the numbers of some literals, and the bit set of the rows that meet them all."""

    literal_numbers: tuple[int, ...]
    rows: Array


def concentrations(
    marked: Array,
    matrix: Matrix,
    schema: Schema,
    tests: Sequence[Condition],
    rng: np.random.Generator,
    weights: Array | None = None,
) -> Iterator[Subgroup]:
    """Yield the regions in which the held-back rows confirm that marked rows are commoner than overall.

    Parameters
    ----------
    marked : ndarray of bool
        Marks the rows of interest.
    matrix : Matrix
        The encoded rows.
    schema : Schema
        Their features.
    tests : sequence of Condition
        Tests to try besides those on single features.
    rng : Generator
        Splits the rows.
    weights : ndarray, optional
        A positive weight for each row.
    """
    weights = np.ones(len(marked)) if weights is None else weights
    shuffled = rng.permutation(len(marked))
    searched_count = min(len(marked) // 2, _MAX_SEARCHED_ROWS)
    searched = np.sort(hold_back(shuffled, searched_count, copy_groups(matrix))[0])
    is_held_back = np.ones(len(marked), bool)
    is_held_back[searched] = False
    if len(np.unique(weights[searched])) > 1:
        # The search counts rows, so it gets each as often as its weight says.
        searched = rng.choice(searched, len(searched), p=weights[searched] / weights[searched].sum())
    searched_marks = marked[searched]
    if not searched_marks.any():
        return
    literals, literal_rows = _candidate_literals(searched_marks, matrix[searched], schema, tests)
    if not literals:
        return

    uncovered = np.ones(len(searched), bool)
    for _ in range(_MAX_REGIONS):
        chosen = _beam_search(literal_rows, pack(searched_marks), pack(uncovered), searched_marks.mean())
        if not chosen:
            return
        merged = Region(literals[number] for number in chosen).literals
        inside = np.all([holds(test, matrix, schema) == outcome for test, outcome in merged], axis=0)
        uncovered &= ~inside[searched]

        held_back = inside & is_held_back
        rate = Rate.of(marked[held_back], weights[held_back])
        lowest_rate, _ = wilson_interval(rate.effective_hits, rate.effective_rows, z=_CONFIRMING_Z)
        if lowest_rate > Rate.of(marked[is_held_back], weights[is_held_back]).share:
            yield Subgroup(merged, inside, held_back)


def _candidate_literals(
    marked: Array, matrix: Matrix, schema: Schema, tests: Sequence[Condition]
) -> tuple[list[Literal], Array]:
    """Return both outcomes of every candidate test, and the bit set of the rows that meet each."""
    masks = {test: holds(test, matrix, schema) for test in tests}
    features = _promising_features(marked, matrix, schema)
    for feature, column in zip(features.tolist(), dense(matrix[:, features]).T, strict=True):
        if schema[feature].kind == "category":
            masks.update(_category_tests(feature, column))
        else:
            masks.update(_threshold_tests(feature, column, schema))

    literals = []
    literal_rows = []
    for test, mask in masks.items():
        literals += [Literal(test, True), Literal(test, False)]
        literal_rows += [pack(mask), pack(~mask)]
    return literals, np.array(literal_rows)


def _promising_features(marked: Array, matrix: Matrix, schema: Schema) -> Array:
    """Return all features or, of too many, the categorical ones and then those that correlate most with the mark."""
    if len(schema) <= _MAX_FEATURES:
        return np.arange(len(schema))
    values = np.nan_to_num(matrix) if isinstance(matrix, np.ndarray) else (matrix != 0).astype(float)
    variances = (values * values).mean(axis=0) - values.mean(axis=0) ** 2
    deviations = np.sqrt(np.maximum(variances, 0))
    covariances = np.abs((marked - marked.mean()) @ values)
    reliability = np.minimum((values != 0).sum(axis=0) / _MIN_NONZERO_ROWS, 1)
    relevance = reliability * covariances / np.where(deviations > 0, deviations, np.inf)
    relevance[schema.is_category] = np.inf
    return np.argsort(-relevance, kind="stable")[:_MAX_FEATURES]


def _category_tests(feature: int, column: Array) -> Iterator[tuple[Condition, Array]]:
    """Yield tests for the commonest categories and for a missing one, each with the mask of its rows."""
    codes, counts = np.unique(column[column >= 0], return_counts=True)
    for code in codes[np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]]:
        yield InSet(feature, (int(code),)), column == code
    yield InSet(feature, (), missing=True), np.isnan(column)


def _threshold_tests(feature: int, column: Array, schema: Schema) -> Iterator[tuple[Condition, Array]]:
    """Yield tests at a number's quantiles, or for a word's presence, and for a missing value, each with its mask."""
    missing = np.isnan(column)
    if missing.all():
        return
    thresholds = [0.0] if schema[feature].kind == "word" else _rounded_quantiles(column[~missing])
    for threshold in thresholds:
        test = above(schema, feature, threshold, missing=False)
        yield test, np.where(missing, test.missing, column > threshold)
    yield is_missing(feature), missing


def _rounded_quantiles(values: Array) -> list[float]:
    """Return distinct quantiles that are short enough to print. Whole numbers stay as they are."""
    quantiles = np.quantile(values, _THRESHOLD_QUANTILES, method="lower").tolist()
    span = quantiles[-1] - quantiles[0]
    decimals = _RANGE_DIGITS - int(np.floor(np.log10(span))) if span > 0 else _DECIMALS_WITHOUT_RANGE
    shortened = [value if value.is_integer() else round(value, decimals) for value in quantiles]
    return list(dict.fromkeys(shortened))


def _beam_search(literal_rows: Array, marked: Array, rows: Array, base_rate: float) -> tuple[int, ...]:
    """Return the literals of the conjunction whose marked rows exceed the base rate by the most standard deviations.

    ``literal_rows``, ``marked`` and ``rows`` are bit sets, and only the ``rows`` count. The result is empty if no
    conjunction stands out.
    """
    variance = max(base_rate * (1 - base_rate), _MIN_VARIANCE)
    beam = [_Conjunction((), rows)]
    best: tuple[int, ...] = ()
    best_score = 0.0
    for length in range(1, _MAX_CONDITIONS + 1):
        sizes = np.array([set_sizes(literal_rows & entry.rows) for entry in beam])
        marked_counts = np.array([set_sizes(literal_rows & (entry.rows & marked)) for entry in beam])
        scores = (marked_counts - base_rate * sizes) / np.sqrt((sizes + _EXTRA_ROWS) * variance)
        beam = _best_extensions(beam, literal_rows, scores)

        added_conditions = length - len(best)
        if scores.max() > best_score + _MIN_GAIN * added_conditions:
            best = beam[0].literal_numbers
            best_score = scores.max()
    return best


def _best_extensions(beam: list[_Conjunction], literal_rows: Array, scores: Array) -> list[_Conjunction]:
    """Return the next beam, best first, given the score of each entry with each further literal."""
    # Equal scores mostly come from the same rows described in another way, so only the first of them is kept.
    _, ranking = np.unique(-scores.ravel(), return_index=True)
    extended = []
    for place in ranking[:_BEAM_WIDTH].tolist():
        entry_number, literal_number = divmod(place, len(literal_rows))
        entry = beam[entry_number]
        extended.append(
            _Conjunction((*entry.literal_numbers, literal_number), entry.rows & literal_rows[literal_number])
        )
    return extended
