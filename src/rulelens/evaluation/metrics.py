"""How well rules agree with a network, and with the true labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any, Unpack

import numpy as np
import pandas as pd

from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array, Matrix
from rulelens._core.weights import effective_count, weights_at
from rulelens.errors import InputError, counted, quote_some
from rulelens.evaluation.agreement import Agreement, RareClass
from rulelens.evaluation.closeness import Closeness
from rulelens.evaluation.drift import Drift, measure_drift
from rulelens.networks.base import LARGEST_NUMBER
from rulelens.networks.model_settings import AnswerSettings, refuse_unknown
from rulelens.networks.oracle import Oracle
from rulelens.networks.problem import Problem
from rulelens.networks.weighted_rows import WeightedRows, weighted_rows
from rulelens.rules.arguments import check_arguments
from rulelens.rules.model import RuleModel
from rulelens.rules.model_output import ModelOutput
from rulelens.rules.size import Size

# These stand in place of a class index among the true labels.
OTHER_CLASS = -1  # The label is none of the model's classes, so every answer is wrong.
NO_LABEL = -2  # The label is not known, so the row does not count towards accuracy.


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How rules did on one set of rows. `rulelens.evaluate` returns it, and `RuleSet.to_html` can show it.

    If the rows have weights, every share and mean is weighted, and the tables add up weights in place of rows.

    For rules that give a number, fidelity and accuracy are R², which is 1 for exact answers and 0 for always giving
    the mean. The figures on classes are then None or empty, and those on gaps and errors are None for classes.

    Attributes
    ----------
    row_count : int
        The number of rows, whatever their weights. Those of weight 0 are not counted.
    labelled_count : int
        The number of rows whose true label is known.
    fidelity : float
        The share of rows on which the rules give the network's class, or their R² against its number.
    baseline_fidelity : float
        The fidelity of always giving the ``commonest_class``, or the mean. Rules tell something only if they beat it.
    commonest_class : object
        The label of the class that the network gives most often.
    rare_class : RareClass or None
        The ``label``, ``share``, ``precision`` and ``recall`` of the network's rarest class, if its commonest has over
        five times as many rows.
    accuracy : float or None
        The share of labelled rows on which the rules give the true class, or their R² against the true target. It is
        None without labels.
    network_accuracy : float or None
        The same for the network.
    closeness : Closeness or None
        Each row's ``rule_numbers``, ``network_numbers`` and ``true_numbers``, if the rules give a number.
    terms_read : float
        The mean number of terms that a reader checks to decide a row.
    size : Size
        The size of the rules.
    per_class : DataFrame
        For each class: the ``rows`` that the network gives it, and the rules' ``precision`` and ``recall`` against the
        network. ``fidelity`` is another name for that recall. With labels, also the ``accuracy`` on the rows that truly
        have the class.
    confusion : DataFrame
        The number of rows by the network's class (index) and the rules' class (columns).
    effective_count : float
        The number of rows of equal weight that would give figures as precise. Without weights it is ``row_count``.
    is_weighted : bool
        Whether the rows had weights.
    decision : str
        How the model's answers were turned into what the rules are compared with, in one sentence.
    is_plain_decision : bool
        Whether that is simply the model's best class or only number, with no threshold or label chosen.
    drift : Drift or None
        Which rules' coverage, agreement or gap has moved beyond chance since they were counted. It is None if they have
        no counts, as after an edit of their file.
    """

    row_count: int
    terms_read: float
    size: Size
    effective_count: float
    is_weighted: bool
    decision: str
    is_plain_decision: bool
    labelled_count: int
    fidelity: float
    accuracy: float | None = None
    network_accuracy: float | None = None
    baseline_fidelity: float = 0.0
    commonest_class: Any = None
    rare_class: RareClass | None = None
    per_class: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    closeness: Closeness | None = None
    drift: Drift | None = None

    @property
    def gives_number(self) -> bool:
        """Whether the rules give a number, so that ``fidelity`` and ``accuracy`` are R²."""
        return self.closeness is not None

    @property
    def fidelity_interval(self) -> tuple[float, float]:
        """A 95% confidence interval for ``fidelity``. That of a share is Wilson's, on the ``effective_count``."""
        if self.closeness is not None:
            return self.closeness.fidelity_interval
        low, high = wilson_interval(self.fidelity * self.effective_count, self.effective_count)
        return float(low), float(high)

    @property
    def mean_gap(self) -> float | None:
        """The mean absolute gap between the rules' number and the network's."""
        return None if self.closeness is None else self.closeness.gaps.mean

    @property
    def p95_gap(self) -> float | None:
        """The 95th percentile of the absolute gap between the rules' number and the network's."""
        return None if self.closeness is None else self.closeness.gaps.p95

    @property
    def mean_error(self) -> float | None:
        """The mean absolute gap between the rules' number and the true target."""
        errors = None if self.closeness is None else self.closeness.errors
        return None if errors is None else errors.mean

    @property
    def p95_error(self) -> float | None:
        """The 95th percentile of the absolute gap between the rules' number and the true target."""
        errors = None if self.closeness is None else self.closeness.errors
        return None if errors is None else errors.p95

    @property
    def network_mean_error(self) -> float | None:
        """The mean absolute gap between the network's number and the true target."""
        errors = None if self.closeness is None else self.closeness.network_errors
        return None if errors is None else errors.mean

    @property
    def network_p95_error(self) -> float | None:
        """The 95th percentile of the absolute gap between the network's number and the true target."""
        errors = None if self.closeness is None else self.closeness.network_errors
        return None if errors is None else errors.p95

    def __repr__(self) -> str:
        figures = [f"fidelity={self.fidelity:.4f}"]
        if self.closeness is None:
            figures.append(f"baseline={self.baseline_fidelity:.4f}")
        else:
            figures += [f"mean_gap={self.mean_gap:.4g}", f"p95_gap={self.p95_gap:.4g}"]
        if self.accuracy is not None:
            figures.append(f"accuracy={self.accuracy:.4f}")
        figures += [f"length={self.size.length}", f"rules={self.size.rule_count}", f"rows={self.row_count}"]
        if self.is_weighted:
            figures.append(f"effective_rows={self.effective_count:.0f}")
        if not self.is_plain_decision:
            figures.append(f"decision={self.decision!r}")
        if self.drift is not None and not self.drift.moved.empty:
            figures.append(f"moved_rules={len(self.drift.moved)}")
        return f"Evaluation({', '.join(figures)})"


def evaluate(
    rules: RuleModel,
    model: Any,
    X: Any,
    y: Sequence[Any] | Array | pd.Series | None = None,
    *,
    sample_weight: Any = None,
    **model_settings: Unpack[AnswerSettings],
) -> Evaluation:
    """Compare rules with the model that they imitate, and with the true labels if those are given.

    Parameters
    ----------
    rules : RuleSet
        The rules to evaluate.
    model : object
        The model, in any form that `rulelens.extract` takes.
    X : table, array or sparse matrix
        Rows that the model takes. Use rows that the rules were not fitted on, such as a test set.
    y : sequence, optional
        The true label of each row, with None where it is not known. For rules that give a number, each row's true
        number; if they give a probability, its true class, which counts as 1 or 0.
    sample_weight : array-like, optional
        How much each row counts in every figure.
    **model_settings
        ``output``, ``threshold``, ``label``, ``max_queries`` and ``trust_pickle``, as in `rulelens.extract`. By default
        the model is read as the rules remember.

    Returns
    -------
    Evaluation
        Fidelity beside its trivial baseline, accuracy and size, with figures for each class and a confusion matrix.
        For a number it has R² and the gaps. Its ``drift`` says which rules have moved since they were counted.

    Examples
    --------
    >>> import rulelens
    >>> def model(rows):
    ...     return np.where(rows["age"] > 40, "old", "young")
    >>> rules = rulelens.extract(model, pd.DataFrame({"age": range(20, 60)}), method="cart")
    >>> X_test = pd.DataFrame({"age": [25, 35, 45, 55]})
    >>> rulelens.evaluate(rules, model, X_test, y=["young", "old", "old", "old"])
    Evaluation(fidelity=1.0000, baseline=0.5000, accuracy=0.7500, length=1, rules=2, rows=4)
    """
    check_arguments("evaluate(rules, model, X)", rules, X)
    refuse_unknown("evaluate", model_settings, AnswerSettings)
    given = weighted_rows(model, X, sample_weight)
    y = kept_labels(y, given)
    rows = checked_rows(rules, given.X, y)
    oracle = Oracle(rules, given.model, **model_settings)
    decisions = oracle.decisions(given.X)
    evaluation = evaluate_rows(rules, rows, decisions, y, given.weights, oracle.output)
    return replace(evaluation, drift=measure_drift(rules, rows, decisions, given.weights))


def evaluate_problem(rules: RuleModel, problem: Problem, y: Any = None) -> Evaluation:
    """Evaluate rules on a problem whose rows are encoded by the rules' own schema. ``y`` is as in `evaluate`."""
    return evaluate_rows(rules, problem.rows, problem.decisions, y, problem.weights, problem.network.output)


def evaluate_rows(
    rules: RuleModel,
    rows: Matrix,
    decisions: Array,
    y: Any,
    weights: Array | None,
    output: ModelOutput | None,
) -> Evaluation:
    """Evaluate rules on rows that are already encoded and that the network has already answered.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    rows : array or sparse matrix
        The rows, encoded by the rules' schema.
    decisions : array
        The class index or the number that the network gives each row.
    y : sequence or None
        The true labels, as in `evaluate`.
    weights : array or None
        A positive weight for each row.
    output : ModelOutput or None
        How the network's answers were read. None stands for what the rules remember.
    """
    output = output or rules.model_output
    if rules.gives_number:
        truth = true_numbers(y, len(decisions), output)
        figures = _number_figures(Closeness(rules.numbers(rows), decisions, truth, weights))
    else:
        figures = _class_figures(rules, rows, decisions, y, weights)
    return Evaluation(
        row_count=len(decisions),
        terms_read=float(np.average(rules.terms_read(rows), weights=weights)),
        size=rules.size,
        effective_count=len(decisions) if weights is None else effective_count(weights),
        is_weighted=weights is not None,
        is_plain_decision=output is None or output.is_plain,
        decision="" if output is None else output.describe(rules.record.classes.tolist()),
        **figures,
    )


def _number_figures(closeness: Closeness) -> dict[str, Any]:
    """Return the fields of `Evaluation` that measure numbers."""
    errors = closeness.errors
    network_errors = closeness.network_errors
    return {
        "labelled_count": int(np.count_nonzero(~np.isnan(closeness.true_numbers))),
        "fidelity": closeness.gaps.r_squared,
        "accuracy": None if errors is None else errors.r_squared,
        "network_accuracy": None if network_errors is None else network_errors.r_squared,
        "closeness": closeness,
    }


def _class_figures(
    rules: RuleModel, rows: Matrix, network_classes: Array, y: Any, weights: Array | None
) -> dict[str, Any]:
    """Return the fields of `Evaluation` that measure classes."""
    class_count = len(rules.classes_)
    rule_classes = rules.decide(rows)
    confusion = _confusion_matrix(network_classes, rule_classes, rules.classes_, weights)
    agreement = Agreement.of(confusion)
    per_class = agreement.per_class.copy()
    per_class.insert(1, "fidelity", per_class["recall"])

    labelled_count = 0
    accuracy = None
    network_accuracy = None
    if y is not None:
        true_classes = true_indices(rules.classes_, y, len(network_classes))
        is_labelled = true_classes != NO_LABEL
        rules_are_right = rule_classes == true_classes
        network_is_right = network_classes == true_classes
        labelled_count = int(is_labelled.sum())
        labelled_weights = weights_at(weights, is_labelled)
        accuracy = float(np.average(rules_are_right[is_labelled], weights=labelled_weights))
        network_accuracy = float(np.average(network_is_right[is_labelled], weights=labelled_weights))
        per_class["accuracy"] = _accuracy_by_class(rules_are_right, true_classes, class_count, weights)

    return {
        "labelled_count": labelled_count,
        "fidelity": float(np.average(rule_classes == network_classes, weights=weights)),
        "baseline_fidelity": agreement.baseline_fidelity,
        "commonest_class": agreement.commonest_class,
        "rare_class": agreement.rare_class,
        "accuracy": accuracy,
        "network_accuracy": network_accuracy,
        "per_class": per_class,
        "confusion": confusion,
    }


def checked_rows(rules: RuleModel, X: Any, y: Any) -> Matrix:
    """Encode the user's rows ``X``. Refuse them if there are none, or if their labels ``y`` are not the model's."""
    rows = rules.encode(X)
    row_count = rows.shape[0]
    if row_count == 0:
        raise InputError("the data is empty")
    if y is not None and rules.gives_number:
        _check_numbers(y, row_count, rules.model_output)
    elif y is not None:
        _check_labels(rules.classes_, y, row_count)
    return rows


def kept_labels(y: Any, given: WeightedRows) -> Any:
    """Return the true labels without those of the rows of weight 0."""
    if y is None or given.is_kept is None:
        return y
    return _one_label_a_row(y, len(given.is_kept))[given.is_kept]


def true_indices(classes: Array, y: Any, row_count: int) -> Array:
    """Turn true labels into class indices.

    Parameters
    ----------
    classes : array
        The model's class labels.
    y : sequence
        The true labels, with None where one is not known.
    row_count : int
        How many labels there must be.

    Returns
    -------
    array
        For each row, the position of its label in ``classes``, or else `OTHER_CLASS` or `NO_LABEL`.
    """
    codes, distinct_labels = pd.factorize(_one_label_a_row(y, row_count))
    index_of_class = {label: index for index, label in enumerate(classes.tolist())}
    if not any(label in index_of_class for label in distinct_labels):
        raise InputError(
            f"none of the labels {quote_some(distinct_labels)} is one of the model's classes "
            f"{quote_some(index_of_class)}"
        )
    index_of_code = np.array([index_of_class.get(label, OTHER_CLASS) for label in distinct_labels])
    is_labelled = codes >= 0  # pandas gives a missing value a negative code.
    return np.where(is_labelled, index_of_code[codes], NO_LABEL)


def true_numbers(y: Any, row_count: int, output: ModelOutput | None) -> Array:
    """Turn a true target into floats, with NaN where it is not known. Refuse text and infinite values.

    If the model's ``output`` is a class's probability, ``y`` holds labels, and that class counts as 1 and any other
    as 0. A class's score has no true value.
    """
    if y is None or (output is not None and output.class_measure == "score"):
        return np.full(row_count, np.nan)
    if output is not None and output.class_measure is not None and output.labels:
        return _class_indicator(pd.Series(_one_label_a_row(y, row_count)), output.labels[0])

    given = np.asarray(y, dtype=object)
    if given.size != row_count:
        raise InputError(
            f"the true target y has the shape {given.shape}, but must hold a number for each of {row_count:,} rows"
        )
    cells = pd.Series(given.ravel())
    is_text = cells.map(lambda cell: not isinstance(cell, Number | np.bool_)) & cells.notna()
    if is_text.any():
        raise InputError(
            f"the rules give a number, but the true target y has {counted(int(is_text.sum()), 'cell')} of text, "
            f"such as {quote_some(cells[is_text].unique(), 3)}; give y as numbers, as with pd.to_numeric(y)"
        )
    numbers = cells.to_numpy(np.float64, na_value=np.nan)
    is_too_large = np.abs(numbers) > LARGEST_NUMBER
    if is_too_large.any():
        raise InputError(
            f"the true target y is infinite at position {is_too_large.argmax()}, or too large to be squared; "
            "leave out such rows"
        )
    return numbers


def _class_indicator(labels: pd.Series, label: Any) -> Array:
    """Return 1 for the rows that have this label, 0 for the others, and NaN for those without any."""
    known = labels.dropna()
    has_label = known == label
    if not has_label.any() and known.nunique() > 1:
        raise InputError(
            f"the rules give the probability of {label!r}, which is none of the true labels "
            f"{quote_some(known.unique())}; give y in the model's labels, or name its classes with classes= when you "
            "extract the rules"
        )
    return has_label.astype(np.float64).reindex(labels.index).to_numpy()


def _check_numbers(y: Any, row_count: int, output: ModelOutput | None) -> None:
    """Refuse a true target that says nothing of the rules' number, or that has missing cells."""
    if output is not None and output.class_measure == "score":
        raise InputError("the rules give a classifier's score, which has no true value; leave out y (--target)")
    is_missing = np.isnan(true_numbers(y, row_count, output))
    if is_missing.any():
        raise InputError(
            f"the true target y has {counted(int(is_missing.sum()), 'missing cell')}, the first at position "
            f"{is_missing.argmax()}; leave out those rows, or leave out y"
        )


def _one_label_a_row(y: Any, row_count: int) -> Array:
    labels = np.asarray(y, dtype=object)
    if labels.ndim > 1 and labels.size != len(labels):
        raise InputError(f"y has the shape {labels.shape}, but must hold one label a row; if it is one-hot, use argmax")
    if labels.size != row_count:
        raise InputError(f"there are {labels.size} labels for {row_count} rows")
    return labels.ravel()


def _accuracy_by_class(is_right: Array, true_classes: Array, class_count: int, weights: Array | None) -> Array:
    """Return for each class the share of right answers on the rows that truly have it, or NaN if there are none."""
    has_class = true_classes >= 0
    of_all = np.bincount(true_classes[has_class], weights_at(weights, has_class), class_count)
    of_right = np.bincount(true_classes[is_right], weights_at(weights, is_right), class_count)
    return of_right / np.where(of_all > 0, of_all, np.nan)


def _check_labels(classes: Array, y: Any, row_count: int) -> None:
    """Refuse labels that seem to name the classes in another way than the model, such as 1 and 2 for 0 and 1."""
    true_classes = true_indices(classes, y, row_count)
    is_unknown = true_classes == OTHER_CLASS
    absent_classes = np.setdiff1d(np.arange(len(classes)), true_classes)
    # A test set may hold a new class, or lack an old one. Only both together are suspicious.
    if is_unknown.any() and len(absent_classes) > 0:
        unknown_labels = pd.unique(np.asarray(y, dtype=object).ravel()[is_unknown])
        raise InputError(
            f"y holds the labels {quote_some(unknown_labels)}, which are none of the model's classes "
            f"{quote_some(classes.tolist())}, and lacks {quote_some(classes[absent_classes].tolist())}; "
            "give y in the model's labels, or name its classes with classes= when you extract the rules"
        )


def _confusion_matrix(
    network_classes: Array, rule_classes: Array, labels: Array, weights: Array | None
) -> pd.DataFrame:
    class_count = len(labels)
    cells = network_classes * class_count + rule_classes
    counts = np.bincount(cells, weights, minlength=class_count * class_count).reshape(class_count, class_count)
    return pd.DataFrame(counts, index=pd.Index(labels, name="network"), columns=pd.Index(labels, name="rules"))
