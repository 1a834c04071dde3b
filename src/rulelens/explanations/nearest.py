"""The nearest row that meets some literals.

Distance is the sum over features of a number's change as a share of its training range, and 1 for each
changed category, filled-in missing value, and changed word. Numbers stay within their
training range and move in steps that a person could type.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.rules.conditions import Atom, Condition, InSet, Literal, Sum, Threshold, WeightedSum, as_sum, leverage
from rulelens.schema import Schema

_NEW_WORDS = 20
_MARGIN = 1e-5  # Keeps a sum clear of its threshold by more than the solver's tolerance.


class _Piece(NamedTuple):
    """Values of one feature on which its atoms agree: ``value``, and so many steps up and down from it."""

    cost: float
    value: float
    up: int = 0
    down: int = 0


def step_sizes(schema: Schema) -> Array:
    """Return the power of ten that each feature's made-up values are multiples of."""
    spans, kinds = schema.field("high") - schema.field("low"), schema.field("kind")
    words = kinds == "word"
    whole = (kinds == "integer") | (spans <= 0) | (words & (spans[words] % 1 == 0).all())
    # One mention gives a word a good part of its highest weight. The solver cannot count millions of steps exactly.
    steps = np.where(whole, np.maximum(spans / 50_000, 1), spans / np.where(words, 4, 1000))
    return 10.0 ** np.floor(np.log10(steps))


def _tidy(value: float) -> float:
    return float(f"{value:.15g}")


def _atom_holds(atom: Atom, value: float) -> bool:
    if value != value:
        return atom.missing
    return value > atom.value if isinstance(atom, Threshold) else value in atom.codes


class Neighbourhood:
    """The rows around ``start``, an encoded row in which the features ``fixed`` may not change."""

    def __init__(self, schema: Schema, start: Array, fixed: Collection[int]) -> None:
        self._schema, self._start, self._fixed = schema, start.tolist(), fixed
        self._steps = step_sizes(schema).tolist()
        self._absent_words = (schema.field("kind") == "word") & (start == 0)

    def holds(self, condition: Condition, changes: dict[int, float]) -> bool:
        """Say whether a condition holds on the changed row."""
        if isinstance(condition, Threshold | InSet):
            return _atom_holds(condition, changes.get(condition.feature, self._start[condition.feature]))
        test = as_sum(condition)
        return self._total(test.sum, changes) > test.value

    def _total(self, terms: Sum, changes: dict[int, float]) -> float:
        total = 0.0
        for item, weight, feature in zip(terms.inputs, terms.weights, terms.features, strict=True):
            total += weight * self._input(item, changes.get(feature, self._start[feature]))
        return total

    def _input(self, item: int | Atom, value: float) -> float:
        if isinstance(item, Threshold | InSet):
            return float(_atom_holds(item, value))
        return self._schema[item].fill if value != value else value

    def cost(self, index: int, value: float) -> float:
        """Return the distance that a feature's new value adds."""
        feature, start = self._schema[index], self._start[index]
        if feature.kind == "category" or start != start or value != value:
            return 1.0
        return abs(value - start) / (feature.high - feature.low or 1.0) + (feature.kind == "word")

    def _pieces(self, index: int, atoms: Sequence[Atom]) -> Iterator[_Piece]:
        feature, start = self._schema[index], self._start[index]
        yield _Piece(0.0, start)
        if index in self._fixed:
            return
        if feature.kind == "category":
            yield from (_Piece(1.0, float(code)) for code in range(len(feature.categories)) if code != start)
            return
        step, anchor = self._steps[index], feature.fill if start != start else start
        cuts = {atom.value for atom in atoms if isinstance(atom, Threshold)} | {anchor}
        cuts |= {0.0} if feature.kind == "word" else set()
        low, high = _multiple(min(feature.low, anchor), step, -1), _multiple(max(feature.high, anchor), step, 1)
        edges = sorted({_multiple(cut, step, -1) for cut in cuts if cut < math.inf} | {low - 1, high})
        for below, last in pairwise(edge for edge in edges if low - 1 <= edge <= high):
            nearest = last if _tidy(last * step) <= anchor else below + 1
            value = _tidy(nearest * step)
            yield _Piece(self.cost(index, value), value, last - nearest, nearest - below - 1)

    def nearest(self, literals: Sequence[Literal], deadline: Deadline) -> dict[int, float] | None:
        """Return the new value of each feature that must change, or None if no row meets the literals."""
        required: dict[int, list[Literal]] = defaultdict(list)
        compounds = []
        for literal in literals:
            if isinstance(literal.condition, Threshold | InSet):
                required[literal.condition.feature].append(literal)
            else:
                compounds.append((as_sum(literal.condition), literal.holds))
        changes = {}
        for index, own in required.items():
            if not all(self.holds(test, {}) == holds for test, holds in own):
                if not (pieces := self._allowed(index, own, [])):
                    return None
                changes[index] = min(pieces).value
        if all(self.holds(test, changes) == holds for test, holds in compounds):
            return changes
        return self._solve(required, compounds, changes, deadline)

    def _allowed(self, index: int, own: Sequence[Literal], others: Sequence[Atom]) -> list[_Piece]:
        atoms = [test for test, _ in own if isinstance(test, Threshold | InSet)]
        pieces = self._pieces(index, [*atoms, *others])
        return [p for p in pieces if all(self.holds(test, {index: p.value}) == holds for test, holds in own)]

    def _movable(self, total: Sum, upwards: bool) -> list[int]:
        """Return a sum's features, but of the words that the row lacks only those that help most."""
        features, pulls = np.array(total.features), leverage(total, self._schema) * (1 if upwards else -1)
        absent = self._absent_words[features]
        helpful = np.flatnonzero(absent & (pulls > 0))
        return [*features[~absent].tolist(), *features[helpful[np.argsort(-pulls[helpful])[:_NEW_WORDS]]].tolist()]

    def _solve(
        self,
        required: dict[int, list[Literal]],
        compounds: Sequence[tuple[WeightedSum, bool]],
        changes: dict[int, float],
        deadline: Deadline,
    ) -> dict[int, float] | None:
        """Choose a piece of each feature, and steps within it, as an integer program."""
        from scipy.optimize import LinearConstraint, milp

        uses: dict[int, list[tuple[int, int | Atom, float]]] = defaultdict(list)
        for number, (test, _) in enumerate(compounds):
            for item, weight, index in zip(test.sum.inputs, test.sum.weights, test.sum.features, strict=True):
                uses[index].append((number, item, weight))
        movable = set(required).union(*(self._movable(test.sum, holds) for test, holds in compounds))
        uses = {index: terms for index, terms in uses.items() if index in movable}
        if not uses:
            return None
        # A variable is a feature, the value that one unit of it adds, its cost and its upper bound.
        variables: list[tuple[int, float, float, int]] = []
        cells: list[tuple[int, int, float]] = []
        gaps = [(test.value - self._total(test.sum, {}), holds) for test, holds in compounds]
        bounds = [(gap, np.inf) if holds else (-np.inf, gap) for gap, holds in gaps]
        for index, terms in uses.items():
            feature, one_piece = self._schema[index], len(bounds)
            bounds.append((1, 1))
            linear = [(number, weight) for number, item, weight in terms if not isinstance(item, Threshold | InSet)]
            atoms = [item for _, item, _ in terms if isinstance(item, Threshold | InSet)]
            for piece in self._allowed(index, required.get(index, []), atoms):
                chosen = len(variables)
                variables.append((index, piece.value, piece.cost, 1))
                cells.append((one_piece, chosen, 1.0))
                for number, item, weight in terms:
                    shift = self._input(item, piece.value) - self._input(item, self._start[index])
                    cells.append((number, chosen, weight * shift))
                for room, step in (piece.up, self._steps[index]), (piece.down, -self._steps[index]):
                    if room and linear:
                        cells += [(len(bounds), len(variables), 1.0), (len(bounds), chosen, -room)]
                        cells += [(number, len(variables), weight * step) for number, weight in linear]
                        bounds.append((-np.inf, 0))
                        variables.append((index, step, abs(step) / (feature.high - feature.low or 1.0), room))
        rows, columns, values = zip(*cells, strict=True)
        matrix = sparse.csr_array((np.array(values, float), (rows, columns)), (len(bounds), len(variables)))
        low, high = np.array(bounds, float).T
        scale = np.ones(len(bounds))
        scale[: len(compounds)] = [1 / (_unit(test.sum, self._steps) or 1) for test, _ in compounds]
        low, high = low * scale, high * scale
        low[: len(compounds)] += _MARGIN
        _, _, costs, uppers = zip(*variables, strict=True)
        for margin in 0, _MARGIN:  # A sum that lands on its threshold may be rounded to the wrong side.
            high[: len(compounds)] -= margin
            found = milp(
                costs,
                integrality=np.ones(len(costs)),
                bounds=(0, np.array(uppers, float)),
                constraints=LinearConstraint(sparse.diags_array(scale) @ matrix, low, high),
                # With its presolve, HiGHS writes debugging lines to standard output.
                options={"time_limit": deadline.remaining, "mip_rel_gap": 1e-3, "presolve": False},
            )
            if found.x is None:
                return None
            parts: dict[int, list[float]] = defaultdict(list)
            for place in np.flatnonzero(found.x > 0.5):
                parts[variables[place][0]].append(variables[place][1] * round(found.x[place]))
            row = changes | {index: _tidy(sum(own)) if own[1:] else own[0] for index, own in parts.items()}
            if all(self.holds(test, row) == holds for test, holds in compounds):
                return {index: value for index, value in row.items() if value == value != self._start[index]}
        return None


def _multiple(value: float, step: float, direction: int) -> int:
    """Return the multiple of ``step`` that is nearest to a value on one side of it, or on it."""
    count = round(value / step)
    return count + direction * ((_tidy(count * step) - value) * direction < 0)


def _unit(total: Sum, sizes: Sequence[float]) -> float:
    """Return the most that one step of one input changes a sum."""
    steps = (1.0 if isinstance(item, Threshold | InSet) else sizes[item] for item in total.inputs)
    return max(abs(weight) * step for weight, step in zip(total.weights, steps, strict=True))
