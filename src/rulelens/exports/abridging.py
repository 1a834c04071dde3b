"""Conditions shortened to a length that a page or a picture can show."""

from dataclasses import replace

import numpy as np

from rulelens._core.decimals import number_text
from rulelens.exports.wording import comparison_sign, literal_text, sum_text
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, WeightedSum, term_ranges
from rulelens.schema import Schema


class Abridger:
    """Writes conditions like `literal_text`, but shortens long ones and says how much it left out.

    Parameters
    ----------
    schema : Schema
        The features that the conditions speak of.
    limit : int
        The most terms or categories to show in one condition.

    Attributes
    ----------
    has_shortened : bool
        Whether any condition so far was too long.
    """

    def __init__(self, schema: Schema, limit: int) -> None:
        self._schema = schema
        self._limit = limit
        # Many conditions can share one sum of thousands of terms, so each sum is sorted only once.
        self._sum_texts: dict[Sum, str] = {}
        self.has_shortened = False

    def text(self, literal: Literal) -> str:
        """Write a literal with at most ``limit`` terms or categories."""
        condition, holds = literal
        limit = self._limit
        if isinstance(condition, WeightedSum) and len(condition.sum.inputs) > limit:
            text = f"{self._largest_terms(condition.sum)} {comparison_sign(holds)} {number_text(condition.value)}"
        elif isinstance(condition, MofN) and len(condition.literals) > limit:
            shown = Literal(replace(condition, literals=condition.literals[:limit]), holds)
            text = self._with_omitted_count(shown, len(condition.literals) - limit)
        elif isinstance(condition, InSet) and len(condition.codes) > limit:
            shown = Literal(replace(condition, codes=condition.codes[:limit]), holds)
            text = self._with_omitted_count(shown, len(condition.codes) - limit)
        else:
            return literal_text(literal, self._schema)
        self.has_shortened = True
        return text

    def _with_omitted_count(self, shown: Literal, omitted_count: int) -> str:
        """Write a literal that lists members in braces, and end the list with the number that are left out."""
        before, brace, after = literal_text(shown, self._schema).rpartition("}")
        return f"{before}, … {omitted_count:,} more{brace}{after}"

    def _largest_terms(self, total: Sum) -> str:
        """Write the terms that move a sum most over the ranges of their features."""
        if total not in self._sum_texts:
            effects = np.abs(term_ranges(total, self._schema))
            kept = np.argsort(-effects, kind="stable")[: self._limit].tolist()
            inputs = tuple(total.inputs[position] for position in kept)
            weights = tuple(total.weights[position] for position in kept)
            shown = sum_text(Sum(inputs, weights), self._schema)
            omitted_count = len(total.inputs) - len(kept)
            self._sum_texts[total] = f"{shown} + … {omitted_count:,} smaller terms"
        return self._sum_texts[total]
