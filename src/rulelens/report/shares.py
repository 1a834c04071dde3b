"""The report's shares of rows, such as fidelity and accuracy, with their 95% confidence intervals."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array
from rulelens.evaluation.agreement import Agreement
from rulelens.evaluation.metrics import Evaluation
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.rules.model import RuleModel

# The quantile at the upper end of a two-sided 95% interval.
_UPPER_QUANTILE = 0.975
# How many pairs of classes are listed when there are too many classes for a confusion matrix.
_MAX_DISAGREEMENTS = 20


class Share(NamedTuple):
    """A share of rows, and the ends of its interval. What is not known is NaN."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: float, total: int) -> Share:
        """Return the share of ``hits`` among ``total`` rows, with Wilson's interval."""
        value = hits / total if total else math.nan
        low, high = wilson_interval(hits, total)
        return cls(value, float(low), float(high))

    @property
    def has_interval(self) -> bool:
        """Whether the ends of the interval are known."""
        return not math.isnan(self.low)


class HeadlineFigure(NamedTuple):
    """A share at the top of the report, with words for the rows that it was measured on."""

    name: str
    measured_on: str
    share: Share
    is_of_rare_class: bool = False


class ClassFidelity(NamedTuple):
    """How many rows the network puts in a class, and the share of those that the rules put there too."""

    row_count: int
    fidelity: Share


class ConfusionCell(NamedTuple):
    """How many rows get one class index from the network and another from the rules."""

    network_class: int
    rules_class: int
    row_count: int


def confusion_matrix(rules: RuleModel, evaluation: Evaluation | None) -> Array:
    """Count rows by the network's class (down) and the rules' class (across).

    These are the rows of the evaluation, or the training rows if there is none.
    """
    if evaluation is not None:
        return np.asarray(evaluation.confusion)
    class_count = len(rules.classes_)
    by_rules_class = np.zeros((class_count, class_count), np.int64)
    np.add.at(by_rules_class, rule_classes(rules.graph, rules.support.positions), rules.support.counts)
    return by_rules_class.T


def rule_classes(graph: Graph, positions: Array) -> Array:
    """Return the class index that the rule at each position gives."""
    leaf_classes = np.array([node.label for node in graph.nodes if isinstance(node, Leaf)])
    if graph.shape != "dag":
        return leaf_classes[positions]
    is_leaf = np.array([isinstance(node, Leaf) for node in graph.nodes])
    class_of_node = np.zeros(len(graph.nodes), int)
    class_of_node[is_leaf] = leaf_classes
    *_, leaves = descents(graph, positions)
    return class_of_node[leaves]


def descents(graph: Graph, positions: Array) -> Iterator[Array]:
    """Yield the nodes that the paths at these positions have reached, after each step from the root to their leaves.

    All paths descend together, which is far faster than one by one. Each step changes the array that was yielded.
    """
    is_leaf = np.array([isinstance(node, Leaf) for node in graph.nodes])
    if_true = np.zeros(len(graph.nodes), int)
    if_false = np.zeros(len(graph.nodes), int)
    for index, node in enumerate(graph.nodes):
        if isinstance(node, Branch):
            if_true[index] = node.if_true
            if_false[index] = node.if_false
    # The positions are Python integers if there are too many paths for int64, and then so must the counts be.
    path_counts = np.array(graph.path_counts, positions.dtype)

    nodes = np.zeros(len(positions), int)
    positions_below = positions.copy()  # Each path's position among the paths from the node that it has reached.
    yield nodes
    while not is_leaf[nodes].all():
        unfinished = np.flatnonzero(~is_leaf[nodes])
        tests = nodes[unfinished]
        # The paths through the true side of a test come before those through its false side.
        true_side_counts = path_counts[if_true[tests]]
        goes_false = positions_below[unfinished] >= true_side_counts
        positions_below[unfinished[goes_false]] -= true_side_counts[goes_false]
        nodes[unfinished] = np.where(goes_false, if_false[tests], if_true[tests])
        yield nodes


def headline_figures(
    rules: RuleModel, confusion: Array, evaluation: Evaluation | None, estimates: Mapping[str, Sequence[float]]
) -> list[HeadlineFigure]:
    """Return the figures for the top of the report.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    confusion : array
        The result of `confusion_matrix`.
    evaluation : Evaluation or None
        The evaluation that the matrix comes from, if any.
    estimates : mapping
        Further figures by name, each as a share for every fold of a cross-validation. They come first.
    """
    figures = []
    for name, fold_values in estimates.items():
        measured_on = f"cross-validated, {len(fold_values)} folds" if len(fold_values) > 1 else "held-out rows"
        figures.append(HeadlineFigure(name, measured_on, _mean_over_folds(fold_values, rules.support.row_count)))

    row_count = confusion.sum()
    if row_count > 0:
        fidelity = Share.of(confusion.trace(), row_count)
        if evaluation is not None:
            figures.append(HeadlineFigure("Fidelity", f"{row_count:,} evaluation rows", fidelity))
        else:
            name = "Training fidelity" if estimates else "Fidelity"
            figures.append(HeadlineFigure(name, f"{row_count:,} training rows", fidelity))
        figures += _figures_beside_fidelity(rules, confusion, "training" if evaluation is None else "evaluation")

    if evaluation is not None:
        labelled_count = evaluation.labelled_count
        accuracies = {"Accuracy": evaluation.accuracy, "Network accuracy": evaluation.network_accuracy}
        for name, accuracy in accuracies.items():
            if accuracy is not None:
                share = Share.of(accuracy * labelled_count, labelled_count)
                figures.append(HeadlineFigure(name, f"{labelled_count:,} labelled rows", share))
    return figures


def _figures_beside_fidelity(rules: RuleModel, confusion: Array, kind_of_rows: str) -> list[HeadlineFigure]:
    """Return the fidelity of always giving the commonest class, and how well the rules find a rare class."""
    agreement = Agreement.of(pd.DataFrame(confusion))
    labels = rules.classes_.tolist()
    network_counts = confusion.sum(axis=1)
    commonest = agreement.commonest_class
    baseline = Share.of(network_counts[commonest], confusion.sum())
    figures = [HeadlineFigure("Baseline", f"always answering {labels[commonest]}", baseline)]
    if agreement.rare_class is not None:
        rare = agreement.rare_class.label
        totals = {"Precision": confusion[:, rare].sum(), "Recall": network_counts[rare]}
        for name, total in totals.items():
            share = Share.of(confusion[rare, rare], total)
            measured_on = f"{total:,} {kind_of_rows} rows"
            figures.append(HeadlineFigure(f"{name} on {labels[rare]}", measured_on, share, is_of_rare_class=True))
    return figures


def _mean_over_folds(fold_values: Sequence[float], row_count: int) -> Share:
    """Return the mean of a share over folds, with the wider of two intervals.

    One is Wilson's interval for all rows. The other is the t interval over the folds, with the correction for
    overlapping training sets from Nadeau and Bengio, "Inference for the generalization error" (2003).
    """
    fold_count = len(fold_values)
    mean = float(np.mean(fold_values))
    if fold_count < 2:
        return Share(mean, math.nan, math.nan)
    t_quantile = special.stdtrit(fold_count - 1, _UPPER_QUANTILE)
    test_to_training_ratio = 1 / (fold_count - 1)
    half_width = t_quantile * np.std(fold_values, ddof=1) * np.sqrt(1 / fold_count + test_to_training_ratio)

    wilson = Share.of(mean * row_count, row_count)
    low = min(wilson.low, mean - half_width)
    high = max(wilson.high, mean + half_width)
    return Share(mean, max(low, 0), min(high, 1))


def fidelity_by_class(confusion: Array) -> list[ClassFidelity]:
    """Return the fidelity on the rows that the network puts in each class."""
    row_counts = confusion.sum(axis=1).tolist()
    return [
        ClassFidelity(row_count, Share.of(hits, row_count))
        for hits, row_count in zip(confusion.diagonal(), row_counts, strict=True)
    ]


def commonest_disagreements(confusion: Array) -> list[ConfusionCell]:
    """Return the largest cells off the diagonal, largest first."""
    cells = []
    for network_class, rules_class in np.argwhere(confusion).tolist():
        if network_class != rules_class:
            cells.append(ConfusionCell(network_class, rules_class, int(confusion[network_class, rules_class])))
    cells.sort(key=lambda cell: cell.row_count, reverse=True)
    return cells[:_MAX_DISAGREEMENTS]
