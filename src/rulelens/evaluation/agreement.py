"""What a confusion matrix says of rules beyond their fidelity, which flatters them where one class is common."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

# A class is rare if the commonest one has more than this many times its rows. Of two classes, that is under a sixth.
_RARITY_RATIO = 5


class RareClass(NamedTuple):
    """A class that the network seldom gives, and how well the rules find it.

    Attributes
    ----------
    label : object
        The class label.
    share : float
        The share of all rows that the network gives the class.
    precision : float
        Of the rows that the rules give the class, the share that the network gives it. It is NaN if there are none.
    recall : float
        Of the rows that the network gives the class, the share that the rules give it.
    """

    label: Any
    share: float
    precision: float
    recall: float


@dataclass(frozen=True, eq=False)
class Agreement:
    """How the rules' classes agree with the network's.

    Attributes
    ----------
    per_class : DataFrame
        For each class, the ``rows`` that the network gives it, and the rules' ``precision`` and ``recall``.

    Examples
    --------
    >>> labels = ["no", "yes"]
    >>> agreement = Agreement.of(pd.DataFrame([[95, 1], [1, 3]], index=labels, columns=labels))
    >>> agreement.commonest_class, agreement.baseline_fidelity
    ('no', 0.96)
    >>> agreement.rare_class
    RareClass(label='yes', share=0.04, precision=0.75, recall=0.75)
    """

    per_class: pd.DataFrame

    @classmethod
    def of(cls, confusion: pd.DataFrame) -> Self:
        """Sum up the row counts by the network's class (index) and the rules' class (columns), both in one order."""
        labels = confusion.index.rename("label")
        counts = confusion.to_numpy()
        agreed_rows = pd.Series(counts.diagonal(), index=labels)
        network_rows = pd.Series(counts.sum(axis=1), index=labels)
        rule_rows = pd.Series(counts.sum(axis=0), index=labels)
        precision = agreed_rows / rule_rows
        recall = agreed_rows / network_rows
        return cls(pd.DataFrame({"rows": network_rows, "precision": precision, "recall": recall}))

    @classmethod
    def pooled(cls, confusions: Iterable[pd.DataFrame]) -> Self:
        """Return the agreement on the rows of several folds together. A fold's matrix may lack some classes."""
        counts = list(confusions)
        summed = pd.concat(counts).groupby(level=0, sort=False).sum()
        # Filling in absent classes has made floats of the counts, which they should be only if they are weights.
        count_type = np.result_type(*(confusion.to_numpy() for confusion in counts))
        return cls.of(summed.reindex(columns=summed.index).astype(count_type))

    @property
    def commonest_class(self) -> Any:
        """The label of the class that the network gives most often."""
        labels = self.per_class.index.tolist()
        return labels[self.per_class["rows"].argmax()]

    @property
    def baseline_fidelity(self) -> float:
        """The fidelity of always giving the `commonest_class`."""
        row_counts = self.per_class["rows"]
        return float(row_counts.max() / row_counts.sum())

    @property
    def rare_class(self) -> RareClass | None:
        """The rarest class that the network gives at all, if the commonest has over five times its rows."""
        per_class = self.per_class
        row_counts = per_class["rows"].to_numpy()
        given_classes = np.flatnonzero(row_counts)
        rarest = given_classes[row_counts[given_classes].argmin()]
        if row_counts[rarest] * _RARITY_RATIO >= row_counts.max():
            return None
        return RareClass(
            label=per_class.index.tolist()[rarest],
            share=float(row_counts[rarest] / row_counts.sum()),
            precision=float(per_class["precision"].iloc[rarest]),
            recall=float(per_class["recall"].iloc[rarest]),
        )
