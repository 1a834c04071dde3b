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
# The user's own rows may take this many times as long, so that a small error in the timing does not cut them short.
_ROWS_MARGIN = 1.4
# However short the limit, rules need some answers to come from.
_MIN_SECONDS = 1.0
# The model is timed on this many batches, each twice as large as the last, unless fewer take this share of its time.
_TIMED_BATCHES = 5
_TIMING_SHARE = 0.01
_SECOND_BATCH_SHARE = 0.3
# A number that comes from a timing is no more exact than this.
_MEASURED_DIGITS = 2


def shuffled(table: pd.DataFrame) -> pd.DataFrame:
    """Return the user's rows in the order in which they are asked, so that those asked first are a fair sample."""
    return table.iloc[np.random.default_rng(0).permutation(len(table))]


def rows_deadline(time_limit: float | None) -> Deadline:
    """Return when to stop asking about the user's own rows."""
    if time_limit is None:
        return Deadline()
    return Deadline(_ROWS_MARGIN * _query_seconds(time_limit))


def default_max_queries(model: TextModel, table: pd.DataFrame, time_limit: float | None) -> int:
    """Time a model on some of the user's rows, and return how many texts to ask it about in all.

    The number for a fast model depends only on that of the rows, so that the same seed gives the same rules.

    Parameters
    ----------
    model : TextModel
        The model. It keeps the answers that it gives while it is timed, and they count towards the result.
    table : DataFrame
        The user's rows, as `TextLayout.table` returns them.
    time_limit : float or None
        The seconds for the whole extraction.
    """
    asked_before = model.asked
    _time_model(model, shuffled(table), time_limit)
    return max(max_queries_at(model.seconds_per_text, len(table), time_limit), model.asked - asked_before)


def max_queries_at(seconds_per_text: float, row_count: int, time_limit: float | None) -> int:
    """Return how many texts to ask about, for a model of this speed and so many rows of the user's."""
    seconds = _query_seconds(time_limit)
    wanted = row_count + int(np.clip(_EDITS_PER_ROW * row_count, _MIN_EDITS, _MAX_EDITS))
    if wanted * seconds_per_text <= seconds:
        return wanted
    affordable = int(rounded(seconds / seconds_per_text, _MEASURED_DIGITS))
    return int(np.clip(affordable, 1, wanted))


def _query_seconds(time_limit: float | None) -> float:
    return _DEFAULT_SECONDS if time_limit is None else max(_TIME_SHARE * time_limit, _MIN_SECONDS)


def _time_model(model: TextModel, rows: pd.DataFrame, time_limit: float | None) -> None:
    seconds = _query_seconds(time_limit)
    first_rows = rows.iloc[: FIRST_BATCH * 2**_TIMED_BATCHES]
    start = time.perf_counter()
    for batch in range(_TIMED_BATCHES):
        model.ask(first_rows, Allowance(FIRST_BATCH * 2**batch, planned=_MIN_EDITS))
        # The first batch only warms the model up, so another is worth more time.
        share = _TIMING_SHARE if batch else _SECOND_BATCH_SHARE
        if time.perf_counter() - start > share * seconds:
            return
