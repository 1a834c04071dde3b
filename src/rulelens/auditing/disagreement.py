"""What it means that rules and network disagree: they give other classes, or numbers that lie unusually far apart."""

from abc import ABC, abstractmethod

import numpy as np

from rulelens._core.gaps import Gaps
from rulelens._core.matrix import Array
from rulelens.auditing.audited_rows import AuditedRows
from rulelens.explanations.edits import margins
from rulelens.rules.model import RuleModel

# As a share of the range of the answers. However exact the rules are on the real rows, a smaller gap is no finding.
_LEAST_FAR_GAP = 0.01


class Disagreement(ABC):
    """The rules against the network on the audited rows, as the search for counterexamples needs it.

    Attributes
    ----------
    agrees, disagrees : ndarray of bool
        Mark the rows on which the two are close, and those on which they are not. A row may be neither.
    far_gap : float or None
        The gap beyond which two numbers disagree.
    """

    agrees: Array
    disagrees: Array
    far_gap: float | None = None

    @abstractmethod
    def margins(self, rule_answers: Array, network_answers: Array) -> Array:
        """Return how safely the network agrees with the rules on some rows, as a logarithm. Below 0 it does not."""

    @abstractmethod
    def are_donors(self, starts: Array, others: Array) -> Array:
        """Say for each row at ``starts`` (down) whether the values of each other row (across) may break agreement."""


class OtherClass(Disagreement):
    """The network gives another class than the rules."""

    def __init__(self, rows: AuditedRows) -> None:
        self._rows = rows
        self.agrees = rows.decisions == rows.rule_answers
        self.disagrees = ~self.agrees

    def margins(self, rule_answers: Array, network_answers: Array) -> Array:
        """Return by how much, in log odds, the rules' class leads the likeliest other class."""
        return margins(network_answers, np.arange(network_answers.shape[1]) == rule_answers[:, None])

    def are_donors(self, starts: Array, others: Array) -> Array:
        """Mark the rows of other classes."""
        return self._rows.decisions[others] != self._rows.rule_answers[starts, None]


class FarNumber(Disagreement):
    """The gap is larger than on 95% of the rows. Rows agree if theirs is at most the mean."""

    far_gap: float

    def __init__(self, rules: RuleModel, rows: AuditedRows) -> None:
        assert rules.graph.bounds is not None
        low, high = rules.graph.bounds
        overall = Gaps.between(rows.rule_answers, rows.decisions, rows.weights)
        gaps = np.abs(rows.gaps)
        self.far_gap = max(overall.p95, _LEAST_FAR_GAP * ((high - low) or 1.0))
        self.disagrees = gaps > self.far_gap
        self.agrees = (gaps <= overall.mean) & ~self.disagrees

    def margins(self, rule_answers: Array, network_answers: Array) -> Array:
        """Return the logarithm of how many times the gap fits into `far_gap`."""
        shares = np.abs(rule_answers - network_answers[:, 0]) / self.far_gap
        return -np.log(np.maximum(shares, np.finfo(float).eps))

    def are_donors(self, starts: Array, others: Array) -> Array:
        """Mark the rows on which the gap is already that large."""
        return np.tile(self.disagrees[others], (len(starts), 1))
