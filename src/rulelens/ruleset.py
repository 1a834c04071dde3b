"""The rules as users hold them."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from rulelens._core.safe_csv import csv_text
from rulelens.explanations import deciding_rule as explanation
from rulelens.explanations.counterfactual import TIME_LIMIT, Counterfactual, find
from rulelens.exports import dot, python, svg, table, text
from rulelens.exports.picture import Picture
from rulelens.exports.sql import expression as sql
from rulelens.rules import storage
from rulelens.rules.model import CurvePoint, RuleModel
from rulelens.schema.user_rows import UserRows

if TYPE_CHECKING:
    from rulelens.evaluation.metrics import Evaluation


class RuleSet(RuleModel):
    """Rules as users hold them: a `RuleModel` that can also explain rows and export itself."""

    def explain(self, X: Any) -> pd.DataFrame:
        """Return, on the index of ``X``, each row's rule: its ``number``, its text as ``rule`` and its ``label``.

        ``values`` is a dict of the row's values for the features in that rule, without the words that it lacks.
        A single row also gets its `counterfactual` as ``change`` and ``new_label``; `rulelens.explain` checks
        that against the network.
        """
        rows = UserRows(X, self.schema, self.encode(X))
        explained = explanation.explain(self, rows)
        if len(explained) != 1:
            return explained
        return explanation.with_change(explained, find(self, rows, None, (), TIME_LIMIT))

    def counterfactual(
        self, row: Any, *, to: Any = None, fixed: Collection[str] = (), time_limit: float = TIME_LIMIT
    ) -> Counterfactual | None:
        """Return the smallest change to one row that alters the rules' answer, or None if none was found.

        Parameters
        ----------
        to : the class to reach; by default, any other
        fixed : columns that must keep their values
        time_limit : seconds to spend on the smallest change; after that, as many again on any change
        """
        return find(self, UserRows(row, self.schema, self.encode(row)), to, fixed, time_limit)

    def feature_values(self, X: Any) -> pd.DataFrame:
        """Return the columns that `to_sql` and `to_python` read, with a column for each word drawn from a text."""
        return explanation.feature_values(self, UserRows(X, self.schema, self.encode(X)))

    def to_frame(self, limit: int | None = None) -> pd.DataFrame:
        """Return a row per rule, numbered from 1, or only the first ``limit``. Over 100,000 rules need a limit."""
        return table.to_frame(self, limit)

    def to_text(self, limit: int = 10_000) -> str:
        """Return the rules as text, cut short with their count stated if there are more than ``limit``."""
        return text.to_text(self, limit)

    def to_csv(self, limit: int | None = None) -> str:
        """Return `to_frame` as CSV in which no cell is a formula."""
        return csv_text(self.to_frame(limit), index=True)

    def to_sql(self, table: str | None = None, columns: Mapping[str, str] | None = None) -> str:
        """Return one CASE expression for SQLite, PostgreSQL and DuckDB.

        ``table`` qualifies each column, and ``columns`` maps features to their names in the database.
        """
        return sql.to_sql(self, table, columns or {})

    def to_python(self) -> str:
        """Return a module with ``predict(row: dict)`` that needs only the standard library."""
        return python.to_python(self)

    def to_dot(self, limit: int | None = None) -> str:
        """Return the graph for Graphviz, or only ``limit`` of its tests. Long conditions are shortened."""
        return dot.to_dot(Picture(self, limit))

    def to_svg(self, limit: int | None = None) -> str:
        """Return the graph as a flow chart, or only ``limit`` of its tests. Long conditions are shortened."""
        return svg.to_svg(Picture(self, limit))

    def to_html(
        self,
        evaluation: Evaluation | None = None,
        *,
        title: str | None = None,
        estimates: Mapping[str, Sequence[float]] | None = None,
    ) -> str:
        """Return a self-contained report, which holds no row of the data.

        Parameters
        ----------
        evaluation : what `rulelens.evaluate` returned for these rules; without it, figures are on the training rows
        estimates : further headline figures by name, each as a share for every fold of a cross-validation
        """
        from rulelens.report import page as report

        return report.to_html(self, evaluation, title, estimates)

    def _repr_html_(self) -> str:
        from rulelens.report import page as report

        return report.framed(self.to_html())

    def __str__(self) -> str:
        return self.to_text(limit=200)

    def __repr__(self) -> str:
        return f"<RuleSet of {self.graph.rule_count:,} rules by {self.method or 'hand'}>"


def load(path: str | os.PathLike[str]) -> RuleSet:
    """Read rules that `RuleSet.save` wrote. Nothing in the file is run as code."""
    graph, schema, classes, support, method, curve, model_output, seeks_proofs = storage.read(path)
    return RuleSet(
        graph, schema, classes, support, method, [CurvePoint(*point) for point in curve], model_output, seeks_proofs
    )
