"""A score for each length of a curve: grow one to the longest, improve it there, and shrink it step by step."""

from __future__ import annotations

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.material import Candidate, Material
from rulelens.extractors.distill.score.finishing import ScoreFinisher
from rulelens.extractors.distill.score.fitting import ScoreFitter
from rulelens.extractors.distill.score.likelihood import Fit, Likelihood
from rulelens.extractors.distill.score.lines import SlopeInputs, bases
from rulelens.rules.graph import Graph

_WORK_PER_VALUE = 8  # Of an exchange, for each row and each line or proposal.
_EXCHANGES_PER_CYCLE = 3


class ScoreSearch:
    """Finds scores.

    Parameters
    ----------
    max_length : int
        The greatest length.
    work : float
        For improving the longest score. Growing and shrinking it come on top.
    rng : Generator
        The source of all randomness.
    """

    def __init__(self, max_length: int, work: float, rng: np.random.Generator) -> None:
        self._max_length = min(max_length, tuning.MAX_SCORE_LENGTH)
        self._work = work
        self._rng = rng
        # What a candidate's weights refer to, which `refit` must keep.
        self._scales: Array | None = None
        self._classes = np.empty(0, np.intp)

    def candidates(self, material: Material, lengths: list[int], deadline: Deadline) -> list[Candidate]:
        """Return a score for each of these descending lengths, except where a shorter one came out anyway."""
        slopes = SlopeInputs(material)
        self._scales = slopes.scales
        self._classes = material.classes
        searching = deadline.share(tuning.MAIN_TIME_SHARE)
        # While most classes have no lines yet, a high floor would make their rows seem hopeless.
        grown = self._grow(self._fitter(material, slopes, tuning.GROWING_ROWS, tuning.GROWING_FLOOR), searching)
        fitter = self._fitter(material, slopes, tuning.SEARCH_ROWS, tuning.FLOOR)
        fit = self._improve(fitter, fitter.fit(grown.lines), self._max_length, self._work, searching)

        found = [Candidate(ScoreFinisher(material, slopes, fitter.likelihood, fit.lines).graph(), self, fit.lines)]
        for length in lengths:
            if deadline.passed:
                break
            if length < fit.length:
                fit = fitter.exchange(fitter.exchange(fit, length), length)
                graph = ScoreFinisher(material, slopes, fitter.likelihood, fit.lines).graph()
                found.append(Candidate(graph, self, fit.lines))
        return found

    def refit(self, candidate: Candidate, length: int, material: Material, deadline: Deadline) -> Graph:
        """Return a candidate's score after more exchanges on all of some other material, within a length."""
        slopes = SlopeInputs(material, self._scales)
        fitter = self._fitter(material, slopes, len(material.table.labels), tuning.FLOOR)
        fit = fitter.fit(candidate.solution)
        trial = fitter.exchange(fit, length)
        if fit.length > length or trial.loss < fit.loss:
            fit = trial
        fit = self._improve(fitter, fit, length, tuning.SCORE_REFIT_WORK * self._work, deadline)
        return ScoreFinisher(material, slopes, fitter.likelihood, fit.lines).graph(refine_thresholds=True)

    def _fitter(self, material: Material, slopes: SlopeInputs, row_count: int, floor: float) -> ScoreFitter:
        labels = material.table.labels[:row_count]
        return ScoreFitter(material.table, slopes, Likelihood(labels, self._classes, floor), self._rng)

    def _grow(self, fitter: ScoreFitter, deadline: Deadline) -> Fit:
        """Lengthen a score by equal factors. The quadratic approximation holds only for a few new lines at a time."""
        classes = fitter.likelihood.classes
        fit = fitter.fit(bases(classes))
        length = len(classes) // 2
        while True:
            length = min(int(tuning.GROWTH * length) + 1, self._max_length)
            fit = fitter.exchange(fit, length)
            has_stalled = fit.length < length / tuning.GROWTH**2
            if length == self._max_length or has_stalled or deadline.passed:
                return fit

    def _improve(self, fitter: ScoreFitter, fit: Fit, length: int, work: float, deadline: Deadline) -> Fit:
        """Let the score swell and shrink back, again and again, which gets it out of local optima. Return the best."""
        values_per_exchange = len(fitter.likelihood.targets) * (1.5 * length + tuning.PROPOSALS)
        cycles = work / (_WORK_PER_VALUE * _EXCHANGES_PER_CYCLE * values_per_exchange)
        best = fit
        for _ in range(min(round(cycles), tuning.MAX_CYCLES)):
            if deadline.passed:
                break
            trial = fitter.ruin(fit) if self._rng.random() < tuning.RUIN_CHANCE else fit
            for trial_length in np.linspace(tuning.SWELLING * length + 1, length, _EXCHANGES_PER_CYCLE):
                trial = fitter.exchange(trial, int(trial_length))
            if trial.loss < best.loss:
                best = trial
            if trial.loss < best.loss * (1 + tuning.ACCEPTED_LOSS):
                fit = trial
        return best
