"""What the caller says about a model and its rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rulelens._core.matrix import Matrix
from rulelens.errors import InputError, quote_some
from rulelens.rules.model_output import ModelOutput, check_output
from rulelens.schema import Schema, Spelling, as_table
from rulelens.schema.columns import distinct_cells
from rulelens.schema.kinds import are_documents, kind_of_strings
from rulelens.schema.tables import like

_ROWS_PER_CATEGORY = 10


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The settings that every adapter takes.

    Attributes
    ----------
    feature_names, classes, output, threshold : as in `rulelens.extract`
    remembered : how existing rules read their model, which settles what its answers leave open
    spelling : how the file that the rows come from wrote its cells; None if they are the model's own rows
    foreign : the user's polars or Arrow table, if the rows were one
    hides_private_columns : whether texts and identifiers are kept out of the schema, which rules would store
    keeps_recurring_ids : whether a column such as ``store_id``, whose values recur often, counts as categories
    """

    feature_names: Sequence[str] | None = None
    classes: Sequence[Any] | None = None
    output: str | None = None
    threshold: float | None = None
    remembered: ModelOutput | None = None
    spelling: Spelling | None = None
    foreign: Any = None
    hides_private_columns: bool = True
    keeps_recurring_ids: bool = False

    def __post_init__(self) -> None:
        check_output(self.output, self.threshold)

    def infer_schema(self, X: Any, coded: Collection[int] = ()) -> tuple[Schema, Matrix]:
        """Return the schema and the encoded rows, keeping no value of a column of texts or identifiers.

        ``coded`` are the positions of the columns that the model treats as categories.
        """
        table = as_table(X)
        private = []
        if isinstance(table, pd.DataFrame) and self.hides_private_columns:
            for position, (name, column) in enumerate(table.items()):
                if _is_private(str(name), column, self.keeps_recurring_ids):
                    private.append(position)
        return Schema.infer(X, self.feature_names, categorical=coded, hidden=private, spelling=self.spelling)

    def as_given(self, rows: Any) -> Any:
        """Return rows for the model, as a table of the library that the user's own rows came in."""
        return rows if self.foreign is None else like(self.foreign, rows)


def private_columns_error(names: Sequence[str]) -> InputError:
    """Return the error for a model that reads texts or identifiers."""
    return InputError(
        f"the model's answers depend on free text or identifiers, in {quote_some(names)}. Rules would have to store them "
        "whole, and would say nothing about new ones. For text, give a model of the vectorised words, with their "
        "sparse matrix. If the values are categories, give the column pandas' type 'category' "
        "(--type COLUMN=category in a command)"
    )


def _is_private(name: str, column: pd.Series, keeps_recurring_ids: bool) -> bool:
    if column.dtype.kind not in "OU":
        return False
    filled = column.dropna()
    cells = distinct_cells(filled, name)[1]
    if not any(isinstance(cell, str) for cell in cells):
        return False
    strings = list(map(str, cells))
    if isinstance(column.dtype, pd.CategoricalDtype):  # The type overrules the look, except for whole texts.
        return are_documents(strings, len(filled))
    if keeps_recurring_ids and len(filled) >= _ROWS_PER_CATEGORY * len(strings):
        name = ""  # Judge it by its values alone.
    return kind_of_strings(name, strings, len(filled)) != "category"
