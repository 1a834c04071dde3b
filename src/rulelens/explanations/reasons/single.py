"""Checks that change one value of a row, and see whether the model's decision weakens.

A *check* is a row of a DataFrame with these columns:

``row``, ``feature``, ``value``  the cell that is checked
``contrast``                     the value that the model was given in its place
``effect``                       what ranks the checks of one row: the drop in log odds, times a weight
``verdict``                      one of `DECIDES`, `CONTRIBUTES` and `joint.DECIDES_JOINTLY`
"""

import numpy as np
import pandas as pd

from rulelens.explanations.reasons.contrasts import Contrasts
from rulelens.explanations.reasons.examiner import ClassExaminer, Examiner
from rulelens.rules.model import RuleModel

DECIDES = "decides"  # The contrast alone gives another class.
CONTRIBUTES = "contributes"  # It makes the row's class less likely.
CHECK_COLUMNS = ["row", "feature", "value", "contrast", "effect", "verdict"]

_CELL = ["row", "feature"]
_NOISE = 1e-3  # In log odds. The answers of a float32 model vary by almost this much from one batch to another.
# Between none and half of all rows lie past a threshold that is beyond the median, so its effect counts a quarter.
_WEIGHT_BEYOND_TYPICAL = 0.25


def single_checks(rules: RuleModel, examiner: ClassExaminer, contrasts: Contrasts, cells: pd.DataFrame) -> pd.DataFrame:
    """Return the checks that some candidate ``cells`` pass, at most one for each.

    Each value is first compared with what is typical. But a model may ask for more than is typical, so numbers are
    then compared with one past the next threshold.
    """
    against_typical = _combined(with_outcomes(examiner, contrasts.typical(cells)))
    cells = cells.merge(against_typical[[*_CELL, "effect"]].rename(columns={"effect": "typical_effect"}), how="left")
    cells["typical_effect"] = cells["typical_effect"].fillna(0.0)
    beyond = with_outcomes(examiner, _contrasts_beyond(rules, examiner, contrasts, cells))
    beyond["effect"] = beyond["weight"] * beyond["drop"]

    # A value that speaks against the decision, compared with the typical one, is a reason only if none is stronger.
    is_contrary = beyond["typical_effect"] < -_NOISE
    plain = pd.concat([against_typical, beyond[~is_contrary]])
    contrary = beyond[is_contrary]
    strongest_plain = contrary["row"].map(plain.groupby("row")["effect"].max()).fillna(0.0)
    checks = pd.concat([plain, contrary[contrary["effect"] > strongest_plain]])

    passed = checks[checks["flips"] | (checks["effect"] > _NOISE)]
    best = passed.sort_values(["effect", "rank"], ascending=[False, True], kind="stable").drop_duplicates(_CELL)
    return best.assign(verdict=np.where(best["flips"], DECIDES, CONTRIBUTES))[CHECK_COLUMNS]


def with_outcomes(examiner: Examiner, compared: pd.DataFrame) -> pd.DataFrame:
    """Add the model's ``drop`` and ``flips`` for each contrast. If queries are short, each row's last ones go."""
    most = examiner.affordable(len(compared), queries_each=1)
    if most < len(compared):
        by_rank = compared.sort_values("rank", kind="stable")
        turns = by_rank.groupby("row").cumcount().to_numpy()
        compared = by_rank.iloc[np.argsort(turns, kind="stable")[:most]]
    origins = compared["row"].to_numpy()
    numbers = np.arange(len(compared))
    drops, flips = examiner.outcomes(origins, numbers, compared["feature"].to_numpy(), compared["contrast"].to_numpy())
    return compared.assign(drop=drops, flips=flips)


def _combined(asked: pd.DataFrame) -> pd.DataFrame:
    """Keep each cell's most telling contrast, with the weighted sum of the drops of all as its ``effect``."""
    weighted = asked.assign(effect=asked["weight"] * asked["drop"])
    weighted["effect"] = weighted.groupby(_CELL)["effect"].transform("sum")
    telling = weighted.sort_values(["flips", "drop"], ascending=False, kind="stable").drop_duplicates(_CELL)
    # One category that would change the decision does not make a reason of a value that does better than most.
    return telling.assign(flips=telling["flips"] & (telling["effect"] > 0))


def _contrasts_beyond(
    rules: RuleModel, examiner: ClassExaminer, contrasts: Contrasts, cells: pd.DataFrame
) -> pd.DataFrame:
    """Return contrasts past the typical value, on the side on which they may weaken the decision.

    That is done for the numbers that the rules read. Where the values that are worse than typical do not add up to the
    decision, it is done for all numbers, even those that are better than typical.
    """
    schema = rules.schema
    rows = cells["row"].to_numpy()
    features = cells["feature"].to_numpy()
    values = cells["value"].to_numpy()
    effects = cells["typical_effect"].to_numpy()

    explained = np.bincount(rows, weights=np.maximum(effects, 0), minlength=len(examiner.labels))
    is_unexplained = (explained <= examiner.log_odds)[rows]
    is_number = np.isin(schema.field("kind"), ["number", "integer"])[features] & ~np.isnan(values)
    is_wanted = is_number & (is_unexplained | (np.isin(features, rules.graph.features) & (effects >= -_NOISE)))

    # 1 where larger values are known to weaken the decision, -1 where smaller ones do, and 0 where it is not known.
    weakening = np.sign(schema.field("fill")[features] - values) * np.where(abs(effects) > _NOISE, np.sign(effects), 0)
    sides = [contrasts.beyond(cells[is_wanted & (weakening != -direction)], direction) for direction in (1, -1)]
    return pd.concat(sides, ignore_index=True).assign(weight=_WEIGHT_BEYOND_TYPICAL)
