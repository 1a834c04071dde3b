"""Rules as a fitted classifier: the graph with its schema, classes and counts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import pandas as pd

from rulelens._core.atomic_files import write_text
from rulelens._core.matrix import Array, Matrix
from rulelens.rules import storage
from rulelens.rules.estimator import FittedClassifier
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.model_output import ModelOutput
from rulelens.rules.size import Size, measure
from rulelens.rules.support import Support
from rulelens.schema import Schema, Spelling


class CurvePoint(NamedTuple):
    """The fidelity of one size of rule set, on rows that its search did not fit."""

    rule_count: int
    term_count: int
    fidelity: float


class RuleModel(FittedClassifier):
    """Rules over the user's columns and class labels; immutable, and independent of the network.

    Attributes
    ----------
    graph : the decision graph, over encoded rows and class indices
    schema : the features
    classes_ : the model's class labels
    support : the network's answers on the training rows, by rule
    method : the name of the extraction method
    model_output : how the model's answers were read, if that is known
    seeks_proofs : whether the method tried to prove each rule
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
        seeks_proofs: bool = False,
    ) -> None:
        self.seeks_proofs = seeks_proofs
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
        seeks_proofs: bool = False,
    ) -> Self:
        """Return the graph's rules with their support on encoded rows, whose class indices are ``labels``."""
        support = Support.count(Evaluator(graph, schema).positions(rows), labels, len(classes))
        return cls(graph, schema, classes, support, method, curve, model_output, seeks_proofs)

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
        """Whether each rule is shown as proven or estimated, also when proofs were sought and none was found."""
        return self.seeks_proofs or self.graph.has_proofs

    def with_spelling(self, spelling: Spelling) -> Self:
        """Return the same rules for rows that are written in another way."""
        schema = replace(self.schema, spelling=spelling)
        return type(self)(
            self.graph,
            schema,
            self.classes_,
            self.support,
            self.method,
            self._curve,
            self.model_output,
            self.seeks_proofs,
        )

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

    def to_json(self) -> str:
        """Return the contents of a rules file."""
        contents = storage.Contents(
            self.graph,
            self.schema,
            self.classes_,
            self.support,
            self.method,
            self._curve,
            self.model_output,
            self.seeks_proofs,
        )
        return storage.dumps(contents)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rules as JSON, for `load`."""
        write_text(path, self.to_json())
