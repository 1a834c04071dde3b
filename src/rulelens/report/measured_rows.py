"""The rows that the report's figures come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from rulelens.errors import counted
from rulelens.evaluation.metrics import Evaluation
from rulelens.report.shares import CountedRows
from rulelens.rules.model import RuleModel


@dataclass(frozen=True, eq=False)
class MeasuredRows:
    """The best rows that the report was given. Subclasses measure classes or numbers on them.

    Attributes
    ----------
    rules : RuleModel
        The rules in the report.
    kind : {"evaluation", "held-out", "training"}
        The rows: an evaluation's, those of the folds of a cross-validation, or for want of either the rules' own.
    rows : CountedRows
        How many they are.
    evaluations : sequence of Evaluation
        The evaluation, or that of each fold.
    """

    rules: RuleModel
    kind: Literal["evaluation", "held-out", "training"]
    rows: CountedRows
    evaluations: Sequence[Evaluation] = ()

    @classmethod
    def of(cls, rules: RuleModel, evaluation: Evaluation | None, held_out: Sequence[Evaluation] = ()) -> Self:
        """Measure on the evaluation's rows, or else on the held-out folds, or else on the training rows."""
        if evaluation is not None:
            return cls(rules, "evaluation", CountedRows.of_evaluations([evaluation]), [evaluation])
        if held_out:
            return cls(rules, "held-out", CountedRows.of_evaluations(held_out), held_out)
        return cls(rules, "training", CountedRows.of_support(rules.support))

    @property
    def is_known(self) -> bool:
        """Whether there are any rows. An edited file has lost its training rows."""
        return self.rows.row_count > 0

    @property
    def is_cross_validated(self) -> bool:
        """Whether the rows come from several folds."""
        return len(self.evaluations) > 1

    @property
    def rows_text(self) -> str:
        """Words such as "500 evaluation rows"."""
        return counted(self.rows.row_count, f"{self.kind} row")

    @property
    def measured_on(self) -> str:
        """The words for the rows under a headline figure."""
        return folds_text(len(self.evaluations)) if self.is_cross_validated else self.rows_text

    @property
    def labelled_count(self) -> int:
        """The number of rows whose true answer is known."""
        return sum(evaluation.labelled_count for evaluation in self.evaluations)


def folds_text(fold_count: int) -> str:
    """Return the words for the rows of so many folds."""
    return f"cross-validated, {fold_count} folds" if fold_count > 1 else "held-out rows"
