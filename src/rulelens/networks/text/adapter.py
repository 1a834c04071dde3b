"""Telling a model that reads raw text from others, and making a `Network` of it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Matrix
from rulelens._core.progress import lasting_progress
from rulelens.errors import InputError, counted, warn
from rulelens.networks.base import Answers, Network, are_same_answers, strata_of
from rulelens.networks.options import ModelOptions
from rulelens.networks.text.budget import default_max_queries, rows_deadline, shuffled
from rulelens.networks.text.features import schema_with_words
from rulelens.networks.text.layout import with_texts
from rulelens.networks.text.model import Allowance, TextModel
from rulelens.networks.text.network import TextNetwork
from rulelens.networks.text.opening import find_layout, open_model
from rulelens.networks.text.random_edits import draw_pairs

# To see whether a model reads a column, rows get another row's text until an answer changes. That ends after this
# many tries for each row, or this share of the budget.
_PROBES_PER_ROW = 4
_PROBE_SHARE = 0.1
_FIRST_PROBES = 32


def takes_text(model: Any, X: Any, options: ModelOptions) -> bool:
    """Return whether a model is to be asked about raw text. It is not called or loaded."""
    if isinstance(model, TextModel | TextNetwork):
        return True
    # Existing rules know whether they came from text; see `remembering`.
    named = None if options.remembered is None else ()
    return find_layout(model, X, named) is not None


def remembering(model: Any, X: Any, options: ModelOptions, text_columns: Sequence[str] | None = None) -> Any:
    """Return a text model as one that is loaded once and keeps its answers, for several calls of `adapt` and `ask`.

    Parameters
    ----------
    model, X, options
        As for `adapt`. Any other kind of model is returned as it is.
    text_columns
        The columns of ``X`` that hold text, if they are known.
    """
    if isinstance(model, TextModel):
        return model
    if isinstance(model, TextNetwork):
        return model.model
    layout = find_layout(model, X, text_columns)
    return model if layout is None else open_model(model, layout, options)


def ask(model: Any, X: Any, options: ModelOptions) -> Answers:
    """Return a text model's answers on all the user's rows."""
    text_model = remembering(model, X, options)
    table = text_model.layout.table(X)
    new_count = text_model.new_text_count(table)
    with lasting_progress("Asking about texts", new_count, "text") as bar:
        text_model.ask(table, Allowance(math.inf, new_count, bar=bar))
    text_model.warn_of_cut_texts()
    answers = text_model.all_answers(table)
    return Answers(answers, text_model.scorer.classes, text_model.scorer.output)


def adapt(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix] | None:
    """Return a text model as a network, with the encoded rows that it has answered.

    The result is None if the model turns out to ignore the text columns of a table.
    """
    text_model = remembering(model, X, options)
    layout = text_model.layout
    table = layout.table(X)
    if table.empty:
        raise InputError("the data is empty: it has no texts")
    deadline = rows_deadline(options.time_limit)
    asked_before = text_model.asked
    max_queries = options.max_queries or default_max_queries(text_model, table, options.time_limit)

    def queries_left() -> int:
        return max_queries - (text_model.asked - asked_before)

    # A model that the caller has wrapped cannot go on to another adapter.
    must_probe = layout.may_ignore_text and not isinstance(model, TextModel | TextNetwork)
    probe_count = min(_PROBES_PER_ROW * len(table), int(_PROBE_SHARE * max_queries)) if must_probe else 0
    sample = _ask_rows(text_model, table, max(queries_left() - probe_count, 0), max_queries, deadline)
    if deadline.passed and len(sample) < len(table):
        # What is recorded must repeat this sample.
        max_queries -= queries_left()

    allowance = Allowance(queries_left(), max_queries, deadline)
    probes = probe_count // len(layout.text_columns)
    text_columns = [
        label for label in layout.text_columns if not _ignores(text_model, sample, label, probes, allowance)
    ]
    if not text_columns:
        return None

    if len(sample) < len(table):
        outcome = f"the rules come from {len(sample):,} of the {counted(len(table), 'row')}"
        if not text_model.warn_of_failure(outcome) and options.max_queries is None:
            warn(f"{outcome}, because the model is slow. To use more, raise max_queries from {max_queries:,}")
    text_model.warn_of_cut_texts()
    schema, matrix = schema_with_words(sample, text_columns, options, layout.categories)
    return TextNetwork(text_model, sample, text_columns, schema, matrix, max_queries, queries_left()), matrix


def _ask_rows(model: TextModel, table: pd.DataFrame, queries: int, planned: int, deadline: Deadline) -> pd.DataFrame:
    """Ask about as many of the user's rows as the queries and the time allow, and return those with an answer."""
    new_count = model.new_text_count(table)
    with lasting_progress("Asking about texts", min(new_count, queries), "text") as bar:
        model.ask(shuffled(table), Allowance(queries, planned, deadline, bar))
    answered, _ = model.answers(table)
    return table.iloc[answered]


def _ignores(model: TextModel, table: pd.DataFrame, label: Any, probe_count: int, allowance: Allowance) -> bool:
    """Return True if no answer changes when so many rows get this column's text from rows of another class."""
    if probe_count == 0:
        return False
    before = model.all_answers(table)
    bases, partners = draw_pairs(strata_of(before, model.scorer.output), probe_count, np.random.default_rng(0))
    swapped = with_texts(table.iloc[bases].reset_index(drop=True), {label: table[label].iloc[partners].tolist()})
    start = 0
    while start < probe_count:
        stop = min(2 * start + _FIRST_PROBES, probe_count)
        model.ask(swapped.iloc[start:stop], allowance)
        answered, after = model.answers(swapped.iloc[start:stop])
        if len(answered) < stop - start or not are_same_answers(after, before[bases[start:stop]]):
            return False
        start = stop
    return True
