"""Rules as a fitted classifier or regressor, over the user's own columns, class labels and units."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from rulelens._core.atomic_files import write_text
from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError
from rulelens.rules import storage
from rulelens.rules.estimator import FittedEstimator
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Form, Graph, Leaf
from rulelens.rules.model_output import ModelOutput
from rulelens.rules.record import CurvePoint, RuleRecord
from rulelens.rules.size import Size, measure
from rulelens.rules.support import Support
from rulelens.schema import Schema, Spelling


class RuleModel(FittedEstimator):
    """Rules that predict, measure and save themselves. They never change, and do not need the network.

    Exports and explanations are built on this class, and `RuleSet` adds them as methods.

    Parameters
    ----------
    record : RuleRecord
        The rules and what is known of them.

    Attributes
    ----------
    record : RuleRecord
        As given.
    graph, schema, support, method, model_output, seeks_proofs, exclusion_cost
        The record's fields of the same names.
    gives_number : bool
        Whether the answer is a number, and not a class.
    excluded : list of str
        The columns and words that ``exclude`` kept out of the rules.
    monotone : dict of str to int
        The direction, 1 or -1, of each column in which the rules are monotone by construction.
    """

    def __init__(self, record: RuleRecord) -> None:
        self.record = record
        self.graph = record.graph
        self.schema = record.schema
        self.gives_number = record.graph.gives_number
        self.support = record.support
        self.method = record.method
        self.model_output = record.model_output
        self.seeks_proofs = record.seeks_proofs
        self.excluded = list(record.excluded)
        self.exclusion_cost = record.exclusion_cost
        self.monotone = dict(record.monotone)

    @classmethod
    def with_support(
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
        weights: Array | None = None,
        **known: Any,
    ) -> Self:
        """Return a graph's rules, with their support counted on the training rows.

        Parameters
        ----------
        rows : Matrix
            The encoded training rows.
        labels : ndarray
            The network's class index for each of them, or its number if the graph gives one.
        weights : ndarray, optional
            The positive weight of each of them.
        graph, schema, classes, method, curve, model_output, seeks_proofs, **known
            The fields of `RuleRecord`.
        """
        evaluator = Evaluator(graph, schema)
        positions = evaluator.positions(rows)
        if graph.gives_number:
            support = Support.of_numbers(positions, evaluator.numbers(rows), labels, weights)
        else:
            support = Support.count(positions, labels, len(classes), weights)
        record = RuleRecord(
            graph=graph,
            schema=schema,
            classes=classes,
            support=support,
            method=method,
            curve=tuple(curve),
            model_output=model_output,
            seeks_proofs=seeks_proofs,
            **known,
        )
        return cls(record)

    @property
    def classes_(self) -> Array:
        """The class labels. Like scikit-learn's regressors, rules that give a number have no such attribute."""
        if self.gives_number:
            raise AttributeError("these rules give a number, so they have no classes_")
        return self.record.classes

    @property
    def target(self) -> str | None:
        """The name of the number that the rules give, or None if they give a class."""
        return str(self.record.classes[0]) if self.gives_number else None

    def predict(self, X: Any) -> Array:
        """Return the class label or the number of each row.

        Parameters
        ----------
        X : table, array or sparse matrix
            A table's columns match by name, and only those that the rules mention are needed.

        Returns
        -------
        ndarray of shape (rows,)
            Labels out of ``classes_``, or floats.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> rules.predict(pd.DataFrame({"age": [25, 60]})).tolist()
        ['no', 'yes']
        """
        matrix = self.encode(X)
        if self.gives_number:
            return self.numbers(matrix)
        return self._class_of_node.take(self.evaluator.leaves(matrix))

    def predict_proba(self, X: Any) -> Array:
        """Return for each row the shares of the network's classes among the training rows of its rule.

        The rule's own class counts as one row more than the commonest class, so it always has the highest share.

        Parameters
        ----------
        X : table, array or sparse matrix
            The rows, as for `predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
            The columns are in the order of ``classes_``.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> rules.predict_proba(X[:1]).tolist()
        [[1.0, 0.0]]
        """
        matrix = self.encode(X)
        labels = self.decide(matrix)
        return self.support.probabilities(self.evaluator.positions(matrix), labels)

    def to_json(self) -> str:
        """Return the text that `save` writes.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> rules.to_json()
        '{"format": "rulelens-rules", ...'
        """
        return storage.dumps(self.record)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rules as a JSON file, which `rulelens.load` reads.

        Parameters
        ----------
        path : str or path
            The file. One that exists is replaced only once the new one is complete.

        Examples
        --------
        >>> import numpy as np, pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 40, "yes", "no"), X, method="cart")
        >>> rules.save("rules.json")
        """
        write_text(path, self.to_json())

    @cached_property
    def size(self) -> Size:
        """The length, and the number of rules, features, conditions, terms and tests."""
        return measure(self.graph)

    @property
    def form(self) -> Form:
        """What the rules are: "list", "nested" (a list whose rules share tests), "tree", "score" or "graph"."""
        return self.graph.form

    @property
    def curve(self) -> pd.DataFrame:
        """Fidelity against size on held-back rows, where the method measured it; otherwise empty."""
        return pd.DataFrame(list(self.record.curve), columns=list(CurvePoint._fields))

    @property
    def classes_without_rules(self) -> list[Any]:
        """The classes that the network gave on the training rows and that no rule gives."""
        if self.gives_number:
            return []
        rule_labels = {node.label for node in self.graph.nodes if isinstance(node, Leaf)}
        left_out = [label for label in self.support.labels if label not in rule_labels]
        return self.classes_[left_out].tolist()

    @property
    def only_class(self) -> Any:
        """The class that the network gave to every training row, or None if it gave several, or numbers."""
        network_labels = self.support.labels
        if self.gives_number or len(network_labels) != 1:
            return None
        return self.classes_[network_labels].item()

    @property
    def marks_proofs(self) -> bool:
        """Whether each rule is shown as proven or estimated. That is so even if proofs were sought in vain."""
        return self.seeks_proofs or self.graph.has_proofs

    def with_spelling(self, spelling: Spelling) -> Self:
        """Return the same rules for rows whose missing values or decimal marks are written in another way."""
        schema = replace(self.schema, spelling=spelling)
        return type(self)(replace(self.record, schema=schema))

    @cached_property
    def evaluator(self) -> Evaluator:
        """The compiled graph, for encoded rows."""
        return Evaluator(self.graph, self.schema)

    def encode(self, X: Any) -> Matrix:
        """Check and encode rows, with a warning of unseen categories. Only the columns in the rules are needed."""
        return self.schema.encode(X, self.graph.features, check=True)

    def decide(self, matrix: Matrix) -> Array:
        """Return the class index of each encoded row."""
        if self.gives_number:
            raise InputError(f"these rules give a number, {self.target}, and no classes; predict returns that number")
        return self.evaluator.labels(matrix)

    def numbers(self, matrix: Matrix) -> Array:
        """Return the number of each encoded row."""
        return self.evaluator.numbers(matrix)

    def decisions(self, matrix: Matrix) -> Array:
        """Return each encoded row's class index or number, whichever the rules give."""
        return self.evaluator.decisions(matrix)

    def terms_read(self, matrix: Matrix) -> Array:
        """Return how many terms a reader checks for each encoded row, leaving a rule at its first failed test."""
        return self.evaluator.terms_read(matrix)

    @cached_property
    def _class_of_node(self) -> Array:
        """The class label of each node, which means something only at a leaf."""
        return self.classes_[self.evaluator.node_labels]
