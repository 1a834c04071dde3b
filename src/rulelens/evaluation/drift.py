"""Which rules' coverage, agreement or gap on new rows differs beyond chance from the counts that the rules store.

Each share is put to Fisher's exact test, and the p-values of all rules are adjusted together by Holm's method. Rules
that give a number have a mean gap in place of their agreement. Gaps are taken to follow a gamma distribution, so that
the ratio of two means is put to an F test.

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

from rulelens._core.matrix import Array, Matrix
from rulelens._core.weights import effective_count
from rulelens.errors import counted
from rulelens.evaluation.multiple_tests import holm
from rulelens.evaluation.rule_table import rule_table
from rulelens.exports.wording import measured_text, percent, value_text
from rulelens.rules.model import RuleModel

# The chance of any false finding among all rules and both measures. It is low because rules are checked many times.
_SIGNIFICANCE_LEVEL = 0.01
# Each term on the way to a rule may have been placed so as to win this many rows, which fresh rows will not repeat.
_FITTED_ROWS_PER_TERM = 0.5
# Among disagreements that are noise, a search wins more: this multiple of the root of their number times the terms.
_FITTED_NOISE = 0.5
_MOST_PRINTED_RULES = 20
# The squared gaps average at least this multiple of the squared mean gap, as those of an exponential distribution do.
_LEAST_GAP_SPREAD = 2


@dataclass(frozen=True, eq=False, repr=False)
class Drift:
    """How the rules' coverage and agreement, or gap, have moved since they were counted. ``print`` gives a summary.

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
    _measure: str

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each rule that decides any stored or new row, by its number.

        It has the ``rule``, its ``label`` and its new ``rows``. For ``coverage``, and likewise for ``agreement``, it
        has ``coverage_before``, ``coverage``, the adjusted p-value ``coverage_p``, and ``coverage_moved``. Rules that
        give a number have a ``formula`` in place of the label, and a ``mean_gap`` in place of the agreement.
        """
        return self._with_rules(self._figures)

    @cached_property
    def moved(self) -> pd.DataFrame:
        """The rows of `table` of which a figure moved beyond chance, the clearest first."""
        moved = self._figures[self._figures["coverage_moved"] | self._figures[f"{self._measure}_moved"]]
        least_p = moved[["coverage_p", f"{self._measure}_p"]].min(axis=1).to_numpy()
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
        is_one_number = self._rules.gives_number and self._rules.graph.rule_count == 1
        if is_one_number:
            verb = "did not move" if self.moved.empty else "moved"
            yield f"The mean gap {verb} beyond chance {basis}."
        elif self.moved.empty:
            yield f"No rule's coverage or {self._measure.replace('_', ' ')} moved beyond chance {basis}."
        else:
            yield f"{len(self.moved):,} of {counted(self._rules.graph.rule_count, 'rule')} moved beyond chance {basis}."
        if self._is_weighted != (support.weighting is not None):
            weighted = "new" if self._is_weighted else "earlier"
            yield f"Only the {weighted} rows have weights, which may itself move the figures."
        for number, rule in self.moved.head(_MOST_PRINTED_RULES).iterrows():
            label = "" if self._rules.gives_number else f" ({value_text(rule['label'])})"
            if not is_one_number:
                yield f"  Rule {number}{label}: {rule['rule']}"
            yield from (_movement(rule, measure) for measure in ("coverage", self._measure) if rule[f"{measure}_moved"])
        if len(self.moved) > _MOST_PRINTED_RULES:
            yield f"  ... and {len(self.moved) - _MOST_PRINTED_RULES:,} more"


def _movement(rule: Any, measure: str) -> str:
    before = rule[f"{measure}_before"]
    verb = "rose" if rule[measure] > before else "fell"
    write = measured_text if measure == "mean_gap" else percent
    return f"    {measure.replace('_', ' ')} {verb} from {write(before)} to {write(rule[measure])}"


class _Shares(NamedTuple):
    """For each rule, a share of some rows, and how many rows of equal weight would measure it as precisely."""

    share: Array
    rows: Array

    @property
    def hits(self) -> Array:
        """The share as a number of those rows."""
        return np.nan_to_num(self.share) * self.rows


class _Movement(NamedTuple):
    """For each rule, a stored figure, the same on the new rows, and the unadjusted p-value of their difference."""

    before: Array
    now: Array
    p_values: Array


def measure_drift(rules: RuleModel, rows: Matrix, decisions: Array, weights: Array | None) -> Drift | None:
    """Test each rule's figures on encoded rows against its stored ones; None if it has none.

    ``decisions`` are the network's class index or number for each row.
    """
    if not rules.support.is_known:
        return None
    new_rows = _NewRows(rules, rows, weights)
    if rules.gives_number:
        measure = "mean_gap"
        fidelity = new_rows.mean_gap(rules.numbers(rows), decisions)
    else:
        measure = "agreement"
        fidelity = new_rows.agreement(decisions)

    movements = {"coverage": new_rows.coverage(), measure: fidelity}
    adjusted = np.split(holm(np.concatenate([movement.p_values for movement in movements.values()])), 2)
    figures: dict[str, Array] = {"rows": new_rows.row_counts}
    for (name, movement), p_values in zip(movements.items(), adjusted, strict=True):
        figures[f"{name}_before"] = movement.before
        figures[name] = movement.now
        figures[f"{name}_p"] = p_values
        figures[f"{name}_moved"] = p_values < _SIGNIFICANCE_LEVEL
    table = pd.DataFrame(figures, index=new_rows.positions)
    return Drift(rules, table, len(decisions), weights is not None, measure)


class _NewRows:
    """New rows, grouped by the rules that decide any new or stored row.

    Attributes
    ----------
    positions, row_counts : ndarray
        The position of each of those rules, and the number of its new rows.
    """

    def __init__(self, rules: RuleModel, rows: Matrix, weights: Array | None) -> None:
        self._rules = rules
        self._support = rules.support
        reached = rules.evaluator.positions(rows)
        self.positions = np.union1d(self._support.positions, reached)
        self._rule_of_row = np.searchsorted(self.positions, reached)
        self.row_counts = np.bincount(self._rule_of_row, minlength=len(self.positions))
        self._terms = self._sums(rules.terms_read(rows)) / np.maximum(self.row_counts, 1)
        self._fitted_rows = _FITTED_ROWS_PER_TERM * self._terms
        self._weights = np.ones(len(reached)) if weights is None else weights / weights.max()

        self._covered = self._weight_sums(np.ones(len(reached), bool))
        self._coverage = _weighted_shares(self._covered, self._covered.sum(axis=1, keepdims=True) - self._covered)
        stored_coverage = self._support.share_of_rows(self._support.of(self.positions).sum(axis=1))
        stored_rows = np.full(len(self.positions), float(self._support.effective_count))
        self._coverage_before = _Shares(stored_coverage, stored_rows)

    def coverage(self) -> _Movement:
        """Compare the share of the rows that each rule decides."""
        before = self._as_weighted(self._coverage_before, self._coverage.rows, share_of_rows=1.0)
        p_values = _p_values(before, self._coverage, more=self._fitted_rows, fewer=self._fitted_rows)
        return _Movement(before.share, self._coverage.share, p_values)

    def agreement(self, network_classes: Array) -> _Movement:
        """Compare the share of each rule's rows to which the network gives the rule's class."""
        labels = np.array([self._rules.graph.rule(position).leaf.label for position in self.positions.tolist()])
        is_wrong = labels[self._rule_of_row] != network_classes
        errors = _weighted_shares(self._weight_sums(is_wrong), self._weight_sums(~is_wrong))
        _, stored_agreement = self._support.shares(self.positions, labels)
        before = _Shares(1 - stored_agreement, self._coverage_before.hits)
        before = self._as_weighted(before, errors.rows, self._coverage.share)
        hidden_errors = self._fitted_rows + _FITTED_NOISE * np.sqrt(self._terms * before.hits)
        return _Movement(stored_agreement, 1 - errors.share, _p_values(before, errors, more=hidden_errors, fewer=0.0))

    def mean_gap(self, rule_numbers: Array, network_numbers: Array) -> _Movement:
        """Compare each rule's mean absolute gap from the network."""
        from scipy import stats  # Slow to import, and every extraction imports this module.

        gaps = np.abs(rule_numbers - network_numbers)
        before = self._support.mean_gaps(self.positions)
        weight_sums, squared_weight_sums = self._covered
        rows_before = self._coverage_before.hits
        # A row that the search won, or that chance spared, would have missed by about the spread of the answers.
        row_gap = max(network_numbers.std(), self._stored_spread())
        with np.errstate(divide="ignore", invalid="ignore"):
            now = self._sums(self._weights * gaps) / weight_sums
            rows_now = weight_sums**2 / squared_weight_sums
            # Few rows seldom show how far gaps can spread, so those of all rules set a floor.
            squared_ratios = self._weights * np.square(gaps / now[self._rule_of_row])
            common_spread = np.nansum(squared_ratios) / self._weights.sum()
            spread = np.fmax(self._sums(squared_ratios) / weight_sums, max(common_spread, _LEAST_GAP_SPREAD))
            freedom_per_row = 2 / (spread - 1)
            freedom = (freedom_per_row * rows_now, freedom_per_row * rows_before)
            p_of_rise = stats.f.sf(now / (before + (self._fitted_rows + 1) * row_gap / rows_before), *freedom)
            p_of_fall = stats.f.cdf((now + row_gap / rows_now) / before, *freedom)
        return _Movement(before, now, _two_sided(p_of_rise, p_of_fall))

    def _stored_spread(self) -> float:
        """Return the standard deviation of the network's numbers on the stored rows, as far as their grid tells it."""
        grid = self._support.grid
        if grid is None:
            return 0.0
        steps = np.linspace(grid.span.low, grid.span.high, len(grid.counts))
        return float(np.sqrt(np.cov(steps, aweights=grid.counts.sum(axis=1), ddof=0)))

    def _sums(self, values: Array) -> Array:
        """Add up a value of each row by its rule."""
        return np.bincount(self._rule_of_row, values, len(self.positions))

    def _weight_sums(self, is_counted: Array) -> Array:
        """Return each rule's sum of the weights of some rows, and below them the sums of their squares."""
        return np.stack([self._sums(self._weights * is_counted), self._sums(self._weights**2 * is_counted)])

    def _as_weighted(self, stored: _Shares, new_rows: Array, share_of_rows: Array | float) -> _Shares:
        """Lower the effective rows of stored shares where those of the new rows are fewer than their share suggests.

        How the stored rows' weights vary between rules is not known, so it is taken to be as in the new rows.
        """
        if self._support.weighting is None:
            return stored
        usual_rows = share_of_rows * effective_count(self._weights)
        with np.errstate(invalid="ignore"):
            return stored._replace(rows=stored.rows * np.fmin(new_rows / usual_rows, 1))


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


def _p_values(before: _Shares, now: _Shares, more: Array, fewer: Array | float) -> Array:
    """Return two-sided p-values, given that the earlier hits should have been up to so many ``more`` or ``fewer``."""
    from scipy import stats  # Slow to import, and every extraction imports this module.

    rows_before = np.rint(before.rows)
    rows_now = np.rint(now.rows)
    hits_now = np.rint(now.hits)
    all_rows = rows_before + rows_now
    most_hits = np.minimum(np.rint(before.hits + more), rows_before)
    fewest_hits = np.maximum(np.rint(before.hits - fewer), 0)
    p_of_rise = stats.hypergeom.sf(hits_now - 1, all_rows, most_hits + hits_now, rows_now)
    # Fewer hits are more misses.
    misses_now = rows_now - hits_now
    p_of_fall = stats.hypergeom.sf(misses_now - 1, all_rows, rows_before - fewest_hits + misses_now, rows_now)
    return _two_sided(p_of_rise, p_of_fall)


def _two_sided(p_of_rise: Array, p_of_fall: Array) -> Array:
    """Join two one-sided p-values. A rule without any rows has none, which counts as 1."""
    return np.fmin(2 * np.minimum(p_of_rise, p_of_fall), 1)
