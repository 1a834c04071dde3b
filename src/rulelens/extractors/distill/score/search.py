"""The steps by which a score is found, shortened and fitted again."""

from __future__ import annotations

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.material import Candidate, FormSearch, Material
from rulelens.extractors.distill.score.finishing import ScoreFinisher
from rulelens.extractors.distill.score.fitting import ScoreFitter
from rulelens.extractors.distill.score.likelihood import Likelihood
from rulelens.extractors.distill.score.lines import SlopeInputs, bases
from rulelens.extractors.distill.score.loss import Fit
from rulelens.extractors.distill.tuning import StepwiseTuning
from rulelens.rules.graph import Graph

# The work of an exchange, for each row and each line or proposal; and what each class adds to that.
_WORK_PER_VALUE = 5
_WORK_PER_CLASS = 0.4
_EXCHANGES_PER_CYCLE = 3


class ScoreFinder(FormSearch):
    """The `FormSearch` for scores.

    Parameters
    ----------
    material : Material
        What the score is fitted to.
    max_length : int
        The greatest length.
    work : float
        For improving the longest score. Growing and shortening it come on top.
    stepwise : StepwiseTuning
        How lines are selected.
    rng : Generator
        The source of all randomness.
    """

    _finisher = ScoreFinisher
    _search_rows = tuning.SEARCH_ROWS
    _refit_rows = tuning.REFIT_ROWS

    def __init__(
        self, material: Material, max_length: int, work: float, stepwise: StepwiseTuning, rng: np.random.Generator
    ) -> None:
        self._material = material
        self._max_length = min(max_length, tuning.MAX_SCORE_LENGTH)
        self._work = work
        self._stepwise = stepwise
        self._rng = rng
        self._slopes = SlopeInputs(material, self._search_rows)
        self._fitter = self._fitter_on(material, self._slopes, self._search_rows, tuning.FLOOR)

    def longest(self, deadline: Deadline) -> Candidate:
        """Grow a score on few rows, and improve it on more."""
        # While most classes have no lines yet, a high floor would make their rows seem hopeless.
        growing_rows = min(tuning.GROWING_ROWS, self._search_rows)
        grower = self._fitter_on(self._material, self._slopes, growing_rows, tuning.GROWING_FLOOR)
        fit = self._fitter.fit(self._grow(grower, deadline).lines)
        return self._candidate(self._improve(self._fitter, fit, self._max_length, self._work, deadline))

    def shortened(self, candidate: Candidate, length: int, deadline: Deadline) -> Candidate:
        """Exchange lines twice: once to drop the weakest, and once to make up for them."""
        fit = self._fitter.exchange(self._fitter.fit(candidate.solution, steps=0), length)
        return self._candidate(fit if deadline.passed else self._fitter.exchange(fit, length))

    def refit(self, candidate: Candidate, length: int, material: Material, deadline: Deadline) -> Graph:
        """Improve the score a little more, and give it exact thresholds."""
        slopes = SlopeInputs(material, self._refit_rows, self._slopes.scales)
        fitter = self._fitter_on(material, slopes, self._refit_rows, tuning.FLOOR)
        fit = fitter.fit(candidate.solution)
        trial = fitter.exchange(fit, length)
        if fit.length > length or trial.loss < fit.loss:
            fit = trial
        fit = self._improve(fitter, fit, length, tuning.SCORE_REFIT_WORK * self._work, deadline)
        return self._finisher(material, slopes, fitter.loss, fit.lines).graph(refine_thresholds=True)

    def _candidate(self, fit: Fit) -> Candidate:
        finisher = self._finisher(self._material, self._slopes, self._fitter.loss, fit.lines)
        is_nearly_exact = fit.loss < tuning.NEARLY_EXACT_ROW_LOSS * len(self._fitter.loss.targets)
        return Candidate(finisher.graph(refine_thresholds=is_nearly_exact), self, fit.lines)

    def _fitter_on(self, material: Material, slopes: SlopeInputs, row_count: int, floor: float) -> ScoreFitter:
        likelihood = Likelihood(material.table.labels[:row_count], self._material.classes, floor)
        return ScoreFitter(material.table, slopes, likelihood, self._stepwise, self._rng)

    def _grow(self, fitter: ScoreFitter, deadline: Deadline) -> Fit:
        """Lengthen a score by equal factors, since the quadratic approximation holds only for a few new lines at once.

        No line is nested yet. An early parent would collect children, and could then never be replaced.
        """
        classes = fitter.loss.classes
        fit = fitter.fit(bases(classes))
        length = len(classes) // 2
        while True:
            length = min(int(tuning.GROWTH * length) + 1, self._max_length)
            fit = fitter.exchange(fit, length, may_nest=False)
            has_stalled = fit.length < length / tuning.GROWTH**2
            if length == self._max_length or has_stalled or deadline.passed:
                return fit

    def _improve(self, fitter: ScoreFitter, fit: Fit, length: int, work: float, deadline: Deadline) -> Fit:
        """Let the score swell and shrink back, again and again, which gets it out of local optima. Return the best."""
        best = fit
        idle_cycles = 0
        for _ in range(self._cycle_count(fitter, length, work)):
            if deadline.passed or idle_cycles == self._stepwise.patience:
                break
            trial = fitter.shaken(fit)
            for trial_length in np.linspace(tuning.SWELLING * length + 1, length, _EXCHANGES_PER_CYCLE):
                trial = fitter.exchange(trial, int(trial_length))
            trial = fitter.settled(trial)
            idle_cycles = 0 if trial.loss < best.loss * (1 - tuning.CYCLE_PROGRESS) else idle_cycles + 1
            if trial.loss < best.loss:
                best = trial
            if trial.loss < best.loss * (1 + tuning.ACCEPTED_LOSS):
                fit = trial
        return best

    def _cycle_count(self, fitter: ScoreFitter, length: int, work: float) -> int:
        """Return how many cycles of improvement the work pays for."""
        values_per_exchange = len(fitter.loss.targets) * (1.5 * length + tuning.PROPOSALS)
        work_per_value = _WORK_PER_VALUE + _WORK_PER_CLASS * len(fitter.loss.classes)
        cycles = work / (work_per_value * _EXCHANGES_PER_CYCLE * values_per_exchange)
        return min(round(cycles), tuning.MAX_CYCLES)
