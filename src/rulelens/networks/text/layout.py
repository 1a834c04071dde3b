"""Which columns of the user's rows hold text, and the form in which a model takes those rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from rulelens.errors import InputError, quote_some
from rulelens.networks.adapters.columns import select_model_columns
from rulelens.networks.private_columns import find_text_columns, holds_strings
from rulelens.schema.inference import require_distinct_names
from rulelens.schema.matching import match_columns
from rulelens.schema.tables import TEXT_COLUMN, are_texts, as_table
from rulelens.schema.vocabulary import as_strings

Form = Literal["list", "series", "array", "table"]


@dataclass(frozen=True)
class TextLayout:
    """The columns that a model gets.

    Attributes
    ----------
    columns
        Their labels, in the model's order.
    text_columns
        The labels of those that hold text.
    form
        Whether the model takes a table, or else the container in which it takes the strings of its one column.
    may_ignore_text
        Whether only the model's answers can show that it reads the text columns.
    categories
        The values that the model's encoder knows, by the position of each column that it treats as categories.
    """

    columns: tuple[Any, ...]
    text_columns: tuple[Any, ...]
    form: Form
    may_ignore_text: bool = False
    categories: Mapping[int, list[Any]] = field(default_factory=dict)

    @classmethod
    def of_strings(cls, table: pd.DataFrame, named: Sequence[str] | None, form: Form = "list") -> TextLayout:
        """Return the layout of a model that takes strings, and so gets one column of a table.

        ``named`` are the table's text columns, if the caller knows them.
        """
        with_strings = [label for label, column in table.items() if holds_strings(column)]
        for candidates in list(table.columns), with_strings, text_columns_of(table, named):
            if len(candidates) == 1:
                return cls(tuple(candidates), tuple(candidates), form)
        if TEXT_COLUMN in with_strings:
            return cls((TEXT_COLUMN,), (TEXT_COLUMN,), form)
        example = (with_strings or [TEXT_COLUMN])[0]
        raise InputError(
            f"the model takes one text for a row, but the data has the columns {quote_some(table.columns)}. "
            f"Give the column of texts alone, as in X[{example!r}] (in a command, --drop the others)"
        )

    def table(self, X: Any) -> pd.DataFrame:
        """Return the columns of some rows, numbered from 0. Each text is a string, and a missing one is empty."""
        table = as_table(X)
        require_distinct_names(map(str, table.columns))
        if not (are_texts(X) and len(self.columns) == 1):
            table = select_model_columns(table, [str(label) for label in self.columns])
        table = table.set_axis(list(self.columns), axis=1).reset_index(drop=True)
        return with_texts(table, {label: as_strings(table[label]) for label in self.text_columns})

    def keys(self, table: pd.DataFrame) -> list[Hashable]:
        """Return, for each row of a `table`, a value that is equal for equal rows."""
        parts = [table[label].tolist() for label in self.text_columns]
        others = table.drop(columns=list(self.text_columns))
        if others.shape[1]:
            parts.append(pd.util.hash_pandas_object(others, index=False).tolist())
        return parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))

    def as_taken(self, table: pd.DataFrame) -> Any:
        """Return the rows of a `table` in the model's form."""
        rows = table.reset_index(drop=True)
        if self.form == "table":
            return rows
        texts = rows.iloc[:, 0]
        if self.form == "series":
            return texts
        return texts.to_numpy(copy=True) if self.form == "array" else texts.tolist()


def form_of(texts: Any) -> Form:
    """Return the form in which the user gave bare texts."""
    if isinstance(texts, pd.Series):
        return "series"
    return "array" if isinstance(texts, np.ndarray) else "list"


def text_columns_of(table: pd.DataFrame, named: Sequence[str] | None) -> list[Any]:
    """Return the labels of the columns with these names, or without names, of those that hold free text."""
    if named is None:
        return table.columns[find_text_columns(table)].tolist()
    matches = match_columns(named, [str(label) for label in table.columns]).values()
    return [label for label in table.columns if str(label) in matches]


def with_texts(table: pd.DataFrame, texts: Mapping[Any, list[str]]) -> pd.DataFrame:
    """Return a table with other strings in some of its columns."""
    changed = table.copy(deep=False)
    for label, strings in texts.items():
        changed[label] = pd.Series(strings, index=table.index, dtype=object)
    return changed
