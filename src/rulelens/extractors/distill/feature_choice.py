"""Which features the searches look at: none that the model ignores, and of very many only the most useful."""

import math

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.numbers.extremes import extreme_rows, usual_deviation
from rulelens.extractors.distill.words.features import class_information, is_mostly_text, word_mask
from rulelens.induction.grower import root_of
from rulelens.induction.pool import Pool
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.teacher import Teacher
from rulelens.networks.base import Access, spread_sample
from rulelens.networks.problem import Problem
from rulelens.schema.vocabulary import RARE

_GRADIENT_ROWS = 512
_MAX_GRADIENT_VALUES = 2**23
_VARIANCE_ROWS = 20_000
_MAX_PROBE_VALUES = 2**22  # In one call of the model.
_ROUNDING_ERROR = 1e-6  # A float32 model's outputs differ by less with the size of the batch.
_MAX_IGNORED_DEVIATIONS = 1e-3  # A larger change in a number counts even if it is small beside the number itself.


def choose_features(problem: Problem, teacher: Teacher) -> Array:
    """Return the features to search, ascending. There is always at least one."""
    schema = problem.schema
    is_sparse = sparse.issparse(problem.rows)
    varies = (schema.field("high") > schema.field("low")) | schema.field("has_missing")
    # Nobody could tell from a printout which words are rare.
    is_rare_count = np.array([bool(feature.source) and feature.word == RARE for feature in schema.features])
    features = np.flatnonzero(varies & ~is_rare_count)
    limit = tuning.MAX_WORDS if is_sparse else tuning.MAX_COLUMNS
    if len(features) > limit:
        features = _most_useful(problem, features, limit)
    if not is_sparse and len(features) > 1 and math.isinf(teacher.left):
        used = np.setdiff1d(features, ColumnProbe(problem, teacher).ignored(features))
        features = used if len(used) else features
    return features if len(features) else np.arange(1)


def _most_useful(problem: Problem, features: Array, count: int) -> Array:
    """Return those of the features that rank best by their single split, or by how far they move the network."""
    if is_mostly_text(problem.schema):
        scores = [np.where(word_mask(problem.schema), class_information(problem), np.inf)]
    else:
        pool = Pool.of(problem)
        scores = [FeatureSearch(pool, "variance" if problem.gives_number else "entropy").candidates(root_of(pool)).gain]
    if not problem.network.lacks(Access.GRADIENTS):
        scores.append(_sensitivities(problem))
    ranks = [np.argsort(np.argsort(-score[features], kind="stable")) for score in scores]
    best_first = np.argsort(np.min(ranks, axis=0), kind="stable")
    return np.sort(features[best_first[:count]])


def _sensitivities(problem: Problem) -> Array:
    """Return the variance that each feature adds to the number, or to the best class's lead, to first order."""
    network = problem.network
    design = network.design
    row_count = min(_GRADIENT_ROWS, _MAX_GRADIENT_VALUES // design.width + 1)
    inputs = design.expand(spread_sample(problem.rows, row_count))
    if problem.gives_number:
        direction = np.ones((inputs.shape[0], 1))
    else:
        best, second = np.argsort(-network.logits(inputs), axis=1)[:, :2].T
        one_hot = np.eye(len(network.classes))
        direction = one_hot[best] - one_hot[second]
    gradients = network.gradient(inputs, direction)

    sample = design.expand(spread_sample(problem.rows, _VARIANCE_ROWS))
    variances = sample.var(axis=0) if isinstance(sample, np.ndarray) else (sample * sample).mean(axis=0)
    return np.bincount(design.features, (gradients**2).mean(axis=0) * variances, len(problem.schema))


def _probe_tolerance(problem: Problem) -> float:
    """Return the largest change in the model's output that counts as none."""
    if not problem.gives_number:
        return _ROUNDING_ERROR
    rounding_error = _ROUNDING_ERROR * float(np.abs(problem.numbers).max())
    return min(rounding_error, _MAX_IGNORED_DEVIATIONS * usual_deviation(problem))


class ColumnProbe:
    """Finds the columns that a model ignores, by giving rows other rows' values and watching the output.

    Such a column can still predict the model well, if it goes with one that the model uses. Rules that cite it would
    tell the reader something false about the model.
    """

    def __init__(self, problem: Problem, teacher: Teacher) -> None:
        self._teacher = teacher
        self._rows = problem.rows
        self._tolerance = _probe_tolerance(problem)
        rng = np.random.default_rng(0)
        # Every class is drawn equally often, so that a column which matters only to a rare class shows.
        strata = np.where(extreme_rows(problem), problem.strata.max() + 1, problem.strata)
        chances = 1 / np.bincount(strata)[strata]
        shape = (2, tuning.GROUP_PROBE_ROWS)
        self._bases, self._donors = rng.choice(len(problem), shape, p=chances / chances.sum())

    def ignored(self, features: Array) -> Array:
        """Return those of the features whose values never changed the model's output."""
        for row_count in tuning.PROBE_ROWS:
            features = features[~self._matter([[feature] for feature in features], row_count)]
        return np.array(self._ignored_in_group(features.tolist()), np.intp)

    def _ignored_in_group(self, group: list[int]) -> list[int]:
        """Try a group of features at once, and halve it until those that matter are found."""
        if not group or not self._matter([group], tuning.GROUP_PROBE_ROWS)[0]:
            return group
        if len(group) == 1:
            return []
        middle = len(group) // 2
        return self._ignored_in_group(group[:middle]) + self._ignored_in_group(group[middle:])

    def _matter(self, groups: list[list[int]], row_count: int) -> Array:
        """Tell for each group of features whether other values in it change the output on any of some rows."""
        matters = np.zeros(len(groups), np.bool_)
        if not groups:
            return matters
        bases = self._rows[self._bases[:row_count]]
        donors = self._rows[self._donors[:row_count]]
        usual = self._teacher.answers(bases)
        groups_per_call = max(_MAX_PROBE_VALUES // bases.size, 1)
        for start in range(0, len(groups), groups_per_call):
            batch = groups[start : start + groups_per_call]
            changed = np.tile(bases, (len(batch), 1, 1))
            for rows, group in zip(changed, batch, strict=True):
                rows[:, group] = donors[:, group]
            outputs = self._teacher.answers(changed.reshape(-1, bases.shape[1]))
            differences = np.abs(outputs.reshape(len(batch), *usual.shape) - usual)
            matters[start : start + len(batch)] = differences.max(axis=(1, 2)) > self._tolerance
        return matters
