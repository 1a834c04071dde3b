"""Subgroup discovery: regions of the data in which some loss is unusually high.

A row's *loss* is a mark, such as that of a disagreement, or an amount, such as the size of a gap.
A beam search on one half of the rows proposes conjunctions of tests, and the other half checks them. After each
proposal its rows are set aside, so that the next one describes other rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import pack, set_sizes
from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array, Matrix, dense
from rulelens._core.splitting import copy_groups, hold_back
from rulelens.auditing.rates import Mean, Rate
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

# The search adds up amounts as whole numbers of so many bits, which it counts one bit at a time.
_LOSS_BITS = 6
# So many of the largest amounts all get the highest number, so that one outlier does not round the rest to 0.
_LARGEST_LOSSES = 5

# Limits on the work of the search.
_MAX_SEARCHED_ROWS = 30_000
_MAX_FEATURES = 150
_MAX_CATEGORIES = 30
_THRESHOLD_QUANTILES = [0.02, 0.05, *np.linspace(0.1, 0.9, 17), 0.95, 0.98]

_MIN_NONZERO_ROWS = 20  # In fewer rows than this, a feature's correlation with the loss is scaled down.
_RANGE_DIGITS = 2  # Thresholds keep this many digits after the first one of their range.
_DECIMALS_WITHOUT_RANGE = 6


class Subgroup(NamedTuple):
    """A region in which the loss is unusually high.

    Attributes
    ----------
    literals : tuple of Literal
        The conjunction that describes it.
    inside : ndarray of bool
        Marks the rows that meet it.
    held_back : ndarray of bool
        Marks those of them that the search did not see, which give a fair estimate of its mean loss.
    """

    literals: tuple[Literal, ...]
    inside: Array
    held_back: Array


class _Conjunction(NamedTuple):
    """An entry of the beam: the numbers of some literals, and the bit set of the rows that meet them all."""

    literal_numbers: tuple[int, ...]
    rows: Array


def concentrations(
    losses: Array,
    matrix: Matrix,
    schema: Schema,
    tests: Sequence[Condition],
    rng: np.random.Generator,
    weights: Array,
) -> Iterator[Subgroup]:
    """Yield the regions in which the held-back rows confirm that the mean loss is higher than overall.

    Parameters
    ----------
    losses : ndarray of bool or float
        Marks the rows of interest, or gives each an amount of at least 0.
    matrix : Matrix
        The encoded rows.
    schema : Schema
        Their features.
    tests : sequence of Condition
        Tests to try besides those on single features.
    rng : Generator
        Splits the rows.
    weights : ndarray
        A positive weight for each row.
    """
    shuffled = rng.permutation(len(losses))
    searched_count = min(len(losses) // 2, _MAX_SEARCHED_ROWS)
    searched = np.sort(hold_back(shuffled, searched_count, copy_groups(matrix))[0])
    is_held_back = np.ones(len(losses), bool)
    is_held_back[searched] = False
    if len(np.unique(weights[searched])) > 1:
        # The search counts rows, so it gets each as often as its weight says.
        searched = rng.choice(searched, len(searched), p=weights[searched] / weights[searched].sum())
    if not losses[searched].any():
        return
    levels = _levels(losses[searched])
    literals, literal_rows = _candidate_literals(levels, matrix[searched], schema, tests)
    if not literals:
        return

    uncovered = np.ones(len(searched), bool)
    for _ in range(_MAX_REGIONS):
        chosen = _beam_search(literal_rows, levels, pack(uncovered))
        if not chosen:
            return
        merged = Region(literals[number] for number in chosen).literals
        inside = np.all([holds(test, matrix, schema) == outcome for test, outcome in merged], axis=0)
        uncovered &= ~inside[searched]

        held_back = inside & is_held_back
        overall = Mean.of(losses[is_held_back], weights[is_held_back]).value
        if _surely_at_least(losses[held_back], weights[held_back]) > overall:
            yield Subgroup(merged, inside, held_back)


def _levels(losses: Array) -> Array:
    """Return losses, which are not all 0, as small whole numbers."""
    if losses.dtype == bool:
        return losses.astype(int)
    ceiling = np.sort(losses[losses > 0])[-_LARGEST_LOSSES:][0]
    return np.rint(np.minimum(losses / ceiling, 1) * (2**_LOSS_BITS - 1)).astype(int)


def _surely_at_least(losses: Array, weights: Array) -> float:
    """Return the lower confidence bound of some rows' mean loss. It is NaN if a few amounts say too little."""
    if losses.dtype == bool:
        rate = Rate.of(losses, weights)
        return float(wilson_interval(rate.effective_hits, rate.effective_rows, z=_CONFIRMING_Z)[0])
    return Mean.of(losses, weights).interval(_CONFIRMING_Z)[0]


def _candidate_literals(
    levels: Array, matrix: Matrix, schema: Schema, tests: Sequence[Condition]
) -> tuple[list[Literal], Array]:
    """Return both outcomes of every candidate test, and the bit set of the rows that meet each."""
    masks = {test: holds(test, matrix, schema) for test in tests}
    features = _promising_features(levels, matrix, schema)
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


def _promising_features(levels: Array, matrix: Matrix, schema: Schema) -> Array:
    """Return all features or, of too many, the categorical ones and then those that correlate most with the loss."""
    if len(schema) <= _MAX_FEATURES:
        return np.arange(len(schema))
    values = np.nan_to_num(matrix) if isinstance(matrix, np.ndarray) else (matrix != 0).astype(float)
    variances = (values * values).mean(axis=0) - values.mean(axis=0) ** 2
    deviations = np.sqrt(np.maximum(variances, 0))
    covariances = np.abs((levels - levels.mean()) @ values)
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


def _beam_search(literal_rows: Array, levels: Array, rows: Array) -> tuple[int, ...]:
    """Return the literals of the conjunction whose mean level exceeds that of all rows by the most standard deviations.

    ``literal_rows`` and ``rows`` are bit sets, and only the ``rows`` count. The result is empty if no
    conjunction stands out.
    """
    mean = levels.mean()
    variance = max(levels.var(), _MIN_VARIANCE)
    rows_by_bit = {bit: pack(levels >> bit & 1) for bit in range(int(levels.max()).bit_length())}
    beam = [_Conjunction((), rows)]
    best: tuple[int, ...] = ()
    best_score = 0.0
    for length in range(1, _MAX_CONDITIONS + 1):
        sizes = np.array([set_sizes(literal_rows & entry.rows) for entry in beam])
        sums = np.zeros_like(sizes)
        for bit, with_bit in rows_by_bit.items():
            sums += np.array([set_sizes(literal_rows & (entry.rows & with_bit)) for entry in beam]) << bit
        scores = (sums - mean * sizes) / np.sqrt((sizes + _EXTRA_ROWS) * variance)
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
