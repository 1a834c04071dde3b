"""The values with which a row's own are compared. They come from the rules, so they do not depend on other rows."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.explanations.moves import tests_by_feature
from rulelens.explanations.steps import round_to_steps, step_sizes
from rulelens.rules.conditions import InSet, Threshold
from rulelens.rules.model import RuleModel

_COMMON_CATEGORIES = 2  # A category is compared with so many of the commonest others,
_RULE_CATEGORIES = 1  # and with so many more that the rules tell apart from it.
_RARE_SHARE = 0.05  # A rarer category is passed over, unless it is the commonest other one or the rules name it.
_LEAST_SHARE = 0.001  # Shares are stored with three decimals.

# A contrast goes on for a share of the number's *spread*, the distance from its typical value to the nearer end of its
# range. The further end may be an outlier, and a contrast near that would make a reason of any ordinary value.
_PAST_THRESHOLD = 0.1  # The network's boundary is not exactly at a threshold.
_WITHOUT_THRESHOLD = 0.25  # Where no threshold lies ahead.
_LEAST_SPREAD = 0.02  # As a share of the range, for a number whose typical value is an end of it.


class Contrasts:
    """What the values of each feature are compared with."""

    def __init__(self, rules: RuleModel) -> None:
        self._schema = rules.schema
        self._tests = tests_by_feature(rules.graph)
        self._steps = step_sizes(rules.schema)

    def thresholds(self, feature: int) -> Array:
        """Return the rules' thresholds on a number, ascending."""
        tests = self._tests[feature]
        return np.unique([test.value for test in tests if isinstance(test, Threshold) and test.value < math.inf])

    def typical(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Compare each number with the typical one, each word with its absence, and each category with common ones.

        Returns
        -------
        DataFrame
            The ``cells`` that have a contrast, once for each, with the columns ``contrast`` and ``weight`` added.
        """
        features = cells["feature"].to_numpy()
        is_category = self._schema.is_category[features]
        is_word = self._schema.field("kind")[features] == "word"
        compared = cells.assign(contrast=np.where(is_word, 0.0, self._schema.field("fill")[features]), weight=1.0)
        numbers = compared[~is_category & (compared["value"] != compared["contrast"])]

        categories = cells[is_category]
        distinct = categories[["feature", "value"]].drop_duplicates()
        listed: list[tuple[int, float, int, float]] = []
        for _, own in distinct.groupby("feature"):
            listed += self._category_contrasts(own["feature"].iloc[0], own["value"].to_numpy())
        if not listed:
            return numbers
        lookup = pd.DataFrame(listed, columns=["feature", "value", "contrast", "weight"])
        return pd.concat([numbers, categories.merge(lookup.astype({"contrast": float}))], ignore_index=True)

    def beyond(self, cells: pd.DataFrame, direction: int) -> pd.DataFrame:
        """Compare numbers with one past the next threshold that lies beyond both themselves and the typical one.

        Parameters
        ----------
        cells : DataFrame
            Numbers that are not missing.
        direction : {1, -1}
            Whether the contrasts are larger or smaller.

        Returns
        -------
        DataFrame
            The ``cells`` whose range goes on in that direction, with the column ``contrast`` added.
        """
        features = cells["feature"].to_numpy()
        values = cells["value"].to_numpy()
        contrasts = np.empty(len(cells))
        for positions in cells.groupby("feature").indices.values():
            contrasts[positions] = self._numbers_beyond(features[positions[0]], values[positions], direction)
        return cells.assign(contrast=contrasts)[~np.isnan(contrasts)]

    def _numbers_beyond(self, feature: int, values: Array, direction: int) -> Array:
        """Return a contrast for each value, or NaN where the range ends. All is mirrored so that it goes upwards."""
        about = self._schema[feature]
        step = self._steps[feature]
        end = about.high if direction > 0 else -about.low
        starts = np.maximum(direction * values, direction * about.fill)
        thresholds = np.sort(direction * self.thresholds(feature))
        # A value that equals a threshold is on its lower side.
        ahead = np.searchsorted(thresholds, starts, side="left" if direction > 0 else "right")
        next_thresholds = np.append(thresholds, math.inf)[ahead]
        has_threshold = next_thresholds <= end
        edges = np.where(has_threshold, next_thresholds, starts)
        spread = max(min(about.fill - about.low, about.high - about.fill), _LEAST_SPREAD * (about.high - about.low))
        reach = np.where(has_threshold, _PAST_THRESHOLD, _WITHOUT_THRESHOLD) * spread
        contrasts = np.minimum(round_to_steps(edges + np.maximum(reach, step), step), end)
        return np.where(contrasts > starts, direction * contrasts + 0.0, np.nan)

    def _category_contrasts(self, feature: int, codes: Array) -> Iterator[tuple[int, float, int, float]]:
        """Yield the feature, the code, the contrast and its weight for each comparison of some of its categories.

        The contrasts of one category together stand for all other rows.
        """
        about = self._schema[feature]
        count = len(about.categories)
        shares = np.maximum(about.shares or np.full(count, 1 / count), _LEAST_SHARE)
        commonest_first = np.argsort(-shares, kind="stable").tolist()
        all_shares = shares.sum()
        for code in codes.tolist():
            chosen = self._other_categories(feature, code, commonest_first, shares)
            own_share = shares[int(code)] if code >= 0 else 0.0  # A missing or unseen category has none.
            for contrast in chosen:
                yield feature, code, contrast, shares[contrast] * (all_shares - own_share) / shares[chosen].sum()

    def _other_categories(self, feature: int, code: float, commonest_first: list[int], shares: Array) -> list[int]:
        """Return the categories that one is compared with."""
        others = [other for other in commonest_first[: _COMMON_CATEGORIES + 1] if other != code]
        chosen = others[:1] + [other for other in others[1:_COMMON_CATEGORIES] if shares[other] >= _RARE_SHARE]
        most = len(chosen) + _RULE_CATEGORIES
        for test in self._tests[feature]:
            assert isinstance(test, InSet)
            holds = test.missing if math.isnan(code) else code in test.codes
            is_told_apart = any((other in test.codes) != holds for other in chosen)
            if len(chosen) < most and not is_told_apart:
                opposite = (other for other in commonest_first if (other in test.codes) != holds)
                chosen += islice(opposite, 1)
        return chosen
