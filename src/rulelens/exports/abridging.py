"""Conditions shortened to a length that a page or a picture can show."""

from dataclasses import replace

import numpy as np

from rulelens._core.decimals import number_text
from rulelens.exports.wording import ConditionWriter, comparison_sign, literal_text, sum_text
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, WeightedSum, term_ranges
from rulelens.rules.formula import Formula
from rulelens.schema import Schema


class Abridger(ConditionWriter):
    """Writes conditions, but shortens long ones and says how much it left out.

    Parameters
    ----------
    schema : Schema
        The features that the conditions speak of.
    limit : int
        The most terms or categories to show in one condition.
    marked : bool
        As for `literal_text`.

    Attributes
    ----------
    has_shortened : bool
        Whether any condition so far was too long.
    """

    def __init__(self, schema: Schema, limit: int, marked: bool = False) -> None:
        super().__init__(schema, marked)
        self._limit = limit
        # Many conditions can share one sum of thousands of terms, so each sum is sorted only once.
        self._sum_texts: dict[tuple[Sum, bool], str] = {}
        self.has_shortened = False

    def literal_text(self, literal: Literal, marked: bool) -> str:
        """Write a literal with at most ``limit`` terms or categories."""
        condition, holds = literal
        limit = self._limit
        if isinstance(condition, WeightedSum) and len(condition.sum.inputs) > limit:
            terms = self._largest_terms(condition.sum, marked)
            text = f"{terms} {comparison_sign(holds)} {number_text(condition.value)}"
        elif isinstance(condition, MofN) and len(condition.literals) > limit:
            shown = Literal(replace(condition, literals=condition.literals[:limit]), holds)
            text = self._with_omitted_count(shown, len(condition.literals) - limit, marked)
        elif isinstance(condition, InSet) and len(condition.codes) > limit and not self._is_ordered(condition):
            shown = Literal(replace(condition, codes=condition.codes[:limit]), holds)
            text = self._with_omitted_count(shown, len(condition.codes) - limit, marked)
        else:
            return literal_text(literal, self.schema, marked)
        self.has_shortened = True
        return text

    def formula_parts(self, formula: Formula) -> tuple[str, float]:
        """Write at most ``limit`` terms of a formula."""
        if len(formula.sum.inputs) <= self._limit:
            return super().formula_parts(formula)
        self.has_shortened = True
        return self._largest_terms(formula.sum, self.marked), formula.constant

    def _is_ordered(self, test: InSet) -> bool:
        """Say whether a set may be written as ranges, whose ends must not be cut."""
        return self.schema[test.feature].ordered

    def _with_omitted_count(self, shown: Literal, omitted_count: int, marked: bool) -> str:
        """Write a literal that lists members in braces, and end the list with the number that are left out."""
        before, brace, after = literal_text(shown, self.schema, marked).rpartition("}")
        return f"{before}, … {omitted_count:,} more{brace}{after}"

    def _largest_terms(self, total: Sum, marked: bool) -> str:
        """Write the terms that move a sum most over the ranges of their features."""
        if (total, marked) not in self._sum_texts:
            effects = np.abs(term_ranges(total, self.schema))
            kept = np.argsort(-effects, kind="stable")[: self._limit].tolist()
            inputs = tuple(total.inputs[position] for position in kept)
            weights = tuple(total.weights[position] for position in kept)
            shown = sum_text(Sum(inputs, weights), self.schema, marked)
            omitted_count = len(total.inputs) - len(kept)
            self._sum_texts[total, marked] = f"{shown} + … {omitted_count:,} smaller terms"
        return self._sum_texts[total, marked]
