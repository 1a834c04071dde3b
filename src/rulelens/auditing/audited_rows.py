"""The rows of an audit, with the model's answers on them."""

from functools import cached_property

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, Matrix
from rulelens.networks.oracle import Oracle
from rulelens.networks.weighted_rows import WeightedRows
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows


class AuditedRows:
    """The user's rows, the model and its answers on them.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    given : WeightedRows
        The user's rows, without those of weight 0.
    oracle : Oracle
        The model.

    Attributes
    ----------
    oracle : Oracle
        As given.
    user_rows : UserRows
        The rows, encoded in full, since the model reads more columns than the rules.
    matrix : Matrix
        Their encoding.
    answers : ndarray of shape (rows, classes)
        The model's probabilities, or its number as one column.
    decisions, rule_answers : ndarray of shape (rows,)
        The class index or the number that the model gives each row, and the one that the rules give.
    weights : ndarray of float
        Each row's weight, which is 1 if none was given.
    names : pandas.Index
        Each row's label in the user's index, or else its position among all of the user's rows.
    """

    def __init__(self, rules: RuleModel, given: WeightedRows, oracle: Oracle) -> None:
        self.oracle = oracle
        self.matrix = rules.schema.encode(given.X)
        self.user_rows = UserRows(given.X, rules.schema, self.matrix)
        self.answers = oracle.answers(given.X)
        self.decisions = oracle.output.decisions(self.answers)
        self.rule_answers = rules.decisions(self.matrix)
        self.weights = np.ones(len(self.decisions)) if given.weights is None else given.weights
        self.names = self.user_rows.index.to_flat_index()
        if given.is_kept is not None and not isinstance(given.X, pd.DataFrame | pd.Series):
            self.names = pd.Index(np.flatnonzero(given.is_kept))

    def __len__(self) -> int:
        return len(self.decisions)

    @cached_property
    def gaps(self) -> Array:
        """How far the rules' number is above the model's in each row."""
        return self.rule_answers - self.decisions

    def ask(self, origins: Array, edits: Matrix) -> tuple[Matrix, Array]:
        """Ask the model about edits of the rows at some positions, as `Oracle.on_edits` does."""
        return self.oracle.on_edits(self.user_rows, origins, edits)
