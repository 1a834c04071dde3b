"""How well rules agree with a network, and with true labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulelens.errors import InputError, some
from rulelens.matrix import Array
from rulelens.networks.problem import Problem
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.size import Size


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Figures on one set of rows. The accuracies are None without true labels."""

    row_count: int
    labelled_count: int
    fidelity: float
    """The share of rows on which the rules give the network's class."""
    accuracy: float | None
    """The share of labelled rows on which the rules give the true class."""
    network_accuracy: float | None
    terms_read: float
    """The mean number of terms that a reader checks to decide a row."""
    size: Size
    per_class: pd.DataFrame
    """By class: the ``rows`` that the network gives it, ``fidelity`` on those, and ``accuracy`` on its true rows."""
    confusion: pd.DataFrame
    """Row counts, by the network's class (index) and the rules' class (columns)."""

    def __repr__(self) -> str:
        accuracy = "" if self.accuracy is None else f", accuracy={self.accuracy:.4f}"
        return (
            f"Evaluation(fidelity={self.fidelity:.4f}{accuracy}, rules={self.size.rule_count}, rows={self.row_count})"
        )


def evaluate(rules: RuleSet, model: Any, X: Any, y: Sequence[Any] | Array | pd.Series | None = None) -> Evaluation:
    """Compare rules with the model, and with the true labels ``y`` if given, on rows such as a test set."""
    return _evaluation(rules, rules.encode(X), problem_for(rules, model, X), y)


def evaluate_problem(rules: RuleSet, problem: Problem, y: Any = None) -> Evaluation:
    """Do as `evaluate` on rows that are already encoded by the rules' own schema."""
    return _evaluation(rules, problem.rows, problem, y)


def problem_for(rules: RuleSet, model: Any, X: Any) -> Problem:
    """Adapt the model that rules came from to new rows, with its classes named and ordered as in the rules."""
    names = rules.schema.names
    if isinstance(X, pd.DataFrame) and set(names) <= (columns := {str(name): name for name in X.columns}).keys():
        X = X[[columns[name] for name in names]]
    problem = Problem.of(model, X, classes=rules.classes_.tolist())
    own = np.asarray(getattr(model, "classes_", problem.classes)).tolist()
    if own != rules.classes_.tolist() and set(own) & set(rules.classes_.tolist()):
        raise InputError(f"the model has the classes {some(own)}, but the rules have {some(rules.classes_.tolist())}")
    return problem


def true_indices(classes: Array, y: Any, row_count: int) -> Array:
    """Return each true label's class index: -1 for a class that the model lacks, and -2 for no label."""
    labels = np.asarray(y, dtype=object).ravel()
    if len(labels) != row_count:
        raise InputError(f"there are {len(labels)} labels for {row_count} rows")
    codes, values = pd.factorize(labels)
    known = {label: index for index, label in enumerate(classes.tolist())}
    if not any(value in known for value in values):
        raise InputError(f"none of the labels {some(values)} is one of the model's classes {some(known)}")
    return np.array([*(known.get(value, -1) for value in values), -2])[codes]


def _evaluation(rules: RuleSet, rows: Any, problem: Problem, y: Any) -> Evaluation:
    if not len(problem):
        raise InputError("the data is empty")
    given, taught, count = rules.decide(rows), problem.labels, len(rules.classes_)
    confusion = np.bincount(taught * count + given, minlength=count * count).reshape(count, count)
    per_class = pd.DataFrame({"rows": confusion.sum(axis=1)}, index=pd.Index(rules.classes_, name="label"))
    per_class["fidelity"] = confusion.diagonal() / per_class["rows"]
    accuracy = network_accuracy = None
    labelled_count = 0
    if y is not None:
        truth = true_indices(rules.classes_, y, len(problem))
        labelled_count = int((truth != -2).sum())
        accuracy, network_accuracy = (float((answer == truth)[truth != -2].mean()) for answer in (given, taught))
        per_class["accuracy"] = pd.Series(given == truth).groupby(truth).mean().reindex(range(count)).to_numpy()
    return Evaluation(
        row_count=len(problem),
        labelled_count=labelled_count,
        fidelity=float((given == taught).mean()),
        accuracy=accuracy,
        network_accuracy=network_accuracy,
        terms_read=float(rules.terms_read(rows).mean()),
        size=rules.size,
        per_class=per_class,
        confusion=pd.DataFrame(confusion, per_class.index.rename("network"), per_class.index.rename("rules")),
    )
