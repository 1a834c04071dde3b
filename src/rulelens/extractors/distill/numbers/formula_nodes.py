"""The nodes of a tree with formulas: each one's best formulas, and its best split."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rulelens._core.bitsets import WORD_BITS, pack, set_sizes, unpack
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import literal_of
from rulelens.extractors.distill.cuts import better_cut
from rulelens.extractors.distill.drawing import new_search_state
from rulelens.extractors.distill.material import Material
from rulelens.extractors.distill.numbers.rounding import short_amounts
from rulelens.extractors.distill.numbers.squared_error import NUMBER_LABEL, NumberScale
from rulelens.extractors.distill.score import lines as score_lines
from rulelens.extractors.distill.score.lines import SlopeInputs, find_rows, line_values
from rulelens.extractors.distill.score.loss import gram, with_ridge
from rulelens.extractors.distill.score.proposals import best_lines
from rulelens.extractors.distill.score.stepwise import select
from rulelens.rules.conditions import Atom, Literal, Sum, above
from rulelens.rules.formula import Formula
from rulelens.rules.size import condition_length

_TEST = 0
_SLOPE = 1
_OVERSHOOT = 2  # Adding this many terms too many, and dropping the weakest, finds terms that help only together.
_SELECTION = tuning.NUMBER_STEPWISE._replace(passes=1, noise=0.0)


class FittedTerms(NamedTuple):
    """A formula while it is fitted: a base line with lines under it, and half the sum of its squared gaps."""

    lines: Array
    loss: float


class FormulaSplit(NamedTuple):
    """A test, and what it saves of a node's loss. Fewer of the node's rows meet it than fail it."""

    literal: Literal
    gain: float


@dataclass(eq=False)
class FormulaNode:
    """The rows that reach a node, and the formulas for them."""

    rows: Array
    """The indices of its queries."""
    real_rows: Array
    """The set of its real rows."""
    formulas: list[FittedTerms]
    """The best formula within each length, from 0."""
    depth: int = 0
    met_length: int = 0
    """The length of the tests that are met on the way here."""
    literal: Literal = field(init=False)
    """The test, once the node has children."""
    children: tuple[FormulaNode, FormulaNode] | None = None
    """The side that meets the test comes first."""


class NodeFitter:
    """Fits and splits nodes on the first ``row_count`` queries. A formula has a length of at most ``max_terms``."""

    def __init__(self, material: Material, row_count: int, max_terms: int, rng: np.random.Generator) -> None:
        self.scale = NumberScale.of(material.source.problem)
        self._material = material
        self._max_terms = max_terms
        self._slopes = SlopeInputs(material, row_count)
        self._targets = self.scale.scaled(material.queries.labels[:row_count])
        self._state = new_search_state(rng)

    def root(self) -> FormulaNode:
        """Return a node with all rows."""
        rows = np.arange(len(self._targets))
        return FormulaNode(rows, self._material.real.everything, self._best_formulas(rows))

    def split(self, node: FormulaNode, literal: Literal) -> tuple[FormulaNode, FormulaNode]:
        """Give a node this test, and return its new children."""

        def child(side: Literal, met_length: int) -> FormulaNode:
            rows = node.rows[self._meets(side, node.rows)]
            real_rows = node.real_rows & self._material.real.meeting(side)
            return FormulaNode(rows, real_rows, self._best_formulas(rows), node.depth + 1, met_length)

        node.literal = literal
        node.children = (
            child(literal, node.met_length + condition_length(literal.condition)),
            child(literal.negated(), node.met_length),
        )
        return node.children

    def best_split(self, node: FormulaNode, term_count: int) -> FormulaSplit | None:
        """Return the test that helps most if both sides get their own weights for the node's best terms."""
        fitted = node.formulas[term_count]
        values = self._values(fitted.lines, node.rows)
        targets = self._targets[node.rows]
        best = None
        for literal in self._promising_tests(node, values, targets - fitted.lines["weight"] @ values):
            is_met = self._meets(literal, node.rows)
            gaps = [targets - _least_squares(values, targets, side) @ values for side in (is_met, ~is_met)]
            gain = fitted.loss - float(np.square(np.where(is_met, *gaps)).sum()) / 2
            if best is None or gain / condition_length(literal.condition) > best[0]:
                best = (gain / condition_length(literal.condition), gain, literal, gaps)
        if best is None or best[0] < _SELECTION.min_gain:
            return None

        _, gain, literal, (gaps_if_met, gaps_otherwise) = best
        refined = self._refined(literal, node.rows, (gaps_otherwise**2 - gaps_if_met**2) / 2, gain)
        literal = refined if self._parts_rows(node, refined) else literal
        is_mostly_met = self._meets(literal, node.rows).mean() > 0.5
        return FormulaSplit(literal.negated() if is_mostly_met else literal, gain)

    def formula(self, node: FormulaNode, length: int) -> Formula:
        """Return a node's best formula within a length, with its weightiest term first and few digits."""
        lines = node.formulas[min(length, self._max_terms)].lines
        literals = {position: self._literal(line) for position, line in enumerate(lines) if line["mask"]}
        is_negated = np.array([position in literals and not literals[position].holds for position in range(len(lines))])
        lines = score_lines.turned(self._material.table, lines, is_negated)
        values = self._values(lines, node.rows)
        terms = 1 + np.argsort(-np.abs(lines["weight"] * values.std(axis=1))[1:], kind="stable")
        to_printed = self._slopes.to_user_units(lines)
        amounts = short_amounts(values, self._targets[node.rows], self.scale, to_printed, np.append(terms, 0))

        terms = terms[amounts[terms] != 0]
        inputs: list[int | Atom] = []
        for position in terms.tolist():
            test = literals[position].condition if position in literals else None
            inputs.append(test if isinstance(test, Atom) else int(lines["feature"][position]))
        return Formula(float(amounts[0]), Sum(tuple(inputs), tuple(amounts[terms].tolist())))

    def _best_formulas(self, rows: Array) -> list[FittedTerms]:
        """Return the best formula for some queries within each length."""
        targets = self._targets[rows]
        proposed, promise = self._best_lines(rows, targets - targets.mean(), np.ones(len(rows)))
        # A threshold belongs in the tree, so a column of numbers is a term only by its slope.
        promise[self._slopes.features, _TEST] = 0
        best_first = np.argsort(-promise, axis=None, kind="stable")[: tuning.FORMULA_PROPOSALS + self._max_terms]
        terms = proposed.take(best_first[promise.take(best_first) > 0])
        lines = np.concatenate([score_lines.bases(np.array([NUMBER_LABEL])), terms])

        values = self._values(lines, rows)
        hessian = with_ridge(gram(values))
        descent = (values @ targets).astype(np.float64)
        formulas: list[FittedTerms] = []
        for length in range(self._max_terms + 1):
            chosen, weights = select(lines, 1, descent, hessian, length, _OVERSHOOT, _SELECTION, self._state)
            fitted = score_lines.only(lines, chosen)
            fitted["weight"] = weights[chosen]
            loss = float(np.square(targets - fitted["weight"] @ values[chosen]).sum()) / 2
            formulas.append(min([*formulas[-1:], FittedTerms(fitted, loss)], key=lambda each: each.loss))
        return formulas

    def _promising_tests(self, node: FormulaNode, values: Array, gaps: Array) -> list[Literal]:
        """Return, for the constant and for each term, the tests on which its weight seems to depend most."""
        literals = []
        for position, term in enumerate(values):
            inputs = term - term.mean() if position else term
            proposed, promise = self._best_lines(node.rows, gaps * inputs, inputs**2)
            best_first = np.argsort(-promise[:, _TEST], kind="stable")[: tuning.SPLIT_PROPOSALS]
            literals += [self._literal(proposed[feature, _TEST]) for feature in best_first if promise[feature, _TEST]]
        return [literal for literal in dict.fromkeys(literals) if self._parts_rows(node, literal)]

    def _parts_rows(self, node: FormulaNode, literal: Literal) -> bool:
        """Tell whether a test leaves enough real rows on both sides, and some queries."""
        real = self._material.real
        least = self._material.min_line_rows
        met_count = set_sizes(node.real_rows & real.meeting(literal))
        has_real_rows = least <= met_count <= set_sizes(node.real_rows) - least
        return bool(has_real_rows and 0 < self._meets(literal, node.rows).sum() < len(node.rows))

    def _refined(self, literal: Literal, rows: Array, gains: Array, whole_gain: float) -> Literal:
        """Return a literal with the shortest threshold that does nearly best, given each row's gain from meeting it."""
        queries = self._material.queries
        test, holds = literal
        if not queries.has_free_threshold(test):
            return literal
        slack = tuning.THRESHOLD_LOSS * whole_gain / tuning.USUAL_LENGTH
        cut = better_cut(queries.column(test.feature)[rows], gains if holds else -gains, test.value, slack)
        return Literal(above(queries.schema, test.feature, cut, test.missing), holds)

    def _best_lines(self, rows: Array, gradients: Array, curvatures: Array) -> tuple[Array, Array]:
        """Return each feature's best test and its slope, with their promise, given derivatives on some queries."""
        spread = np.zeros((3, len(self._targets)), np.float32)
        spread[:, rows] = gradients, curvatures, np.ones(len(rows))
        return best_lines(self._material.table, self._slopes, pack(spread[2] > 0), spread[0], spread[1])

    def _literal(self, line: Array) -> Literal:
        source = self._material.source
        return literal_of(source.bins, source.space.schema, int(line["feature"]), int(line["mask"]))

    def _meets(self, literal: Literal, rows: Array) -> Array:
        return unpack(self._material.queries.meeting(literal), len(self._targets))[rows]

    def _values(self, lines: Array, rows: Array) -> Array:
        line_rows = find_rows(self._material.table, lines, len(self._targets) // WORD_BITS)
        return line_values(lines, line_rows, self._slopes.values, rows)


def _least_squares(values: Array, targets: Array, is_used: Array) -> Array:
    """Return the weights that fit the targets best on the rows in a mask."""
    used = values[:, is_used]
    return np.linalg.solve(with_ridge(gram(used)), used @ targets[is_used])
