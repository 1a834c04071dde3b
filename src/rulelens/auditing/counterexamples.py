"""Rows near the data on which a rule and the network disagree, found by local search inside each rule.

Each search starts at a real row on which rule and network agree. It borrows values from *donors*, real rows of other
classes, until the network clearly changes its answer, and then it moves back towards its start as far as it can. It
never leaves the rule, and never goes further from its start than real rows lie from their nearest neighbours.
All searches advance together, so that the network is asked once a round.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import manhattan_distances

from rulelens._core.matrix import Array, Matrix, stack
from rulelens.auditing.row_space import RowSpace
from rulelens.explanations.counterfactual import AskNetwork
from rulelens.rules.model import RuleModel

_STARTS_PER_RULE = 2  # For each of the two ways of choosing them.
_ROUNDS = 16
_PROPOSALS_PER_ROUND = 12
_SAMPLE_ROWS = 2000  # Donors and neighbours come from a sample of this size.
_DONORS_PER_KIND = 6
_NEIGHBOURS = 10  # A search's radius is the distance to the furthest of so many nearest rows.
_RETURN_PROBABILITY = 0.7  # Of a move back towards the start, once a search has a counterexample.
_DISTANCE_TOLERANCE = 1e-9

# Margins are in log odds.
_TIE_MARGIN = 0.01  # A network that is undecided does not disagree.
_CLEAR_MARGIN = 1.1  # Past odds of 3 to 1, being near the start matters more than a wider margin.
_MIN_PROBABILITY = 1e-300  # Keeps logarithms finite.
_BELOW_ANY_LOG = -1e3  # Less than the logarithm of that probability.

# A search lowers its score, which is the margin of the rule's class for as long as the network agrees.
_COUNTEREXAMPLE_SCORE = -1e6  # The base of a counterexample's score, far below any margin.


class EditedRows(NamedTuple):
    """Edits of real rows, with the network's answers on them.

    Attributes
    ----------
    origins : ndarray of int
        The position of the row that each is an edit of.
    edits : Matrix
        The edited rows, encoded.
    probabilities : ndarray of shape (edits, classes)
        The network's answers.
    """

    origins: Array
    edits: Matrix
    probabilities: Array


def find_counterexamples(
    rules: RuleModel, ask: AskNetwork, matrix: Matrix, probabilities: Array, max_rules: int, rng: np.random.Generator
) -> EditedRows:
    """Return at most one counterexample for each rule, in the order of the rules.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    ask : callable
        Gives the network's answers on edits of the rows.
    matrix : Matrix
        The encoded rows.
    probabilities : ndarray of shape (rows, classes)
        The network's answers on them.
    max_rules : int
        Only so many rules are searched, those with the most rows.
    rng : Generator
        The source of randomness.
    """
    return _LocalSearch(rules, ask, matrix, probabilities, rng).run(max_rules)


class _LocalSearch:
    """The real rows, and the steps of the search among them."""

    def __init__(
        self, rules: RuleModel, ask: AskNetwork, matrix: Matrix, probabilities: Array, rng: np.random.Generator
    ) -> None:
        self._rules = rules
        self._ask = ask
        self._matrix = matrix
        self._probabilities = probabilities
        self._rng = rng

        self._positions = rules.evaluator.positions(matrix)
        self._rule_of_row, _ = pd.factorize(self._positions)
        self._rule_labels = rules.decide(matrix)
        self._network_labels = probabilities.argmax(axis=1)
        self._agrees = self._network_labels == self._rule_labels
        self._margins = _margins(probabilities, self._rule_labels)

        self._sample = rng.permutation(matrix.shape[0])[:_SAMPLE_ROWS]
        self._space = RowSpace(rules.schema, matrix[self._sample])
        self._sample_points = self._space.coordinates(matrix[self._sample])

    def run(self, max_rules: int) -> EditedRows:
        starts = self._choose_starts(max_rules)
        current = EditedRows(starts, self._matrix[starts], self._probabilities[starts])
        if len(starts) == 0:
            return current
        scores = self._margins[starts]
        to_sample = manhattan_distances(self._space.coordinates(current.edits), self._sample_points)
        donors = self._choose_donors(starts, to_sample)

        # These have an entry for each proposal of a round, with those of one search side by side.
        searches = np.repeat(np.arange(len(starts)), _PROPOSALS_PER_ROUND)
        origins = starts[searches]
        origin_points = self._space.coordinates(self._matrix[origins])
        radii = _radii(to_sample)[searches]
        for _ in range(_ROUNDS):
            targets = self._choose_targets(origins, donors[searches], scores[searches])
            moved = self._space.move_towards(current.edits[searches], self._matrix[targets], self._rng)
            proposals = EditedRows(origins, *self._ask(origins, moved))
            proposal_scores = self._score(proposals, origin_points, radii)
            current, scores = _accept_improvements(current, scores, proposals, proposal_scores)
        return self._best_of_each_rule(current, scores)

    def _choose_starts(self, max_rules: int) -> Array:
        """Return each searched rule's agreeing rows that have the lowest margins or lie nearest to a disagreement."""
        busiest_rules = np.argsort(-np.bincount(self._rule_of_row), kind="stable")[:max_rules]
        is_eligible = self._agrees & np.isin(self._rule_of_row, busiest_rules)
        by_margin = self._lowest_in_each_rule(self._margins, is_eligible)
        # A model that gives only labels has no margins, but its disagreeing rows still show where to look.
        by_distance = self._lowest_in_each_rule(self._distances_to_disagreement(), is_eligible)
        return np.union1d(by_margin, by_distance)

    def _lowest_in_each_rule(self, keys: Array, is_eligible: Array) -> Array:
        rows = np.flatnonzero(is_eligible & (keys < np.inf))
        rows = rows[np.argsort(keys[rows], kind="stable")]
        return pd.Series(rows).groupby(self._rule_of_row[rows]).head(_STARTS_PER_RULE).to_numpy()

    def _distances_to_disagreement(self) -> Array:
        """Return each sampled row's distance to the nearest disagreeing one of its rule; infinity where it has none."""
        distances = np.full(len(self._agrees), np.inf)
        rule_of_point = self._rule_of_row[self._sample]
        disagrees = ~self._agrees[self._sample]
        for rule in np.unique(rule_of_point[disagrees]):
            own = np.flatnonzero(rule_of_point == rule)
            disagreeing = own[disagrees[own]]
            pairwise = manhattan_distances(self._sample_points[own], self._sample_points[disagreeing])
            distances[self._sample[own]] = pairwise.min(axis=1)
        return distances

    def _choose_donors(self, starts: Array, to_sample: Array) -> Array:
        """Return for each search three kinds of rows to borrow from, all of other classes as far as there are any."""
        has_same_class = self._network_labels[self._sample] == self._rule_labels[starts, None]
        is_outside_rule = self._rule_of_row[self._sample] != self._rule_of_row[starts, None]
        # `np.lexsort` sorts by its last key first, and puts false before true.
        nearest_in_rule = np.lexsort((to_sample, is_outside_rule, has_same_class))[:, :_DONORS_PER_KIND]
        nearest = np.lexsort((to_sample, has_same_class))[:, :_DONORS_PER_KIND]
        at_random = np.lexsort((self._rng.random(to_sample.shape), has_same_class))[:, :_DONORS_PER_KIND]
        return self._sample[np.hstack([nearest_in_rule, nearest, at_random])]

    def _choose_targets(self, origins: Array, donors: Array, scores: Array) -> Array:
        """Return the real row that each proposal moves towards: one of its donors, or its start."""
        count = len(origins)
        chosen_donors = donors[np.arange(count), self._rng.integers(donors.shape[1], size=count)]
        goes_back = _is_counterexample(scores) & (self._rng.random(count) < _RETURN_PROBABILITY)
        return np.where(goes_back, origins, chosen_donors)

    def _score(self, proposals: EditedRows, origin_points: Matrix, radii: Array) -> Array:
        """Return each proposal's score, which is infinite if it has left its rule or its radius."""
        distances = abs(self._space.coordinates(proposals.edits) - origin_points).sum(axis=1)
        margins = _margins(proposals.probabilities, self._rule_labels[proposals.origins])
        as_counterexample = _COUNTEREXAMPLE_SCORE + np.maximum(margins, -_CLEAR_MARGIN) + distances / radii
        scores = np.where(margins < -_TIE_MARGIN, as_counterexample, margins)

        has_left_rule = self._rules.evaluator.positions(proposals.edits) != self._positions[proposals.origins]
        scores[has_left_rule | (distances > radii)] = np.inf
        return scores

    def _best_of_each_rule(self, current: EditedRows, scores: Array) -> EditedRows:
        found = np.flatnonzero(_is_counterexample(scores))
        best_first = found[np.argsort(scores[found], kind="stable")]
        _, first_of_each_rule = np.unique(self._positions[current.origins[best_first]], return_index=True)
        kept = best_first[first_of_each_rule]
        return EditedRows(current.origins[kept], current.edits[kept], current.probabilities[kept])


def _margins(probabilities: Array, labels: Array) -> Array:
    """Return by how much, in log odds, each row's label leads the likeliest other class."""
    logs = np.log(np.maximum(probabilities, _MIN_PROBABILITY))
    rows = np.arange(len(labels))
    own = logs[rows, labels]
    logs[rows, labels] = _BELOW_ANY_LOG
    return own - logs.max(axis=1)


def _radii(to_sample: Array) -> Array:
    """Return how far each search may go, given the distances from its start to the sampled rows."""
    # The start and its copies are no neighbours.
    to_others = np.where(to_sample > _DISTANCE_TOLERANCE, to_sample, to_sample.max())
    to_neighbours = np.sort(to_others, axis=1)[:, :_NEIGHBOURS]
    radii = to_neighbours[:, -1]
    return np.maximum(radii, np.median(radii)) + _DISTANCE_TOLERANCE


def _is_counterexample(scores: Array) -> Array:
    return scores < _COUNTEREXAMPLE_SCORE / 2


def _accept_improvements(
    current: EditedRows, scores: Array, proposals: EditedRows, proposal_scores: Array
) -> tuple[EditedRows, Array]:
    """Move each search to its best proposal, if that scores lower than where it is."""
    searches = np.arange(len(scores))
    best_proposals = searches * _PROPOSALS_PER_ROUND + proposal_scores.reshape(len(scores), -1).argmin(axis=1)
    improves = proposal_scores[best_proposals] < scores
    # Positions among the current rows followed by the proposals.
    kept = np.where(improves, len(scores) + best_proposals, searches)
    edits = stack([current.edits, proposals.edits])[kept]
    probabilities = np.concatenate([current.probabilities, proposals.probabilities])[kept]
    return EditedRows(current.origins, edits, probabilities), np.concatenate([scores, proposal_scores])[kept]
