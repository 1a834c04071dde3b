"""The rules as users hold them."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from rulelens.files import write_text
from rulelens.matrix import Array, Matrix
from rulelens.rules import explanation, storage
from rulelens.rules.counterfactual import TIME_LIMIT, Counterfactual, find
from rulelens.rules.estimator import FittedClassifier
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.exports import dot, python, sql, svg, table, text
from rulelens.rules.exports.picture import Picture
from rulelens.rules.exports.spreadsheet import csv_text
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.model_output import ModelOutput
from rulelens.rules.rows import Rows
from rulelens.rules.size import Size, measure
from rulelens.rules.support import Support
from rulelens.schema import Schema, Spelling


class CurvePoint(NamedTuple):
    """The fidelity of one size of rule set, on rows that its search did not fit."""

    rule_count: int
    term_count: int
    fidelity: float


class RuleSet(FittedClassifier):
    """Rules over the user's columns and class labels; immutable, and independent of the network.

    Attributes
    ----------
    graph : the decision graph, over encoded rows and class indices
    schema : the features
    classes_ : the model's class labels
    support : the network's answers on the training rows, by rule
    method : the name of the extraction method
    model_output : how the model's answers were read, if that is known
    """

    def __init__(
        self,
        graph: Graph,
        schema: Schema,
        classes: Array,
        support: Support,
        method: str = "",
        curve: Sequence[CurvePoint] = (),
        model_output: ModelOutput | None = None,
    ) -> None:
        self.graph, self.schema, self.classes_, self.support, self.method = graph, schema, classes, support, method
        self._curve = tuple(curve)
        self.model_output = model_output

    @classmethod
    def counted(
        cls,
        graph: Graph,
        schema: Schema,
        classes: Array,
        rows: Matrix,
        labels: Array,
        method: str = "",
        curve: Sequence[CurvePoint] = (),
        model_output: ModelOutput | None = None,
    ) -> RuleSet:
        """Return the graph's rules with their support on encoded rows, whose class indices are ``labels``."""
        support = Support.count(Evaluator(graph, schema).positions(rows), labels, len(classes))
        return cls(graph, schema, classes, support, method, curve, model_output)

    @cached_property
    def evaluator(self) -> Evaluator:
        """The compiled graph, for encoded rows."""
        return Evaluator(self.graph, self.schema)

    @cached_property
    def size(self) -> Size:
        """The number of rules, features, conditions, terms and nodes."""
        return measure(self.graph)

    @property
    def curve(self) -> pd.DataFrame:
        """Fidelity against size on held-back rows, where the method measured it; otherwise empty."""
        return pd.DataFrame(list(self._curve), columns=list(CurvePoint._fields))

    @property
    def classes_without_rules(self) -> list[Any]:
        """The classes that the network gave on the training rows and that no rule gives."""
        given = {node.label for node in self.graph.nodes if isinstance(node, Leaf)}
        return self.classes_[[label for label in self.support.labels if label not in given]].tolist()

    @property
    def only_class(self) -> Any:
        """The class that the network gave to every training row, or None if it gave several."""
        given = self.support.labels
        return self.classes_[given].item() if len(given) == 1 else None

    @property
    def marks_proofs(self) -> bool:
        """Whether each rule is shown as proven or estimated, as BDT's are even when none could be proven."""
        return self.method == "bdt" or self.graph.has_proofs

    def with_spelling(self, spelling: Spelling) -> RuleSet:
        """Return the same rules for rows that are written in another way."""
        schema = replace(self.schema, spelling=spelling)
        return RuleSet(self.graph, schema, self.classes_, self.support, self.method, self._curve, self.model_output)

    def encode(self, X: Any) -> Matrix:
        """Check and encode rows, with a warning of unseen categories. Only the columns in the rules are needed."""
        return self.schema.encode(X, self.graph.features, check=True)

    def decide(self, matrix: Matrix) -> Array:
        """Return the class index of each encoded row."""
        return self.evaluator.labels(matrix)

    def terms_read(self, matrix: Matrix) -> Array:
        """Return how many terms a reader checks for each encoded row, leaving a rule at its first failed test."""
        return self.evaluator.terms_read(matrix)

    @cached_property
    def _node_classes(self) -> Array:
        return self.classes_[self.evaluator.node_labels]

    def predict(self, X: Any) -> Array:
        """Return the class label of each row."""
        return self._node_classes.take(self.evaluator.leaves(self.encode(X)))

    def predict_proba(self, X: Any) -> Array:
        """Return, for each row, the shares of the network's classes among the training rows of its rule."""
        matrix = self.encode(X)
        return self.support.probabilities(self.evaluator.positions(matrix), self.decide(matrix))

    def explain(self, X: Any) -> pd.DataFrame:
        """Return, on the index of ``X``, each row's rule: its ``number``, its text as ``rule`` and its ``label``.

        ``values`` is a dict of the row's values for the features in that rule, without the words that it lacks.
        A single row also gets its `counterfactual` as ``change`` and ``new_label``; `rulelens.explain` checks
        that against the network.
        """
        rows = Rows(X, self.schema, self.encode(X))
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
        return find(self, Rows(row, self.schema, self.encode(row)), to, fixed, time_limit)

    def feature_values(self, X: Any) -> pd.DataFrame:
        """Return the columns that `to_sql` and `to_python` read, with a column for each word drawn from a text."""
        return explanation.feature_values(self, Rows(X, self.schema, self.encode(X)))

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
        evaluation: Any = None,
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
        from rulelens.rules.exports import report

        return report.to_html(self, evaluation, title, estimates)

    def _repr_html_(self) -> str:
        from rulelens.rules.exports import report

        return report.framed(self.to_html())

    def to_json(self) -> str:
        """Return the contents of a rules file."""
        contents = storage.Contents(
            self.graph, self.schema, self.classes_, self.support, self.method, self._curve, self.model_output
        )
        return storage.dumps(contents)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rules as JSON, for `load`."""
        write_text(path, self.to_json())

    def __str__(self) -> str:
        return self.to_text(limit=200)

    def __repr__(self) -> str:
        return f"<RuleSet of {self.graph.rule_count:,} rules by {self.method or 'hand'}>"


def load(path: str | os.PathLike[str]) -> RuleSet:
    """Read rules that `RuleSet.save` wrote. Nothing in the file is run as code."""
    graph, schema, classes, support, method, curve, model_output = storage.read(path)
    return RuleSet(graph, schema, classes, support, method, [CurvePoint(*point) for point in curve], model_output)
