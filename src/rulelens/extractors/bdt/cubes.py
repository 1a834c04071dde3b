"""Boxes of inputs within the data's ranges: what a linear form can reach on one, and how to halve one."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rulelens._core.decimals import shortest_between
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.networks.design import Design
from rulelens.rules.conditions import Atom, InSet, Literal, Threshold, above, is_missing


class Cube(NamedTuple):
    """The range of each `Design` input.

    A category or missing value is in the cube if its indicator's ``high`` is 1. A number whose ``low`` exceeds
    its ``high`` can only be missing.
    """

    low: Array
    high: Array


class _Layout(NamedTuple):
    """For each feature: its numeric input or -1, the span of its indicators, and the number that fills it."""

    slot: Array
    first: Array
    stop: Array
    fill: Array


@kernel
def _reach(forms: Array, cube: Cube, layout: _Layout) -> tuple[Array, Array]:
    count = forms.shape[1]
    total, spans = np.zeros(count), np.empty((len(layout.slot), count))
    least, most = np.empty(count), np.empty(count)
    for feature, slot in enumerate(layout.slot):
        if slot >= 0 and cube.low[slot] <= cube.high[slot]:
            low, high = cube.low[slot], cube.high[slot]
            for form in range(count):
                a, b = forms[slot, form] * low, forms[slot, form] * high
                least[form], most[form] = min(a, b), max(a, b)
        else:
            for form in range(count):
                least[form], most[form] = np.inf, -np.inf
        for indicator in range(layout.first[feature], layout.stop[feature]):
            if cube.high[indicator]:
                for form in range(count):
                    value = forms[indicator, form] + (forms[slot, form] * layout.fill[feature] if slot >= 0 else 0.0)
                    least[form], most[form] = min(least[form], value), max(most[form], value)
        for form in range(count):
            total[form] += least[form]
            spans[feature, form] = most[form] - least[form]
    return total, spans


class Space:
    """The rows that a proof covers.

    Numbers lie within the training range, and are whole where all training values were. Categories are those
    seen in training. A value is missing only in a column that had missing values.
    """

    def __init__(self, design: Design) -> None:
        self.schema, self._count = design.schema, len(design.numeric)
        self._whole = Cube(*(bound.astype(np.float64) for bound in design.bounds()))
        features, slot = np.arange(len(self.schema)), np.full(len(self.schema), -1)
        slot[design.numeric] = np.arange(self._count)
        self._owners = design.features[self._count :]
        first, stop = (self._count + np.searchsorted(self._owners, features, side) for side in ("left", "right"))
        self._layout = _Layout(slot, first, stop, self.schema.field("fill").astype(np.float64))
        self._fills = self._layout.fill[design.numeric]

    def cube(self, literals: Iterable[Literal] = ()) -> Cube:
        """Return the part of the space that meets some one-feature literals."""
        low, high = (bound.copy() for bound in self._whole)
        for test, holds in literals:
            assert isinstance(test, Threshold | InSet)
            feature, slot = self.schema[test.feature], self._layout.slot[test.feature]
            if feature.has_missing and test.missing != holds:
                high[self._layout.stop[test.feature] - 1] = 0.0
            if isinstance(test, InSet):
                met = np.zeros(len(feature.categories), bool)
                met[list(test.codes)] = True
                high[self._layout.first[test.feature] :][: len(met)] *= met == holds
            elif feature.kind == "integer" and math.isfinite(test.value):
                if holds:
                    low[slot] = max(low[slot], math.floor(test.value) + 1.0)
                else:
                    high[slot] = min(high[slot], math.floor(test.value))
            elif holds:
                low[slot] = max(low[slot], math.nextafter(test.value, math.inf))
            else:
                high[slot] = min(high[slot], test.value)
        return Cube(low, high)

    def reach(self, forms: Array, cube: Cube) -> tuple[Array, Array]:
        """Return the least of ``inputs @ forms`` on the cube, and for each feature how far it can raise that."""
        return _reach(np.ascontiguousarray(forms), cube, self._layout)

    def is_empty(self, cube: Cube) -> bool:
        """Return whether some feature has no value left in the cube."""
        return bool(np.isinf(self.reach(np.zeros((len(cube.low), 1)), cube)[0][0]))

    def centre(self, cube: Cube) -> Array:
        """Return a mean of inputs in the cube."""
        centre = cube.low / 2 + cube.high / 2
        if len(self._owners):
            absent = (cube.low > cube.high)[: self._count]
            centre[: self._count][absent] = self._fills[absent]
            slots = self._layout.slot[self._owners]
            allowed = cube.high[self._count :] * np.append(absent, True)[slots]
            centre[self._count :] = allowed / np.maximum(np.bincount(self._owners, allowed), 1)[self._owners]
        return centre

    def span(self, cube: Cube, index: int) -> tuple[float, float]:
        """Return the least and the greatest value of a numeric feature in the cube."""
        slot = self._layout.slot[index]
        return float(cube.low[slot]), float(cube.high[slot])

    def halve(self, cube: Cube, index: int, form: Array, values: Array) -> Atom:
        """Return a test on a feature that parts the cube, given a linear form and the values of the cube's rows."""
        feature, slot = self.schema[index], self._layout.slot[index]
        first, stop = self._layout.first[index], self._layout.stop[index]
        if slot < 0:
            options = np.flatnonzero(cube.high[first:stop])
            options = options[np.argsort(form[first + options], kind="stable")]
            gap = np.diff(form[first + options]).argmax() + 1
            side = np.sort(min(options[:gap], options[gap:], key=len)).tolist()
            codes = tuple(code for code in side if code < len(feature.categories))
            return InSet(index, codes, len(codes) < len(side))
        if feature.has_missing and cube.high[first]:
            return is_missing(index)
        low, high = self.span(cube, index)
        if feature.kind == "word" and low == 0:
            return above(self.schema, index, 0.0)
        # Any cut near the middle will do, unless the rows lie in one half and more can be cut off.
        start, end, step = low + (high - low) * 0.375, low + (high - low) * 0.625, (high - low) / 16
        values = np.clip(values, low, high)
        if len(values) and values.min() > end:
            start, end = values.min() - step, values.min()
        elif len(values) and values.max() < start:
            start, end = values.max(), values.max() + step
        cut = shortest_between(start, end) if start < end else low
        cut = min(math.floor(cut) if feature.kind == "integer" else cut, math.nextafter(high, -math.inf))
        return above(self.schema, index, cut)
