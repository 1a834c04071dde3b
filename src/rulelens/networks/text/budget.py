"""How many texts a model is asked about, and which of the user's own."""

import time

import numpy as np
import pandas as pd

from rulelens._core.deadline import Deadline
from rulelens._core.decimals import rounded
from rulelens.networks.text.model import FIRST_BATCH, Allowance, TextModel

# A fast model is asked about this many edits for each row, within these bounds. More teach a word list little.
_EDITS_PER_ROW = 100
_MIN_EDITS = 10_000
_MAX_EDITS = 100_000
# Without a time limit, a slow model is asked for this long. With the search, an extraction then takes 7 minutes.
_DEFAULT_SECONDS = 330
# With one, it is asked for this share of it.
_TIME_SHARE = 0.5
# The user's own rows may take this larger share, so that a small error in the timing does not cut them short.
_ROWS_TIME_SHARE = 0.7
# However short the limit, rules need some answers to come from.
_MIN_SECONDS = 1.0
# The model is timed on this many batches, each twice as large as the last, unless fewer take this share of its time.
_TIMED_BATCHES = 5
_TIMING_SHARE = 0.01
# A number that comes from a timing is no more exact than this.
_MEASURED_DIGITS = 2


def shuffled(table: pd.DataFrame) -> pd.DataFrame:
    """Return the user's rows in the order in which they are asked, so that those asked first are a fair sample."""
    return table.iloc[np.random.default_rng(0).permutation(len(table))]


def rows_deadline(time_limit: float | None) -> Deadline:
    """Return when to stop asking about the user's own rows."""
    if time_limit is None:
        return Deadline()
    return Deadline(_ROWS_TIME_SHARE * max(time_limit, _MIN_SECONDS / _TIME_SHARE))


def default_max_queries(model: TextModel, table: pd.DataFrame, time_limit: float | None) -> int:
    """Time a model on some of the user's rows, and return how many texts to ask it about in all.

    The number for a fast model depends only on that of the rows, so that the same seed gives the same rules.

    Parameters
    ----------
    model : TextModel
        The model. It keeps the answers that it gives while it is timed, and they count towards the result.
    table : DataFrame
        The user's rows, as `Layout.table` returns them.
    time_limit : float or None
        The seconds for the whole extraction.
    """
    seconds = _DEFAULT_SECONDS if time_limit is None else max(_TIME_SHARE * time_limit, _MIN_SECONDS)
    wanted = len(table) + int(np.clip(_EDITS_PER_ROW * len(table), _MIN_EDITS, _MAX_EDITS))
    asked_before = model.asked
    _time_model(model, shuffled(table), wanted, seconds)
    if wanted * model.seconds_per_text <= seconds:
        return wanted
    affordable = int(rounded(seconds / model.seconds_per_text, _MEASURED_DIGITS))
    return min(wanted, max(affordable, model.asked - asked_before, 1))


def _time_model(model: TextModel, rows: pd.DataFrame, wanted: int, seconds: float) -> None:
    most_rows = FIRST_BATCH * 2**_TIMED_BATCHES
    rows = rows.iloc[:most_rows]
    start = time.perf_counter()
    for batch in range(_TIMED_BATCHES):
        model.ask(rows, Allowance(FIRST_BATCH * 2**batch, wanted))
        # The first batch warms the model up, so the speed is told by another, if there is time for one.
        share = _TIMING_SHARE if batch else _TIME_SHARE
        if time.perf_counter() - start > share * seconds:
            return
