"""Cubes of inputs within the data's ranges: the minimum of a linear function on one, and how to split one."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rulelens._core.decimals import shortest_between
from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.networks.design import Design
from rulelens.rules.conditions import Atom, InSet, Literal, Threshold, above, is_missing

_NOT_NUMERIC = -1  # In place of the numeric input of a categorical feature.
# A numeric range is cut at a short number between these two shares of its width.
_MIDDLE_START = 0.375
_MIDDLE_END = 0.625
_GAP_TO_ROWS = 1 / 16  # A cut beside the rows lies within this share of the width from them.


class Cube(NamedTuple):
    """The range of each `Design` input.

    A category or missing value is in the cube if its indicator's ``high`` is 1. A number whose ``low`` exceeds
    its ``high`` can only be missing.
    """

    low: Array
    high: Array


class _FeatureInputs(NamedTuple):
    """For each feature, the `Design` inputs that stand for it."""

    numeric_input: Array
    indicators_start: Array
    indicators_stop: Array
    """The indicators are those of the categories, and then that of a missing value."""
    fill: Array
    """The value of the numeric input where the feature is missing."""


@kernel
def _minimise(forms: Array, cube: Cube, layout: _FeatureInputs) -> tuple[Array, Array]:
    """See `InputSpace.minimise`. Features vary independently, so each adds its own lowest contribution."""
    form_count = forms.shape[1]
    minima = np.zeros(form_count)
    spans = np.empty((len(layout.numeric_input), form_count))
    lowest = np.empty(form_count)
    highest = np.empty(form_count)
    for feature, numeric_input in enumerate(layout.numeric_input):
        is_numeric = numeric_input != _NOT_NUMERIC
        if is_numeric and cube.low[numeric_input] <= cube.high[numeric_input]:
            low = cube.low[numeric_input]
            high = cube.high[numeric_input]
            for form in range(form_count):
                at_low = forms[numeric_input, form] * low
                at_high = forms[numeric_input, form] * high
                lowest[form] = min(at_low, at_high)
                highest[form] = max(at_low, at_high)
        else:
            for form in range(form_count):
                lowest[form] = np.inf
                highest[form] = -np.inf

        for indicator in range(layout.indicators_start[feature], layout.indicators_stop[feature]):
            if not cube.high[indicator]:
                continue
            for form in range(form_count):
                from_fill = forms[numeric_input, form] * layout.fill[feature] if is_numeric else 0.0
                value = forms[indicator, form] + from_fill
                lowest[form] = min(lowest[form], value)
                highest[form] = max(highest[form], value)

        for form in range(form_count):
            minima[form] += lowest[form]
            spans[feature, form] = highest[form] - lowest[form]
    return minima, spans


class InputSpace:
    """The rows that a proof covers.

    Numbers lie within the training range, and are whole where all training values were. Categories are those
    seen in training. A value is missing only in a column that had missing values.
    """

    def __init__(self, design: Design) -> None:
        self._schema = design.schema
        low, high = design.bounds()
        self._whole = Cube(low.astype(np.float64), high.astype(np.float64))

        # The numeric inputs come first, and then the indicators in the order of their features.
        self._numeric_count = len(design.numeric)
        self._feature_of_indicator = design.features[self._numeric_count :]
        numeric_input = np.full(len(self._schema), _NOT_NUMERIC)
        numeric_input[design.numeric] = np.arange(self._numeric_count)
        features = np.arange(len(self._schema))
        self._layout = _FeatureInputs(
            numeric_input,
            self._numeric_count + np.searchsorted(self._feature_of_indicator, features, "left"),
            self._numeric_count + np.searchsorted(self._feature_of_indicator, features, "right"),
            self._schema.field("fill").astype(np.float64),
        )
        self._numeric_features = design.numeric

    def cube(self, literals: Iterable[Literal]) -> Cube:
        """Return the part of the space that meets some one-feature literals."""
        cube = Cube(self._whole.low.copy(), self._whole.high.copy())
        for test, outcome in literals:
            assert isinstance(test, Threshold | InSet)
            if self._schema[test.feature].has_missing and test.missing != outcome:
                missing_indicator = self._layout.indicators_stop[test.feature] - 1
                cube.high[missing_indicator] = 0.0
            if isinstance(test, InSet):
                self._restrict_categories(cube, test, outcome)
            else:
                self._restrict_number(cube, test, outcome)
        return cube

    def minimise(self, forms: Array, cube: Cube) -> tuple[Array, Array]:
        """Minimise linear functions of the inputs over a cube.

        Parameters
        ----------
        forms : the weights, with a row for each input and a column for each function
        cube : the inputs' ranges

        Returns
        -------
        minima : each function's lowest value, which is infinite on an empty cube
        spans : by feature and function, how far the feature can raise the function above that
        """
        return _minimise(np.ascontiguousarray(forms), cube, self._layout)

    def is_empty(self, cube: Cube) -> bool:
        """Return whether some feature has no value left in the cube."""
        zero_form = np.zeros((len(cube.low), 1))
        minima, _ = self.minimise(zero_form, cube)
        return bool(np.isinf(minima[0]))

    def centre(self, cube: Cube) -> Array:
        """Return inputs that are a mean of rows in the cube."""
        centre = cube.low / 2 + cube.high / 2
        if not len(self._feature_of_indicator):
            return centre

        only_missing = np.flatnonzero((cube.low > cube.high)[: self._numeric_count])
        missing_features = self._numeric_features[only_missing]
        centre[only_missing] = self._layout.fill[missing_features]

        # A feature without a number in the cube is spread evenly over the indicators that it has left.
        has_no_number = self._layout.numeric_input == _NOT_NUMERIC
        has_no_number[missing_features] = True
        is_used = cube.high[self._numeric_count :] * has_no_number[self._feature_of_indicator]
        used_counts = np.maximum(np.bincount(self._feature_of_indicator, is_used), 1)
        centre[self._numeric_count :] = is_used / used_counts[self._feature_of_indicator]
        return centre

    def value_range(self, cube: Cube, feature: int) -> tuple[float, float]:
        """Return the lowest and the highest value of a feature in the cube. A categorical one has no limits."""
        numeric_input = self._layout.numeric_input[feature]
        if numeric_input == _NOT_NUMERIC:
            return -math.inf, math.inf
        return float(cube.low[numeric_input]), float(cube.high[numeric_input])

    def splitting_test(self, cube: Cube, feature: int, input_weights: Array, values: Array) -> Atom:
        """Return a test that splits the cube in two.

        Parameters
        ----------
        cube, feature : the cube, and the feature to test
        input_weights : the linear bound on the cube; categories with similar weights stay together
        values : the feature's values in the cube's rows
        """
        if self._layout.numeric_input[feature] == _NOT_NUMERIC:
            return self._category_test(cube, feature, input_weights)
        if self._schema[feature].has_missing and cube.high[self._layout.indicators_start[feature]]:
            return is_missing(feature)

        kind = self._schema[feature].kind
        low, high = self.value_range(cube, feature)
        if kind == "word" and low == 0:
            return above(self._schema, feature, 0.0)
        cut = _numeric_cut(low, high, values)
        if kind == "integer":
            cut = math.floor(cut)
        # The side above the cut must keep a value.
        return above(self._schema, feature, min(cut, math.nextafter(high, -math.inf)))

    def _restrict_categories(self, cube: Cube, test: InSet, outcome: bool) -> None:
        is_listed = np.zeros(len(self._schema[test.feature].categories), bool)
        is_listed[list(test.codes)] = True
        excluded_codes = np.flatnonzero(is_listed != outcome)
        cube.high[self._layout.indicators_start[test.feature] + excluded_codes] = 0.0

    def _restrict_number(self, cube: Cube, test: Threshold, is_above: bool) -> None:
        if self._schema[test.feature].kind == "integer" and math.isfinite(test.value):
            last_below = float(math.floor(test.value))
            first_above = last_below + 1.0
        else:
            last_below = test.value
            first_above = math.nextafter(test.value, math.inf)
        numeric_input = self._layout.numeric_input[test.feature]
        if is_above:
            cube.low[numeric_input] = max(cube.low[numeric_input], first_above)
        else:
            cube.high[numeric_input] = min(cube.high[numeric_input], last_below)

    def _category_test(self, cube: Cube, feature: int, input_weights: Array) -> InSet:
        """Part the cube's categories at the widest gap between their weights, and list the smaller side."""
        start = self._layout.indicators_start[feature]
        stop = self._layout.indicators_stop[feature]
        options = np.flatnonzero(cube.high[start:stop])
        by_weight = options[np.argsort(input_weights[start + options], kind="stable")]
        widest_gap = np.diff(input_weights[start + by_weight]).argmax() + 1
        smaller_side = min(by_weight[:widest_gap], by_weight[widest_gap:], key=len)

        # The option after the last category is the missing value.
        category_count = len(self._schema[feature].categories)
        codes = tuple(code for code in sorted(smaller_side.tolist()) if code < category_count)
        includes_missing = len(codes) < len(smaller_side)
        return InSet(feature, codes, includes_missing)


def _numeric_cut(low: float, high: float, values: Array) -> float:
    """Return a short number near the middle of a range, or beside the rows if they all lie to one side of that."""
    width = high - low
    start = low + width * _MIDDLE_START
    end = low + width * _MIDDLE_END
    values = np.clip(values, low, high)
    if len(values) and values.min() > end:
        end = values.min()
        start = end - width * _GAP_TO_ROWS
    elif len(values) and values.max() < start:
        start = values.max()
        end = start + width * _GAP_TO_ROWS
    return shortest_between(start, end) if start < end else low
