"""The new values that a search on the network tries for each feature of a row."""

from collections import defaultdict

import numpy as np

from rulelens.explanations.neighbourhood import Changes, Neighbourhood, ValueRange
from rulelens.explanations.steps import without_float_noise
from rulelens.rules.conditions import Atom, atoms
from rulelens.rules.graph import Graph

# A number is moved by these shares of the way to each end of its range.
_SHARES_OF_THE_WAY = (1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)
_MAX_OTHER_FEATURES = 1000  # Of those that the rules do not mention.
_MAX_VALUES = 64  # For one feature, which may have thousands of categories or thresholds.
_MAX_RANDOM_FEATURES = 64  # The most that one random change alters.
_ODDS_OF_RULE_FEATURE = 4.0  # A random change alters a feature of the rules so many times as often as another.


class Moves:
    """Values spread over all that each feature of a row may be changed to.

    A word can leave the row, but only a word of the rules can come into it.

    Parameters
    ----------
    graph : Graph
        The rules. Each side of each of their thresholds is among the values.
    around : Neighbourhood
        The row, and what may change in it.
    are_texts : bool
        Whether the row is a raw text, in which a word can be present or absent but cannot be given a weight.
    rng : Generator
        Chooses where there are too many features or values, and makes the random changes.

    Attributes
    ----------
    values : dict of int to list of float
        The encoded values of each feature that can change.
    """

    def __init__(self, graph: Graph, around: Neighbourhood, are_texts: bool, rng: np.random.Generator) -> None:
        self._around = around
        self._are_texts = are_texts
        self._rng = rng
        tests = tests_by_feature(graph)
        others = np.setdiff1d(np.flatnonzero(~around.is_absent_word), graph.features)
        features = [*graph.features, *np.sort(rng.permutation(others)[:_MAX_OTHER_FEATURES]).tolist()]
        all_values = {feature: self._values_of(feature, tests[feature]) for feature in features}
        self.values = {feature: values for feature, values in all_values.items() if values}
        self._odds = np.where(np.isin(list(self.values), graph.features), _ODDS_OF_RULE_FEATURE, 1.0)

    def singles(self) -> list[Changes]:
        """Return each change of one feature."""
        return [{feature: value} for feature, values in self.values.items() for value in values]

    def random(self, count: int) -> list[Changes]:
        """Return random changes. Their number of features is log-uniform, so that small and large ones are tried."""
        if not self.values:
            return []
        features = list(self.values)
        chances = self._odds / self._odds.sum()
        most = min(len(features), _MAX_RANDOM_FEATURES)
        sizes = np.rint(most ** self._rng.random(count)).astype(int)
        drawn = []
        for size in sizes.tolist():
            changes = {}
            chosen = self._rng.choice(len(features), size, replace=False, p=chances)
            for position, share in zip(chosen.tolist(), self._rng.random(size).tolist(), strict=True):
                values = self.values[features[position]]
                changes[features[position]] = values[int(share * len(values))]
            drawn.append(changes)
        return drawn

    def _values_of(self, feature: int, tests: list[Atom]) -> list[float]:
        around = self._around
        start = around.start[feature]
        values = [allowed.value for allowed in around.allowed_ranges(feature, (), tests)[1:]]
        if self._are_texts and around.schema[feature].kind == "word":
            toggled = [value for value in values if (value == 0) != (start == 0)]
            return toggled[:1]
        for allowed in around.allowed_ranges(feature, ())[1:]:
            values += _spread_over(allowed, around.steps[feature])
        distinct = sorted(set(values) - {start})
        if len(distinct) > _MAX_VALUES:
            return sorted(self._rng.choice(distinct, _MAX_VALUES, replace=False).tolist())
        return distinct


def tests_by_feature(graph: Graph) -> defaultdict[int, list[Atom]]:
    """Return the rules' distinct tests on each feature, also those inside sums and m-of-n tests."""
    tests = defaultdict(list)
    for atom in dict.fromkeys(atom for condition in graph.conditions for atom in atoms(condition)):
        tests[atom.feature].append(atom)
    return tests


def _spread_over(allowed: ValueRange, step: float) -> list[float]:
    """Return values in a range, more of them near the row's own."""
    reaches = (allowed.steps_up, -allowed.steps_down)
    step_counts = [round(reach * share) for reach in reaches for share in _SHARES_OF_THE_WAY]
    return [without_float_noise(allowed.value + count * step) for count in step_counts if count]
