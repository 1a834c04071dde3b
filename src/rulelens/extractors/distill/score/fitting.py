"""Choosing a score's lines and their weights on a set of queries."""

from __future__ import annotations

import numpy as np

from rulelens._core.bitsets import WORD_BITS, pack, set_sizes
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import BinnedRows
from rulelens.extractors.distill.drawing import new_search_state
from rulelens.extractors.distill.score import lines as score_lines
from rulelens.extractors.distill.score.lines import LINE, NO_PARENT, SlopeInputs, find_rows, line_values
from rulelens.extractors.distill.score.loss import Fit, Loss
from rulelens.extractors.distill.score.monotone import breaches, is_on_monotone_column
from rulelens.extractors.distill.score.proposals import best_lines
from rulelens.extractors.distill.score.stepwise import select

_NEWTON_STEPS = 3  # After lines are exchanged. The weights from the selection are already close.
_SOFTENING = 0.7
_MAX_SOFTENINGS = 20
_LEAST_GRADIENT = 0.01  # Rows with less are left out of the histograms, which makes them several times faster.


class ScoreFitter:
    """The steps of the search, on the first rows of a table.

    Parameters
    ----------
    table : BinnedRows
        The queries.
    slopes : SlopeInputs
        Their numeric features.
    loss : Loss
        The loss on as many of the first queries as are to be used, a multiple of 64.
    stepwise : StepwiseTuning
        How lines are selected.
    rng : Generator
        The source of all randomness.
    """

    def __init__(
        self,
        table: BinnedRows,
        slopes: SlopeInputs,
        loss: Loss,
        stepwise: tuning.StepwiseTuning,
        rng: np.random.Generator,
    ) -> None:
        self.loss = loss
        self._table = table
        self._slopes = slopes
        self._stepwise = stepwise
        self._rng = rng
        self._state = new_search_state(rng)
        self._all_rows = np.arange(len(loss.targets))

    def fit(self, lines: Array, steps: int = _NEWTON_STEPS) -> Fit:
        """Fit the weights of these lines, starting from those that they have. Lines that are not monotone go."""
        values = self._values(lines, self._all_rows)
        return self._kept_monotone(self.loss.newton(self.loss.fit_of(lines, values), values, steps), steps)

    def _kept_monotone(self, fit: Fit, steps: int) -> Fit:
        is_breach = breaches(self._table, self.loss.classes, fit.lines, fit.lines["weight"])
        return self.fit(score_lines.only(fit.lines, ~is_breach), steps) if is_breach.any() else fit

    def exchange(self, fit: Fit, max_length: int, may_nest: bool = True) -> Fit:
        """Propose new lines, choose the best of old and new within a length, and fit their weights.

        Unless it ``may_nest``, no new line goes under a test.
        """
        fit = self._softened(fit)
        present = self._with_leaves_turned(fit.lines)
        proposals = self._proposals(present, fit, tuning.PROPOSALS + max_length // 2, may_nest)
        lines = np.concatenate([present, proposals])
        rows = self.loss.open_rows(fit)
        values = self._values(lines, rows)
        descent = self.loss.descent(lines, values, fit, rows)
        # A proposal's weight would take the sign of its descent.
        is_allowed = ~breaches(self._table, self.loss.classes, lines, descent)
        is_allowed[: len(present)] = True
        if not is_allowed.all():
            lines = lines[is_allowed]
            values = values[is_allowed]
            descent = descent[is_allowed]
        hessian = self.loss.hessian(lines, values, fit, rows)
        overshoot = int(self._rng.integers(1, 2 + int(tuning.MAX_OVERSHOOT * max_length)))
        chosen, weights = select(
            lines, len(present), descent, hessian, max_length, overshoot, self._stepwise, self._state
        )
        lines = score_lines.only(lines, chosen)
        values = self._values(lines, self._all_rows)
        moved = self.loss.moved_towards(lines, values, weights[chosen], fit.loss)
        return self._kept_monotone(self.loss.newton(moved, values, _NEWTON_STEPS), _NEWTON_STEPS)

    def shaken(self, fit: Fit) -> Fit:
        """Return where a cycle of exchanges starts: mostly the fit itself, and sometimes a part of it."""
        return self._ruined(fit) if self._rng.random() < tuning.RUIN_CHANCE else fit

    def settled(self, fit: Fit) -> Fit:
        """Return how a cycle of exchanges ends. A score that chooses a class needs no further step."""
        return fit

    def _ruined(self, fit: Fit) -> Fit:
        """Drop some lines at random, parents too, which `exchange` never drops. Their children move to the base."""
        lines = fit.lines.copy()
        share = tuning.MAX_RUINED_SHARE * self._rng.random()
        kept = (lines["parent"] == NO_PARENT) | (self._rng.random(len(lines)) >= share)
        is_orphan = (lines["parent"] != NO_PARENT) & ~kept[lines["parent"]]
        lines["parent"][is_orphan] = lines["parent"][lines["parent"][is_orphan]]
        lines["weight"] /= 2  # Newton's method recovers sooner from weights that are too small.
        return self.fit(self.fit(score_lines.only(lines, kept)).lines)

    def _softened(self, fit: Fit) -> Fit:
        """Shrink the weights of a score that is sure of nearly every row.

        The loss is flat there, so by its quadratic approximation every line could be dropped at no cost.
        """
        for _ in range(_MAX_SOFTENINGS):
            if fit.loss >= tuning.MIN_ROW_LOSS * len(self._all_rows):
                break
            lines = fit.lines.copy()
            lines["weight"] *= _SOFTENING
            fit = self.fit(lines, steps=0)
        return fit

    def _rows_of(self, lines: Array) -> Array:
        return find_rows(self._table, lines, len(self._all_rows) // WORD_BITS)

    def _values(self, lines: Array, rows: Array) -> Array:
        return line_values(lines, self._rows_of(lines), self._slopes.values, rows)

    def _with_leaves_turned(self, lines: Array) -> Array:
        """Turn half of the childless tests into their opposites. No total changes, but either side can get children."""
        is_leaf = score_lines.is_test(lines) & ~score_lines.has_children(lines)
        # "Not in" makes a heading that is hard to follow.
        is_leaf &= ~self._table.is_category[lines["feature"]] | (np.diff(self._table.starts)[lines["feature"]] == 2)
        return score_lines.turned(self._table, lines, is_leaf & (self._rng.random(len(lines)) < 0.5))

    def _proposals(self, lines: Array, fit: Fit, count: int, may_nest: bool) -> Array:
        """Return up to this many promising lines, under the bases and under some of the outer tests."""
        line_rows = self._rows_of(lines)
        bases = np.flatnonzero(lines["parent"] == NO_PARENT)
        # A test that nearly all rows meet, or one that says "not in", would be a poor heading for other lines.
        can_be_parent = set_sizes(line_rows) <= tuning.NEARLY_ALL * len(self._all_rows)
        can_be_parent &= ~score_lines.says_not_in(self._table, lines)
        can_be_parent &= ~is_on_monotone_column(self._table, lines)
        tests = np.flatnonzero(score_lines.is_test(lines) & score_lines.is_outer(lines) & can_be_parent & may_nest)
        tests = self._rng.permutation(tests)[: max(tuning.MIN_PARENTS, len(tests) // 2)]
        parents = np.concatenate([bases, tests])

        gradients, curvatures = self.loss.row_derivatives(fit)
        pulling_rows = pack(np.abs(gradients) > _LEAST_GRADIENT)
        proposed = np.zeros((len(parents), len(self._table.common), 2), LINE)
        promise = np.zeros(proposed.shape)
        for index, (parent, owner) in enumerate(zip(parents, self.loss.owners(lines[parents]), strict=True)):
            rows = line_rows[parent] & pulling_rows[owner]
            proposed[index], promise[index] = best_lines(
                self._table, self._slopes, rows, gradients[owner], curvatures[owner]
            )
        proposed["parent"] = parents[:, None, None]
        proposed["label"] = lines["label"][parents, None, None]

        # A child on its parent's own category would only add or take back some of its values.
        parent_features = lines["feature"][tests]
        is_category = self._table.is_category[parent_features]
        promise[len(bases) + np.flatnonzero(is_category), parent_features[is_category]] = 0
        return proposed.take(self._drawn(promise, count))

    def _drawn(self, promise: Array, count: int) -> Array:
        """Return up to ``count`` flat positions in an array of promises, the higher ones more often."""
        promising = np.flatnonzero(promise > tuning.MIN_PROMISE)
        ranks = np.log(promise.take(promising)) + tuning.PROPOSAL_NOISE * self._rng.gumbel(size=len(promising))
        return promising[np.argsort(-ranks)[:count]]
