"""Conditions cut to a length that a page or a picture can show."""

from dataclasses import replace

import numpy as np

from rulelens._core.decimals import number_text
from rulelens.exports.wording import literal_text, sum_text
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, WeightedSum, leverage
from rulelens.schema import Schema


class Abridger:
    """Words a literal with at most ``limit`` terms or categories, and says how many it left out."""

    def __init__(self, schema: Schema, limit: int) -> None:
        self._schema, self._limit = schema, limit
        self._sums: dict[Sum, str] = {}
        self.has_cut = False

    def __call__(self, literal: Literal) -> str:
        condition, holds = literal
        limit = self._limit
        match condition:
            case WeightedSum(total, value) if len(total.inputs) > limit:
                self.has_cut = True
                return f"{self._heaviest(total)} {'>' if holds else '<='} {number_text(value)}"
            case MofN(_, literals) if len(literals) > limit:
                condition, left = replace(condition, literals=literals[:limit]), len(literals) - limit
            case InSet(_, codes) if len(codes) > limit:
                condition, left = replace(condition, codes=codes[:limit]), len(codes) - limit
            case _:
                return literal_text(literal, self._schema)
        self.has_cut = True
        head, _, tail = literal_text(Literal(condition, holds), self._schema).rpartition("}")
        return f"{head}, … {left:,} more}}{tail}"

    def _heaviest(self, total: Sum) -> str:
        if total not in self._sums:
            kept = np.argsort(-np.abs(leverage(total, self._schema)), kind="stable")[: self._limit].tolist()
            part = Sum(tuple(total.inputs[i] for i in kept), tuple(total.weights[i] for i in kept))
            self._sums[total] = f"{sum_text(part, self._schema)} + … {len(total.inputs) - len(kept):,} smaller terms"
        return self._sums[total]
