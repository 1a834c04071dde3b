"""How well rules that give a class follow the model and the true labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.errors import InputError, counted, quote_some
from rulelens.evaluation.agreement import Agreement
from rulelens.exports.wording import percent
from rulelens.report.measured_rows import MeasuredRows, folds_text
from rulelens.report.paths import rule_classes
from rulelens.report.shares import Share, mean_over_folds
from rulelens.rules.model import RuleModel

# For each of the model's classes, so many of the classes that the rules give instead are listed.
_MAX_OTHER_CLASSES = 6


class HeadlineFigure(NamedTuple):
    """A share in a tile, with words for the rows that it was measured on."""

    name: str
    measured_on: str
    share: Share
    is_of_rare_class: bool = False

    @property
    def text(self) -> str:
        """The share as it is shown."""
        return percent(self.share.value)

    @property
    def interval(self) -> str:
        """The ends of its interval, or nothing if it has none."""
        return f"{percent(self.share.low)} to {percent(self.share.high)}" if self.share.has_interval else ""


class ClassFigures(NamedTuple):
    """How the rules fare on one class.

    Attributes
    ----------
    size : float
        The count of the rows that the model puts in the class.
    fidelity : Share
        The share of those that the rules put there too.
    precision : Share
        Of the rows that the rules put in the class, the share that the model puts there too.
    instead : list of (int, float)
        The class indices that the rules most often give instead, each with its count.
    elsewhere : float
        The count of the rows that get yet other classes.
    """

    size: float
    fidelity: Share
    precision: Share
    instead: list[tuple[int, float]]
    elsewhere: float


class Measurement(MeasuredRows):
    """The rules' classes against the model's."""

    @cached_property
    def confusion(self) -> Array:
        """The counts of the rows by the model's class (down) and the rules' class (across)."""
        if self.kind == "training":
            return _training_confusion(self.rules)
        return np.sum([_in_order_of(self.rules, each.confusion) for each in self.evaluations], axis=0)

    @property
    def fidelity(self) -> Share:
        """The share of rows on which rules and model agree, or its mean over the folds."""
        if self.is_cross_validated:
            return mean_over_folds([fold.fidelity for fold in self.evaluations], self.rows.effective_count)
        return self.rows.share(self.confusion.trace(), self.rows.total)

    @property
    def commonest_class(self) -> int:
        """The index of the class that the model gives most often."""
        return int(self.confusion.sum(axis=1).argmax())

    @property
    def baseline(self) -> Share:
        """The fidelity of always giving the `commonest_class`."""
        return self.rows.share(self.confusion[self.commonest_class].sum(), self.rows.total)

    @property
    def accuracies(self) -> tuple[Share, Share] | None:
        """The share of labelled rows that get their true class from the rules and from the model, if there are any."""
        of_rules = [each.accuracy for each in self.evaluations if each.accuracy is not None]
        of_model = [each.network_accuracy for each in self.evaluations if each.network_accuracy is not None]
        if not of_rules:
            return None
        row_count = self.rows.effective_count * self.labelled_count / self.rows.row_count
        if len(of_rules) > 1:
            return mean_over_folds(of_rules, row_count), mean_over_folds(of_model, row_count)
        return Share.of(of_rules[0], row_count), Share.of(of_model[0], row_count)

    def by_class(self) -> list[ClassFigures]:
        """Return the figures of each class."""
        given_by_rules = self.confusion.sum(axis=0)
        figures = []
        for index, counts in enumerate(self.confusion):
            commonest_first = np.argsort(-counts, kind="stable")
            others = commonest_first[(counts[commonest_first] > 0) & (commonest_first != index)]
            of_class = ClassFigures(
                size=counts.sum().item(),
                fidelity=self.rows.share(counts[index], counts.sum()),
                precision=self.rows.share(counts[index], given_by_rules[index]),
                instead=[(other, counts[other].item()) for other in others[:_MAX_OTHER_CLASSES].tolist()],
                elsewhere=counts[others[_MAX_OTHER_CLASSES:]].sum().item(),
            )
            figures.append(of_class)
        return figures

    def headline(self, labels: Sequence[str], estimates: Mapping[str, Sequence[float]]) -> list[HeadlineFigure]:
        """Return the figures for the tiles. The ``estimates`` are further ones by name, with a share for every fold."""
        figures = []
        for name, fold_values in estimates.items():
            share = mean_over_folds(fold_values, self.rows.effective_count)
            figures.append(HeadlineFigure(name, folds_text(len(fold_values)), share))
        if not self.is_known:
            return figures

        name = "Training fidelity" if estimates and self.kind == "training" else "Fidelity"
        figures.append(HeadlineFigure(name, self.measured_on, self.fidelity))
        figures.append(HeadlineFigure("Baseline", f"always answering {labels[self.commonest_class]}", self.baseline))
        figures += self._rare_class_figures(labels)
        if self.accuracies is not None:
            of_rules, of_model = self.accuracies
            labelled = counted(self.labelled_count, "labelled row")
            figures += [HeadlineFigure("Accuracy", labelled, of_rules)]
            figures += [HeadlineFigure("Model's accuracy", labelled, of_model)]
        return figures

    def _rare_class_figures(self, labels: Sequence[str]) -> Iterator[HeadlineFigure]:
        rare_class = Agreement.of(pd.DataFrame(self.confusion)).rare_class
        if rare_class is None:
            return
        rare = rare_class.label
        totals = {"Precision": self.confusion[:, rare].sum(), "Recall": self.confusion[rare].sum()}
        for name, total in totals.items():
            share = self.rows.share(self.confusion[rare, rare], total)
            measured_on = f"{self.kind} rows" if self.rows.is_weighted else counted(int(total), f"{self.kind} row")
            yield HeadlineFigure(f"{name} on {labels[rare]}", measured_on, share, is_of_rare_class=True)


def _training_confusion(rules: RuleModel) -> Array:
    support = rules.support
    class_count = len(rules.classes_)
    by_rules_class = np.zeros((class_count, class_count), support.counts.dtype)
    np.add.at(by_rules_class, rule_classes(rules.graph, support.positions), support.counts)
    return by_rules_class.T


def _in_order_of(rules: RuleModel, confusion: pd.DataFrame) -> Array:
    """Return a confusion matrix over all of the rules' classes, some of which a fold may lack."""
    labels = rules.classes_.tolist()
    unknown = [label for label in confusion.index.tolist() if label not in labels]
    if unknown:
        raise InputError(
            f"the evaluation has the classes {quote_some(unknown)}, but the rules have {quote_some(labels)}; "
            "give to_html evaluations of the same model"
        )
    return confusion.reindex(index=labels, columns=labels, fill_value=0).to_numpy()
