"""The features and categories that the searches look at, and the way back from them to the problem's own."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import RARE_CODE
from rulelens.extractors.distill.feature_choice import choose_features
from rulelens.extractors.distill.words.features import is_mostly_text, word_mask
from rulelens.induction.teacher import Teacher
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.formula import Formula
from rulelens.rules.graph import Graph, Leaf, Step
from rulelens.rules.score import Score, ScoreLine
from rulelens.schema import Schema

_EXACT_DIGITS = 15  # Rounding to these undoes the error of one subtraction.


class NarrowSchema:
    """A narrower schema: the features worth searching, each with few enough categories to fit in a bit mask.

    A word is 1 or 0 in it, for being present or not, since no reader can work out its weight in a text.

    Attributes
    ----------
    features : ndarray of int
        For each feature of the narrow schema, its index in the problem's.
    schema : Schema
        The narrow schema.
    is_text : bool
        Whether the problem's features are mostly words.
    is_word : ndarray of bool
        For each feature of the narrow schema, whether it is a word.
    """

    def __init__(self, problem: Problem, teacher: Teacher) -> None:
        self.features = choose_features(problem, teacher)
        self.is_text = is_mostly_text(problem.schema)
        self.is_word = word_mask(problem.schema)[self.features]
        # For each feature with too many categories, the narrow code of each.
        self._narrow_codes: dict[int, Array] = {}

        narrowed = []
        for place, index in enumerate(self.features):
            feature = problem.schema[index]
            if len(feature.categories) > RARE_CODE + 1:
                self._narrow_codes[place] = _codes_by_rank(_category_importance(problem, index))
                feature = feature._replace(categories=tuple(range(RARE_CODE + 1)), high=RARE_CODE, fill=0.0)
            elif self.is_word[place]:
                feature = feature._replace(high=1.0)
            narrowed.append(feature)
        self.schema = Schema(tuple(narrowed))

    @property
    def has_other_columns(self) -> bool:
        """Whether some features are not words."""
        return not self.is_word.all()

    def narrow(self, rows: Matrix) -> Matrix:
        """Return rows of the problem as rows of the narrow schema."""
        if len(self.features) == rows.shape[1] and not self._narrow_codes and not self.is_word.any():
            return rows
        rows = rows.take(self.features, axis=1) if isinstance(rows, np.ndarray) else self._sparse_columns(rows)
        for place, codes in self._narrow_codes.items():
            old_codes = dense(rows[:, [place]]).ravel()
            known = np.flatnonzero(old_codes >= 0)
            shifts = codes[old_codes[known].astype(np.intp)] - old_codes[known]
            # Adding a matrix works for sparse rows too, whose columns cannot be assigned to.
            rows = rows + sparse.csr_array((shifts, (known, np.full(len(known), place))), rows.shape)
        return rows if isinstance(rows, np.ndarray) else canonical(rows)

    def _sparse_columns(self, rows: sparse.csr_array) -> sparse.csr_array:
        """Return a copy of the searched columns, with 1 for each word that is present."""
        narrowed = rows[:, self.features]
        narrowed.data = np.where(self.is_word[narrowed.indices], narrowed.data > 0, narrowed.data)
        return narrowed

    def widen(self, literal: Literal) -> Literal:
        """Return a literal over the narrow schema as the same test over the problem's."""
        condition, holds = literal
        if isinstance(condition, MofN):
            return Literal(MofN(condition.m, tuple(map(self.widen, condition.literals))), holds)
        if isinstance(condition, WeightedSum):
            return Literal(self._widen_sum(condition), holds)
        atom, is_same = self._widen_atom(condition)
        return Literal(atom, holds == is_same)

    def widen_graph(self, graph: Graph) -> Graph:
        """Return a list, nested list or score over the narrow schema as the same rules over the problem's."""
        if graph.score is not None:
            totals = [replace(total, lines=self._widen_lines(total.lines)) for total in graph.score.totals]
            return replace(graph, score=Score(tuple(totals)))
        steps = [Step(depth, item if isinstance(item, Leaf) else self.widen(item)) for depth, item in graph.steps()]
        return Graph.from_steps(steps).with_formulas(self._widen_formula).with_bounds(graph.bounds)

    def _widen_formula(self, formula: Formula) -> Formula:
        widened = self._widen_sum(WeightedSum(formula.sum, -formula.constant))
        return Formula(-widened.value + 0.0, widened.sum)

    def _widen_lines(self, lines: tuple[ScoreLine, ...]) -> tuple[ScoreLine, ...]:
        widened = []
        for line in lines:
            item = self.widen(line.item) if isinstance(line.item, Literal) else int(self.features[line.item])
            widened.append(ScoreLine(item, line.points, self._widen_lines(line.inner)))
        return tuple(widened)

    def _widen_atom(self, atom: Atom) -> tuple[Atom, bool]:
        """Return the atom over the problem's schema and True, or its opposite and False."""
        index = int(self.features[atom.feature])
        if isinstance(atom, Threshold) and self.is_word[atom.feature] and 0 <= atom.value < 1:
            return Threshold(index, 0.0), True
        if isinstance(atom, Threshold) or atom.feature not in self._narrow_codes:
            return replace(atom, feature=index), True
        is_member = np.isin(self._narrow_codes[atom.feature], atom.codes)
        if RARE_CODE in atom.codes:  # Naming the ranked categories outside the set is shorter.
            return InSet(index, tuple(np.flatnonzero(~is_member).tolist()), not atom.missing), False
        return InSet(index, tuple(np.flatnonzero(is_member).tolist()), atom.missing), True

    def _widen_sum(self, condition: WeightedSum) -> WeightedSum:
        inputs: list[int | Atom] = []
        weights = []
        threshold = condition.value
        for item, weight in zip(condition.sum.inputs, condition.sum.weights, strict=True):
            if isinstance(item, int):
                index = int(self.features[item])
                inputs.append(Threshold(index, 0.0) if self.is_word[item] else index)
                weights.append(weight)
                continue
            atom, is_same = self._widen_atom(item)
            inputs.append(atom)
            weights.append(weight if is_same else -weight)
            if not is_same:  # The opposite counts 1 - atom, and its 1 moves to the threshold's side.
                threshold = rounded(threshold - weight, _EXACT_DIGITS)
        return WeightedSum(Sum(tuple(inputs), tuple(weights)), threshold)


def _category_importance(problem: Problem, feature: int) -> Array:
    """Return each category's number of rows or, if the network gives a number, the squared gaps that it explains."""
    values = dense(problem.rows[:, [feature]]).ravel()
    is_known = values >= 0
    codes = values[is_known].astype(np.intp)
    row_counts = np.bincount(codes, minlength=len(problem.schema[feature].categories))
    if not problem.gives_number:
        return row_counts
    deviations = problem.numbers[is_known] - problem.numbers.mean()
    return np.square(np.bincount(codes, deviations, len(row_counts))) / (row_counts + tuning.CATEGORY_DAMPING_ROWS)


def _codes_by_rank(importance: Array) -> Array:
    """Return for each category its rank by importance, or `RARE_CODE` if that is lower."""
    foremost = np.argsort(-importance, kind="stable")[:RARE_CODE]
    codes = np.full(len(importance), RARE_CODE)
    codes[foremost] = np.arange(RARE_CODE)
    return codes
