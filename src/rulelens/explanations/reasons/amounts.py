"""Checks on a model that gives a number: by how much each value of a row moves it, compared with a typical value.

The checks have the columns that `rulelens.explanations.reasons.single` describes. An ``effect`` is in the number's own
units, and is negative if the value lowers it.
"""

import math

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, dense
from rulelens.explanations.edits import number_noise, places_in_rows
from rulelens.explanations.reasons.candidates import candidate_cells, typical_row
from rulelens.explanations.reasons.examiner import NumberExaminer
from rulelens.explanations.reasons.single import CHECK_COLUMNS, with_outcomes
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import differs


def typical_number(examiner: NumberExaminer) -> float:
    """Return the model's number for the row that has every typical value, or NaN if no query is left."""
    if not examiner.affordable(1, queries_each=1):
        return math.nan
    return examiner.answers_on(typical_row(examiner.rows.schema, examiner.rows.matrix)).item()


def amount_checks(rules: RuleModel, examiner: NumberExaminer, typical: float) -> tuple[pd.DataFrame, Array]:
    """Find the values that move the rows' numbers.

    Returns
    -------
    checks : DataFrame
        At most one for each value.
    are_unusual : ndarray of bool
        Marks the rows whose number is not the ``typical`` one, so that they need a reason.
    """
    noise = number_noise(rules)
    are_unusual = np.abs(examiner.numbers - typical) > noise

    cells = candidate_cells(rules, examiner)
    typical_values = dense(typical_row(rules.schema, examiner.rows.matrix))[0]
    cells["contrast"] = typical_values[cells["feature"]]
    cells = cells[differs(cells["value"].to_numpy(), cells["contrast"].to_numpy()) & cells["contrast"].notna()]

    alone = _moving(with_outcomes(examiner, cells), noise, verdict_suffix="")
    unexplained = np.setdiff1d(np.flatnonzero(are_unusual), alone["row"])
    in_turn = _moving(_in_turn(examiner, cells[cells["row"].isin(unexplained)]), noise, verdict_suffix=" with others")
    return pd.concat([alone, in_turn], ignore_index=True), are_unusual


def _moving(asked: pd.DataFrame, noise: float, verdict_suffix: str) -> pd.DataFrame:
    """Return as checks the cells whose ``drop`` is more than noise."""
    passed = asked[asked["drop"].abs() > noise]
    verdicts = np.where(passed["drop"] > 0, f"raises{verdict_suffix}", f"lowers{verdict_suffix}")
    return passed.assign(effect=passed["drop"], verdict=verdicts)[CHECK_COLUMNS]


def _in_turn(examiner: NumberExaminer, cells: pd.DataFrame) -> pd.DataFrame:
    """Make each row's ``cells`` typical one after another, and add the further ``drop`` of each step.

    That finds reasons where no single change tells, as when the number is at a ceiling that either of two values would
    reach. The cells are sorted by row.
    """
    cells = cells.head(examiner.affordable(len(cells), queries_each=1))
    rows = cells["row"].to_numpy()
    steps_before = places_in_rows(rows)
    # The edit for a cell changes that cell, and those before it in its row.
    edits = np.repeat(np.arange(len(cells)), steps_before + 1)
    changed = edits - places_in_rows(edits)
    features = cells["feature"].to_numpy()[changed]
    drops, _ = examiner.outcomes(rows, edits, features, cells["contrast"].to_numpy()[changed])
    return cells.assign(drop=drops - np.where(steps_before > 0, np.roll(drops, 1), 0.0))
