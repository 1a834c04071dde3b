"""How well rules agree with a network, and with true labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, quote_some
from rulelens.networks.oracle import Oracle
from rulelens.networks.problem import Problem
from rulelens.rules.model import RuleModel
from rulelens.rules.size import Size

# In place of a class index: a true label that is none of the model's classes, and a row without a label.
OTHER_CLASS = -1
NO_LABEL = -2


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


def evaluate(
    rules: RuleModel,
    model: Any,
    X: Any,
    y: Sequence[Any] | Array | pd.Series | None = None,
    *,
    output: str | None = None,
    threshold: float | None = None,
) -> Evaluation:
    """Compare rules with the model, and with the true labels if they are given.

    Parameters
    ----------
    X : rows that the model takes, such as a test set
    y : their true labels, with None where one is not known
    output, threshold : as in `rulelens.extract`; by default, what the rules remember
    """
    rows = checked_rows(rules, X, y)
    probabilities = Oracle(rules, model, output, threshold).probabilities(X)
    return evaluate_rows(rules, rows, probabilities.argmax(axis=1), y)


def evaluate_problem(rules: RuleModel, problem: Problem, y: Any = None) -> Evaluation:
    """Do as `evaluate` on rows that are already encoded by the rules' own schema."""
    return evaluate_rows(rules, problem.rows, problem.labels, y)


def checked_rows(rules: RuleModel, X: Any, y: Any) -> Matrix:
    """Encode the user's rows, and refuse them if they are none or if their labels are not the model's."""
    rows = rules.encode(X)
    if not rows.shape[0]:
        raise InputError("the data is empty")
    if y is not None:
        truth = true_indices(rules.classes_, y, rows.shape[0])
        absent = np.setdiff1d(np.arange(len(rules.classes_)), truth)
        # Either alone is harmless. Both together suggest that y counts the classes in another way.
        if (truth == OTHER_CLASS).any() and len(absent):
            unknown = pd.unique(np.asarray(y, dtype=object).ravel()[truth == OTHER_CLASS])
            raise InputError(
                f"y holds the labels {quote_some(unknown)}, which are none of the model's classes "
                f"{quote_some(rules.classes_.tolist())}, and lacks {quote_some(rules.classes_[absent].tolist())}; "
                "give y in the model's labels, or name its classes with classes= when you extract the rules"
            )
    return rows


def true_indices(classes: Array, y: Any, row_count: int) -> Array:
    """Return each true label's class index, or else `OTHER_CLASS` or `NO_LABEL`."""
    labels = np.asarray(y, dtype=object)
    if labels.ndim > 1 and labels.size != len(labels):
        raise InputError(f"y has the shape {labels.shape}, but must hold one label a row; if it is one-hot, use argmax")
    if labels.size != row_count:
        raise InputError(f"there are {labels.size} labels for {row_count} rows")
    codes, values = pd.factorize(labels.ravel())
    known = {label: index for index, label in enumerate(classes.tolist())}
    if not any(value in known for value in values):
        raise InputError(f"none of the labels {quote_some(values)} is one of the model's classes {quote_some(known)}")
    return np.array([*(known.get(value, OTHER_CLASS) for value in values), NO_LABEL])[codes]


def evaluate_rows(rules: RuleModel, rows: Matrix, taught: Array, y: Any) -> Evaluation:
    """Do as `evaluate` on encoded rows, to which the network gives the class indices ``taught``."""
    given, count = rules.decide(rows), len(rules.classes_)
    confusion = np.bincount(taught * count + given, minlength=count * count).reshape(count, count)
    per_class = pd.DataFrame({"rows": confusion.sum(axis=1)}, index=pd.Index(rules.classes_, name="label"))
    per_class["fidelity"] = confusion.diagonal() / per_class["rows"]
    accuracy = network_accuracy = None
    labelled_count = 0
    if y is not None:
        truth = true_indices(rules.classes_, y, len(taught))
        labelled_count = int((truth != NO_LABEL).sum())
        accuracy, network_accuracy = (float((answer == truth)[truth != NO_LABEL].mean()) for answer in (given, taught))
        per_class["accuracy"] = pd.Series(given == truth).groupby(truth).mean().reindex(range(count)).to_numpy()
    return Evaluation(
        row_count=len(taught),
        labelled_count=labelled_count,
        fidelity=float((given == taught).mean()),
        accuracy=accuracy,
        network_accuracy=network_accuracy,
        terms_read=float(rules.terms_read(rows).mean()),
        size=rules.size,
        per_class=per_class,
        confusion=pd.DataFrame(confusion, per_class.index.rename("network"), per_class.index.rename("rules")),
    )
