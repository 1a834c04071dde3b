"""A text model as a `Network` over encoded rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix, canonical, dense, stack
from rulelens._core.progress import lasting_progress
from rulelens.errors import counted
from rulelens.networks.adapters.decoding import RowDecoder
from rulelens.networks.base import Network, strata_of
from rulelens.networks.text.layout import with_texts
from rulelens.networks.text.model import Allowance, TextModel
from rulelens.networks.text.nearest import NearestRows, edit_to_rows
from rulelens.networks.text.random_edits import TextEditor, draw_own_class, draw_pairs
from rulelens.schema import Schema

# Edits are made this many at a time, which bounds their memory.
_ROUND_EDITS = 25_000
# When no more than this share of a round's edits are new, the texts have few other edits left.
_MIN_NEW_SHARE = 0.05
# Splices within a class are like new texts, and those of two classes show where the boundary lies.
_OWN_CLASS_SHARE = 0.5


class TextNetwork(Network):
    """Asks a model about strings, whatever it is asked about itself.

    Parameters
    ----------
    model
        The model, which has answered these rows.
    table
        The user's rows as `TextLayout.table` returns them, or a sample. The index holds their positions in ``X``.
    text_columns
        The label in ``table`` of each vocabulary's column.
    schema, matrix
        The features of the rows, and the rows encoded.
    max_queries, queries_left
        The whole budget, and what the user's own rows have left of it.
    """

    def __init__(
        self,
        model: TextModel,
        table: pd.DataFrame,
        text_columns: list[Any],
        schema: Schema,
        matrix: Matrix,
        max_queries: int,
        queries_left: float,
    ) -> None:
        answers = model.all_answers(table)
        super().__init__(schema, model.scorer.classes, output=model.scorer.output._replace(max_queries=max_queries))
        self.remember(matrix, answers)
        self.model = model
        self.origins = table.index.to_numpy()
        self.queries_left = queries_left
        self._table = table
        self._text_columns = text_columns
        self._rows = _without_zeros(matrix)
        self._strata = strata_of(answers, self.output)
        self._max_queries = max_queries

    def edits(
        self, origins: Array, count: int, rng: np.random.Generator, deadline: Deadline | None = None
    ) -> tuple[Matrix, Array]:
        """Ask the model about random edits of some of the user's rows.

        Parameters
        ----------
        origins
            The positions in ``X`` of the rows to edit. No other row lends a word or a cell.
        count
            The most edits. There are fewer if the queries or the time run out, or if the texts have no more.
        rng
            The source of the edits.
        deadline
            When to stop asking.

        Returns
        -------
        rows
            The edits, encoded. They differ from one another and from the rows that they come from.
        answers
            The model's answers for them.
        """
        sources = self._table.index.get_indexer(pd.Index(origins))
        matrices = [self._rows[:0]]
        answers = [np.empty((0, len(self.classes)))]
        with lasting_progress("Asking about edited texts", int(min(count, self.queries_left)), "text") as bar:
            allowance = Allowance(self.queries_left, self._max_queries, deadline, bar)
            for edits in self._rounds_of_edits(sources, count, rng):
                self.model.ask(edits, allowance)
                answered, found = self.model.answers(edits)
                if len(answered):
                    matrices.append(self.schema.encode(edits.iloc[answered]))
                    answers.append(found)
                if allowance.is_spent:
                    break
        self.queries_left = allowance.queries
        rows = stack(matrices)
        if rows.shape[0] < count:
            self.model.warn_of_failure(f"the rules learn from only {counted(rows.shape[0], 'edited text')}")
        return rows, np.concatenate(answers)

    def labels(self, matrix: Matrix) -> Array:
        """Return the class index for each of `probabilities`, which count only new texts as queries."""
        return self.probabilities(matrix).argmax(axis=1)

    def answers(self, matrix: Matrix) -> Array:
        """Return the model's answers for the real text nearest to each encoded row, edited to match it.

        A row that no text can match, such as one with a phrase but without its words, gets the nearest that can.
        An edit that the model cannot answer keeps the answer of the real text, so that the search is not lost.
        """
        if matrix is self._known_rows or matrix.shape[0] == 0:
            return super().answers(matrix)
        queries = _without_zeros(matrix)
        sources = self._index.find(queries)
        table = self._as_texts(queries, sources)
        new_count = self.model.new_text_count(table)
        available = self.queries_left
        self._spend_queries(new_count)
        with lasting_progress("Asking about edited texts", None, "text") as bar:
            allowance = Allowance(available, self._max_queries, bar=bar)
            self.model.ask(table, allowance)
        self.queries_left = allowance.queries
        answers = self._known_answers[sources]
        answered, found = self.model.answers(table)
        answers[answered] = found
        if len(answered) < len(table):
            self.model.warn_of_failure("some edited texts take the answer of the text that they were made from")
        return answers

    def _answers(self, matrix: Matrix) -> Array:
        return self.answers(matrix)

    def _rounds_of_edits(self, sources: Array, count: int, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
        """Yield tables of distinct edits of some rows, until there are ``count`` or the rows have few more."""
        editors = {label: TextEditor(self._table[label].iloc[sources].tolist()) for label in self._text_columns}
        seen = set(self.model.layout.keys(self._table.iloc[sources]))
        round_size = min(count, _ROUND_EDITS)
        wanted = count if len(sources) else 0
        while wanted > 0:
            edits = self._unseen(self._random_edits(sources, editors, round_size, rng), seen)
            yield edits.iloc[:wanted]
            wanted -= len(edits)
            if len(edits) <= _MIN_NEW_SHARE * round_size:
                return

    def _random_edits(
        self, sources: Array, editors: dict[Any, TextEditor], count: int, rng: np.random.Generator
    ) -> pd.DataFrame:
        bases, partners = draw_pairs(self._strata[sources], count, rng)
        has_own_class = rng.random(count) < _OWN_CLASS_SHARE
        partners = np.where(has_own_class, draw_own_class(self._strata[sources], bases, rng), partners)
        texts = {label: editor.edit(bases, partners, rng) for label, editor in editors.items()}
        # Half of the edits take their other cells from the partner, which tells the effect of those from the text's.
        cell_rows = np.where(rng.random(count) < 0.5, bases, partners)
        edits = with_texts(self._table.iloc[sources[cell_rows]].reset_index(drop=True), texts)
        has_words = [any(row_texts) for row_texts in zip(*texts.values(), strict=True)]
        return edits[has_words]

    def _unseen(self, edits: pd.DataFrame, seen: set[Hashable]) -> pd.DataFrame:
        """Return one of each edit whose key is not among those seen, and add the keys to them."""
        positions = []
        for position, key in enumerate(self.model.layout.keys(edits)):
            if key not in seen:
                seen.add(key)
                positions.append(position)
        return edits.iloc[positions]

    @cached_property
    def _index(self) -> NearestRows:
        return NearestRows(self._rows, self.schema)

    def _as_texts(self, queries: sparse.csr_array, sources: Array) -> pd.DataFrame:
        """Return the user's rows at the positions ``sources``, each edited to match an encoded row."""
        table = self._table.iloc[sources].reset_index(drop=True)
        start = self.schema.tabular_count
        if start:
            table = self._with_cells(table, dense(queries[:, :start]))

        texts = {}
        for label, vocabulary in zip(self._text_columns, self.schema.vocabularies, strict=True):
            words = slice(start, start + len(vocabulary.terms))
            start = words.stop
            texts[label] = edit_to_rows(table[label].tolist(), vocabulary, queries[:, words])
        return with_texts(table, texts)

    def _with_cells(self, table: pd.DataFrame, encoded: Array) -> pd.DataFrame:
        """Return rows whose cells beside the texts have these encoded values. Hidden columns stay as they are."""
        cells = self._decode(encoded)
        changed = table.copy(deep=False)
        for label in cells.columns:
            if str(label) not in self.schema.hidden:
                changed[label] = cells[label]
        return changed

    @cached_property
    def _decode(self) -> RowDecoder:
        count = self.schema.tabular_count
        cells = self._table.drop(columns=self._text_columns)
        return RowDecoder(cells, self.schema.subset(np.arange(count)), dense(self._rows[:, :count]))


def _without_zeros(matrix: Matrix) -> sparse.csr_array:
    """Return rows as a sparse matrix that stores no zero, so that equal rows are stored alike."""
    rows = canonical(matrix).copy()
    rows.eliminate_zeros()
    return rows
