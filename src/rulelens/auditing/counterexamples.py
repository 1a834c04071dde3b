"""Rows near the data on which a rule and the network disagree, found by local search inside each rule.

Each search starts at a real row on which rule and network agree. It borrows values from *donors*, real rows of other
classes or with a large gap, until the two clearly disagree, and then it moves back towards its start as far as it can.
It never leaves the rule, and never goes further from its start than real rows lie from their nearest neighbours. A
text is changed by a few words at most.
All searches advance together, so that the network is asked once a round.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import manhattan_distances

from rulelens._core.matrix import Array, Matrix, stack
from rulelens.auditing.audited_rows import AuditedRows
from rulelens.auditing.disagreement import Disagreement
from rulelens.auditing.row_space import RowSpace
from rulelens.networks.edited_rows import text_columns
from rulelens.rules.model import RuleModel

_STARTS_PER_RULE = 2  # For each of the two ways of choosing them.
_ROUNDS = 16
_PROPOSALS_PER_ROUND = 12
# If queries are short, a search makes fewer proposals, down to so many. After that, fewer searches are made.
_LEAST_PROPOSALS = 2
_SAMPLE_ROWS = 2000  # Donors and neighbours come from a sample of this size.
_DONORS_PER_KIND = 6
_NEIGHBOURS = 10  # A search's radius is the distance to the furthest of so many nearest rows.
_RADIUS_OF_ONE_WORD = 1.0  # A text cannot change by less than a word.
_MAX_EDITED_WORDS = 4  # Real texts lie so far apart that an edit within their radius could be nonsense.
_RETURN_PROBABILITY = 0.7  # Of a move back towards the start, once a search has a counterexample.
_DISTANCE_TOLERANCE = 1e-9

# Margins are logarithms: of the odds of a class, or of the ratio of two gaps.
_TIE_MARGIN = 0.01  # A network that is undecided does not disagree.
_CLEAR_MARGIN = 1.1  # Past a ratio of 3 to 1, being near the start matters more than a wider margin.

# A search lowers its score, which is the margin for as long as the network agrees.
_COUNTEREXAMPLE_SCORE = -1e6  # The base of a counterexample's score, far below any margin.


class EditedRows(NamedTuple):
    """Edits of real rows, with the network's answers on them.

    Attributes
    ----------
    origins : ndarray of int
        The position of the row that each is an edit of.
    edits : Matrix
        The edits that were asked for, encoded.
    realised : Matrix
        The same edits as the model got them. An edit of a text may change more words than were asked for.
    answers : ndarray of shape (edits, classes)
        The network's answers.
    """

    origins: Array
    edits: Matrix
    realised: Matrix
    answers: Array


def find_counterexamples(
    rules: RuleModel, rows: AuditedRows, disagreement: Disagreement, max_rules: int, rng: np.random.Generator
) -> tuple[EditedRows, int]:
    """Search for counterexamples, within the queries that the model has left.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    rows : AuditedRows
        The real rows, and the model.
    disagreement : Disagreement
        What is sought.
    max_rules : int
        Only so many rules are searched, those with the most weight of rows.
    rng : Generator
        The source of randomness.

    Returns
    -------
    counterexamples : EditedRows
        At most one for each rule, in the order of the rules.
    searched_rules : int
        How many rules were searched.
    """
    return _LocalSearch(rules, rows, disagreement, rng).run(max_rules)


class _LocalSearch:
    """The real rows, and the steps of the search among them."""

    def __init__(
        self, rules: RuleModel, rows: AuditedRows, disagreement: Disagreement, rng: np.random.Generator
    ) -> None:
        matrix = rows.matrix
        self._rules = rules
        self._rows = rows
        self._matrix = matrix
        self._rng = rng
        self._are_texts = bool(text_columns(rows.user_rows))

        self._positions = rules.evaluator.positions(matrix)
        self._rule_of_row, _ = pd.factorize(self._positions)
        self._disagreement = disagreement
        self._margins = disagreement.margins(rows.rule_answers, rows.answers)

        self._sample = rng.permutation(matrix.shape[0])[:_SAMPLE_ROWS]
        self._space = RowSpace(rules.schema, matrix[self._sample])
        self._sample_points = self._space.coordinates(matrix[self._sample])

    def run(self, max_rules: int) -> tuple[EditedRows, int]:
        queries = self._rows.oracle.queries_left
        rounds = int(min(_ROUNDS, queries / _LEAST_PROPOSALS))
        affordable = queries / (rounds * _LEAST_PROPOSALS) if rounds else 0
        weight_of_rule = np.bincount(self._rule_of_row, self._rows.weights)
        busiest_rules = np.argsort(-weight_of_rule, kind="stable")[: int(min(max_rules, affordable))]
        starts = self._choose_starts(busiest_rules, affordable)
        current = EditedRows(starts, self._matrix[starts], self._matrix[starts], self._rows.answers[starts])
        if len(starts):
            proposal_count = int(min(_PROPOSALS_PER_ROUND, queries / (rounds * len(starts))))
            current = self._search(current, rounds, proposal_count)
        return current, len(busiest_rules)

    def _search(self, current: EditedRows, rounds: int, proposal_count: int) -> EditedRows:
        starts = current.origins
        scores = self._margins[starts]
        to_sample = manhattan_distances(self._space.coordinates(current.edits), self._sample_points)
        donors = self._choose_donors(starts, to_sample)

        # These have an entry for each proposal of a round, with those of one search side by side.
        searches = np.repeat(np.arange(len(starts)), proposal_count)
        origins = starts[searches]
        origin_points = self._space.coordinates(self._matrix[origins])
        least_radius = _RADIUS_OF_ONE_WORD if self._are_texts else 0.0
        radii = np.maximum(_radii(to_sample), least_radius)[searches]
        for _ in range(rounds):
            targets = self._choose_targets(origins, donors[searches], scores[searches])
            moved = self._space.move_towards(current.edits[searches], self._matrix[targets], self._rng)
            if self._are_texts:
                moved = self._without_long_edits(moved, current.edits[searches], origins)
            proposals = EditedRows(origins, moved, *self._rows.ask(origins, moved))
            proposal_scores = self._score(proposals, origin_points, radii)
            current, scores = _accept_improvements(current, scores, proposals, proposal_scores)
        return self._best_of_each_rule(current, scores)

    def _choose_starts(self, searched_rules: Array, most: float) -> Array:
        """Return each searched rule's agreeing rows that have the lowest margins or lie nearest to a disagreement."""
        is_eligible = self._disagreement.agrees & np.isin(self._rule_of_row, searched_rules)
        by_margin = self._lowest_in_each_rule(self._margins, is_eligible)
        # A model that gives only labels has no margins, but its disagreeing rows still show where to look.
        by_distance = self._lowest_in_each_rule(self._distances_to_disagreement(), is_eligible)
        starts = pd.unique(np.concatenate([by_margin, by_distance]))
        # If they are too many, each rule keeps its first start before any keeps a second.
        turns = pd.Series(starts).groupby(self._rule_of_row[starts]).cumcount().to_numpy()
        return np.sort(starts[np.argsort(turns, kind="stable")[: int(min(most, len(starts)))]])

    def _lowest_in_each_rule(self, keys: Array, is_eligible: Array) -> Array:
        rows = np.flatnonzero(is_eligible & (keys < np.inf))
        rows = rows[np.argsort(keys[rows], kind="stable")]
        return pd.Series(rows).groupby(self._rule_of_row[rows]).head(_STARTS_PER_RULE).to_numpy()

    def _distances_to_disagreement(self) -> Array:
        """Return each sampled row's distance to the nearest disagreeing one of its rule; infinity where it has none."""
        distances = np.full(len(self._rows), np.inf)
        rule_of_point = self._rule_of_row[self._sample]
        disagrees = self._disagreement.disagrees[self._sample]
        for rule in np.unique(rule_of_point[disagrees]):
            own = np.flatnonzero(rule_of_point == rule)
            disagreeing = own[disagrees[own]]
            pairwise = manhattan_distances(self._sample_points[own], self._sample_points[disagreeing])
            distances[self._sample[own]] = pairwise.min(axis=1)
        return distances

    def _choose_donors(self, starts: Array, to_sample: Array) -> Array:
        """Return for each search three kinds of rows to borrow from, all of them donors as far as there are any."""
        is_no_donor = ~self._disagreement.are_donors(starts, self._sample)
        is_outside_rule = self._rule_of_row[self._sample] != self._rule_of_row[starts, None]
        # `np.lexsort` sorts by its last key first, and puts false before true.
        nearest_in_rule = np.lexsort((to_sample, is_outside_rule, is_no_donor))[:, :_DONORS_PER_KIND]
        nearest = np.lexsort((to_sample, is_no_donor))[:, :_DONORS_PER_KIND]
        at_random = np.lexsort((self._rng.random(to_sample.shape), is_no_donor))[:, :_DONORS_PER_KIND]
        return self._sample[np.hstack([nearest_in_rule, nearest, at_random])]

    def _choose_targets(self, origins: Array, donors: Array, scores: Array) -> Array:
        """Return the real row that each proposal moves towards: one of its donors, or its start."""
        count = len(origins)
        chosen_donors = donors[np.arange(count), self._rng.integers(donors.shape[1], size=count)]
        goes_back = _is_counterexample(scores) & (self._rng.random(count) < _RETURN_PROBABILITY)
        return np.where(goes_back, origins, chosen_donors)

    def _without_long_edits(self, moved: Matrix, unmoved: Matrix, origins: Array) -> Matrix:
        """Take back each move after which a text differs from its start in too many words."""
        words = slice(self._rules.schema.tabular_count, None)
        toggled = (moved[:, words] != 0) != (self._matrix[origins][:, words] != 0)
        is_too_long = toggled.sum(axis=1) > _MAX_EDITED_WORDS
        # Positions among the moved rows followed by the unmoved ones.
        kept = np.arange(len(origins)) + np.where(is_too_long, len(origins), 0)
        return stack([moved, unmoved])[kept]

    def _score(self, proposals: EditedRows, origin_points: Matrix, radii: Array) -> Array:
        """Return each proposal's score, which is infinite if it has left its rule or its radius."""
        distances = abs(self._space.coordinates(proposals.realised) - origin_points).sum(axis=1)
        leads = self._disagreement.margins(self._rules.decisions(proposals.realised), proposals.answers)
        as_counterexample = _COUNTEREXAMPLE_SCORE + np.maximum(leads, -_CLEAR_MARGIN) + distances / radii
        scores = np.where(leads < -_TIE_MARGIN, as_counterexample, leads)

        has_left_rule = self._rules.evaluator.positions(proposals.realised) != self._positions[proposals.origins]
        scores[has_left_rule | (distances > radii)] = np.inf
        return scores

    def _best_of_each_rule(self, current: EditedRows, scores: Array) -> EditedRows:
        found = np.flatnonzero(_is_counterexample(scores))
        best_first = found[np.argsort(scores[found], kind="stable")]
        _, first_of_each_rule = np.unique(self._positions[current.origins[best_first]], return_index=True)
        kept = best_first[first_of_each_rule]
        return EditedRows(current.origins[kept], current.edits[kept], current.realised[kept], current.answers[kept])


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
    scores_by_search = proposal_scores.reshape(len(scores), -1)
    best_proposals = searches * scores_by_search.shape[1] + scores_by_search.argmin(axis=1)
    improves = proposal_scores[best_proposals] < scores
    # Positions among the current rows followed by the proposals.
    kept = np.where(improves, len(scores) + best_proposals, searches)
    edits = stack([current.edits, proposals.edits])[kept]
    realised = stack([current.realised, proposals.realised])[kept]
    answers = np.concatenate([current.answers, proposals.answers])[kept]
    return EditedRows(current.origins, edits, realised, answers), np.concatenate([scores, proposal_scores])[kept]
