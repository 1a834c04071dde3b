"""Which rules' coverage or agreement on new rows differs beyond chance from the counts that the rules store.

Each share is put to Fisher's exact test, and the p-values of all rules are adjusted together by Holm's method.

The stored counts are from the rows that the rules were fitted on, and so flatter them: a rule agrees less on fresh
rows even if nothing has changed. The tests therefore start from the counts that are least favourable to a finding,
within an allowance that grows with the terms by which the search could shape the rule.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from rulelens._core.matrix import Array, Matrix
from rulelens._core.weights import effective_count
from rulelens.errors import counted
from rulelens.evaluation.rule_table import rule_table
from rulelens.evaluation.significance import holm
from rulelens.exports.wording import percent, value_text
from rulelens.rules.model import RuleModel

# The chance of any false finding among all rules and both measures. It is low because rules are checked many times.
_SIGNIFICANCE_LEVEL = 0.01
# Each term on the way to a rule may have been placed so as to win this many rows, which fresh rows will not repeat.
_FITTED_ROWS_PER_TERM = 0.5
# Among disagreements that are noise, a search wins more: this multiple of the root of their number times the terms.
_FITTED_NOISE = 0.5
_MOST_PRINTED_RULES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Drift:
    """How the rules' coverage and agreement have moved since they were counted. ``print`` gives a summary.

    It is the ``drift`` of what `rulelens.evaluate` returns.

    Examples
    --------
    >>> import rulelens
    >>> def model(rows):
    ...     return np.where(rows["age"] > 40, "old", "young")
    >>> rules = rulelens.extract(model, pd.DataFrame({"age": range(100)}), method="cart")
    >>> drift = rulelens.evaluate(rules, model, pd.DataFrame({"age": range(45)})).drift
    >>> drift.moved[["rule", "coverage_before", "coverage"]].round(2).to_numpy().tolist()
    [['age > 40', 0.59, 0.09], ['age <= 40', 0.41, 0.91]]
    """

    _rules: RuleModel
    _figures: pd.DataFrame
    _row_count: int
    _is_weighted: bool

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each rule that decides any stored or new row, by its number.

        It has the ``rule``, its ``label`` and its new ``rows``. For ``coverage``, and likewise for ``agreement``, it
        has ``coverage_before``, ``coverage``, the adjusted p-value ``coverage_p``, and ``coverage_moved``.
        """
        return self._with_rules(self._figures)

    @cached_property
    def moved(self) -> pd.DataFrame:
        """The rows of `table` whose coverage or agreement moved beyond chance, the clearest first."""
        moved = self._figures[self._figures["coverage_moved"] | self._figures["agreement_moved"]]
        least_p = moved[["coverage_p", "agreement_p"]].min(axis=1).to_numpy()
        return self._with_rules(moved.iloc[np.argsort(least_p, kind="stable")])

    def _with_rules(self, figures: pd.DataFrame) -> pd.DataFrame:
        listed = rule_table(self._rules, figures.index.to_numpy())
        return pd.concat([listed, figures.set_axis(listed.index)], axis=1)

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        support = self._rules.support
        earlier_rows = counted(support.row_count, "row")
        basis = f"between the {earlier_rows} that the rules were counted on and these {self._row_count:,}"
        if self.moved.empty:
            yield f"No rule's coverage or agreement moved beyond chance {basis}."
        else:
            yield f"{len(self.moved):,} of {counted(self._rules.graph.rule_count, 'rule')} moved beyond chance {basis}."
        if self._is_weighted != (support.weighting is not None):
            weighted = "new" if self._is_weighted else "earlier"
            yield f"Only the {weighted} rows have weights, which may itself move the figures."
        for number, rule in self.moved.head(_MOST_PRINTED_RULES).iterrows():
            yield f"  Rule {number} ({value_text(rule['label'])}): {rule['rule']}"
            yield from (_movement(rule, measure) for measure in ("coverage", "agreement") if rule[f"{measure}_moved"])
        if len(self.moved) > _MOST_PRINTED_RULES:
            yield f"  ... and {len(self.moved) - _MOST_PRINTED_RULES:,} more"


def _movement(rule: Any, measure: str) -> str:
    before = rule[f"{measure}_before"]
    verb = "rose" if rule[measure] > before else "fell"
    return f"    {measure} {verb} from {percent(before)} to {percent(rule[measure])}"


class _Shares(NamedTuple):
    """For each rule, a share of some rows, and how many rows of equal weight would measure it as precisely."""

    share: Array
    rows: Array

    @property
    def hits(self) -> Array:
        """The share as a number of those rows."""
        return np.nan_to_num(self.share) * self.rows


def measure_drift(rules: RuleModel, rows: Matrix, network_classes: Array, weights: Array | None) -> Drift | None:
    """Test each rule's coverage and agreement on encoded rows against its stored counts; None if it has none."""
    support = rules.support
    if not support.is_known:
        return None
    reached = rules.evaluator.positions(rows)
    positions = np.union1d(support.positions, reached)
    rule_of_row = np.searchsorted(positions, reached)
    labels = np.array([rules.graph.rule(position).leaf.label for position in positions.tolist()])
    row_counts = np.bincount(rule_of_row, minlength=len(positions))
    terms = np.bincount(rule_of_row, rules.terms_read(rows), len(positions)) / np.maximum(row_counts, 1)

    is_wrong = labels[rule_of_row] != network_classes
    coverage, errors, usual_rows = _new_shares(rule_of_row, is_wrong, weights, len(positions))
    stored_coverage, stored_agreement = support.shares(positions, labels)
    coverage_before = _Shares(stored_coverage, np.full(len(positions), float(support.effective_count)))
    errors_before = _Shares(1 - stored_agreement, coverage_before.hits)
    if support.weighting is not None:
        # How the weights vary between rules is not stored, so it is taken to be as in the new rows.
        coverage_before = _less_precise(coverage_before, coverage.rows, usual_rows)
        errors_before = _less_precise(errors_before, errors.rows, coverage.share * usual_rows)

    fitted_rows = _FITTED_ROWS_PER_TERM * terms
    hidden_errors = fitted_rows + _FITTED_NOISE * np.sqrt(terms * errors_before.hits)
    unadjusted = [
        _p_values(coverage_before, coverage, more=fitted_rows, fewer=fitted_rows),
        _p_values(errors_before, errors, more=hidden_errors, fewer=0.0),
    ]
    coverage_p, agreement_p = np.split(holm(np.concatenate(unadjusted)), 2)
    figures = {
        "rows": row_counts,
        "coverage_before": stored_coverage,
        "coverage": coverage.share,
        "coverage_p": coverage_p,
        "coverage_moved": coverage_p < _SIGNIFICANCE_LEVEL,
        "agreement_before": stored_agreement,
        "agreement": 1 - errors.share,
        "agreement_p": agreement_p,
        "agreement_moved": agreement_p < _SIGNIFICANCE_LEVEL,
    }
    return Drift(rules, pd.DataFrame(figures, index=positions), len(reached), weights is not None)


def _new_shares(
    rule_of_row: Array, is_wrong: Array, weights: Array | None, rule_count: int
) -> tuple[_Shares, _Shares, float]:
    """Return each rule's coverage and share of disagreements, and the effective number of all rows."""
    relative = np.ones(len(rule_of_row)) if weights is None else weights / weights.max()
    # Each of these has the sums of the weights, and below them those of their squares.
    powers = np.stack([relative, relative**2])
    right = np.stack([np.bincount(rule_of_row, power * ~is_wrong, rule_count) for power in powers])
    wrong = np.stack([np.bincount(rule_of_row, power * is_wrong, rule_count) for power in powers])
    covered = right + wrong
    total = covered.sum(axis=1, keepdims=True)
    return _weighted_shares(covered, total - covered), _weighted_shares(wrong, right), effective_count(relative)


def _weighted_shares(hits: Array, misses: Array) -> _Shares:
    """Return shares from the sums of weights and of their squares.

    The effective rows are Kish's, or fewer if the variance of the share says so, as it does where few hits weigh much.
    """
    total, squares = hits + misses
    with np.errstate(divide="ignore", invalid="ignore"):
        share = hits[0] / total
        variance = (hits[1] * (1 - share) ** 2 + misses[1] * share**2) / total**2
        rows = np.fmin(total**2 / squares, share * (1 - share) / variance)
    return _Shares(share, np.nan_to_num(rows))


def _less_precise(shares: _Shares, actual_rows: Array, usual_rows: Array | float) -> _Shares:
    """Lower the effective rows of stored shares where those of new rows are fewer than usual."""
    with np.errstate(invalid="ignore"):
        return shares._replace(rows=shares.rows * np.fmin(actual_rows / usual_rows, 1))


def _p_values(before: _Shares, now: _Shares, more: Array, fewer: Array | float) -> Array:
    """Return two-sided p-values, given that the earlier hits should have been up to so many ``more`` or ``fewer``."""
    rows_before = np.rint(before.rows)
    rows_now = np.rint(now.rows)
    hits_now = np.rint(now.hits)
    all_rows = rows_before + rows_now
    most_hits = np.minimum(np.rint(before.hits + more), rows_before)
    fewest_hits = np.maximum(np.rint(before.hits - fewer), 0)
    has_risen = stats.hypergeom.sf(hits_now - 1, all_rows, most_hits + hits_now, rows_now)
    # Fewer hits are more misses.
    misses_now = rows_now - hits_now
    has_fallen = stats.hypergeom.sf(misses_now - 1, all_rows, rows_before - fewest_hits + misses_now, rows_now)
    # A rule without any rows has no p-value, which counts as 1.
    return np.fmin(2 * np.minimum(has_risen, has_fallen), 1)
