"""The steps by which a list of words with points for each class is found, shortened and fitted again."""

from __future__ import annotations

from rulelens._core.deadline import Deadline
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.material import Candidate, FormSearch, Material, score_graph
from rulelens.extractors.distill.words.points import class_scores, whole_points
from rulelens.extractors.distill.words.softmax import SoftmaxFitter
from rulelens.extractors.distill.words.table import WordTable
from rulelens.rules.graph import Graph


class WordListSearch(FormSearch):
    """The `FormSearch` for scores over the presence of words.

    Parameters
    ----------
    material : Material
        What the points are fitted to.
    max_length : int
        The most words, in all classes together.
    """

    def __init__(self, material: Material, max_length: int) -> None:
        self._table = WordTable(material, tuning.WORD_SEARCH_ROWS)
        self._max_length = max_length

    def longest(self, deadline: Deadline) -> Candidate:
        """Lengthen the lists by equal factors, since each new word changes what the others are worth."""
        fitter = SoftmaxFitter(self._table)
        while True:
            length = fitter.length
            step = max(int(tuning.WORD_GROWTH * length), len(self._table.classes))
            fitter.add(min(step, self._max_length - length))
            if fitter.length in (length, self._max_length) or deadline.passed:
                break
        if not deadline.passed:
            fitter.exchange(self._max_length)
        return self._candidate(fitter, self._table)

    def shortened(self, candidate: Candidate, length: int, deadline: Deadline) -> Candidate:
        """Drop the weakest words."""
        fitter = SoftmaxFitter(self._table, candidate.solution)
        fitter.drop_to(length)
        return self._candidate(fitter, self._table)

    def refit(self, candidate: Candidate, length: int, material: Material, deadline: Deadline) -> Graph:
        """Exchange words a few times, on all queries."""
        table = WordTable(material, len(material.drawn.labels))
        fitter = SoftmaxFitter(table, candidate.solution)
        for _ in range(tuning.WORD_EXCHANGES):
            if not deadline.passed:
                fitter.exchange(length)
        fitter.drop_to(length)
        return self._candidate(fitter, table).graph

    def _candidate(self, fitter: SoftmaxFitter, table: WordTable) -> Candidate:
        fitter.settle()
        points = whole_points(table, fitter.entries)
        return Candidate(score_graph(class_scores(table, points)), self, fitter.entries)
