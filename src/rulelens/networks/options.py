"""What the caller says about a model and its rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rulelens._core.matrix import Matrix
from rulelens._core.validation import require, require_between, require_whole
from rulelens.networks.private_columns import find_private_columns
from rulelens.rules.model_output import ModelOutput, check_label, check_output
from rulelens.schema import Schema, Spelling, as_table
from rulelens.schema.tables import like

TRUST_HINT = "If you trust it, say so with trust_pickle=True (--trust-pickle)"


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The settings that every adapter takes.

    Attributes
    ----------
    feature_names, classes, output, threshold, label, max_queries, time_limit, trust_pickle
        As in `rulelens.extract`.
    remembered
        How existing rules read their model's output. It decides where the output has two readings, and gives
        the threshold and the label unless the caller does.
    unit
        How much of a number counts as one logit. By default it follows from the spread of the first answers.
    spelling
        How the file that the rows come from wrote its cells. None if the rows are as the model takes them.
    foreign
        The user's polars or Arrow table, if the rows came as one. The model gets its rows in the same form.
    hides_private_columns
        Whether free text and identifiers are kept out of the schema, which rules store.
    keeps_recurring_ids
        Whether a column such as ``store_id``, whose values recur often, counts as categories.
    """

    feature_names: Sequence[str] | None = None
    classes: Sequence[Any] | None = None
    output: str | None = None
    threshold: float | None = None
    label: str | int | None = None
    max_queries: int | None = None
    time_limit: float | None = None
    trust_pickle: bool = False
    remembered: ModelOutput | None = None
    unit: float | None = None
    spelling: Spelling | None = None
    foreign: Any = None
    hides_private_columns: bool = True
    keeps_recurring_ids: bool = False

    def __post_init__(self) -> None:
        check_output(self.output, self.threshold)
        check_label(self.label)
        require_whole("max_queries", self.max_queries, optional=True)
        require_between("time_limit", self.time_limit, 0, optional=True)
        require(isinstance(self.trust_pickle, bool), "trust_pickle", self.trust_pickle, "True or False")

    @property
    def asks_for_number(self) -> bool:
        """Whether the caller, or else the rules, want the model's answer as a number and not as a class."""
        if self.threshold is not None:
            return False
        if self.remembered is not None and self.remembered.kind == "number" and self.output in (None, "number"):
            return self.remembered.gives_number
        return self.output == "number"

    def threshold_for(self, kind: str, class_count: int) -> float | None:
        """Return the caller's threshold, or else that of the rules if it means the same for this output."""
        if self.threshold is not None:
            return float(self.threshold)
        remembered = self.remembered
        if remembered is None or remembered.has_own_threshold or kind == "labels" or class_count != 2:
            return None
        cuts_the_same = (remembered.kind == "number") == (kind == "number")
        return remembered.threshold if cuts_the_same else None

    def infer_schema(self, X: Any, categorical: Collection[int] = ()) -> tuple[Schema, Matrix]:
        """Return the schema of the user's rows, and the rows encoded by it.

        ``categorical`` are the positions of the columns that the model treats as categories.
        """
        table = as_table(X)
        private = []
        if isinstance(table, pd.DataFrame) and self.hides_private_columns:
            private = find_private_columns(table, self.keeps_recurring_ids)
        return Schema.infer(X, self.feature_names, categorical=categorical, hidden=private, spelling=self.spelling)

    def as_given(self, rows: Any) -> Any:
        """Return rows for the model, as a table of the library that the user's own rows came in."""
        if self.foreign is None:
            return rows
        return like(self.foreign, rows)
