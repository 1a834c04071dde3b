"""The network as a method of your own sees it: it takes tables, and answers in the user's own labels and units."""

import numpy as np
import pandas as pd

from rulelens._core.matrix import UNSEEN, Array, Matrix
from rulelens._core.splitting import row_hashes
from rulelens.errors import InputError, NotApplicableError
from rulelens.extractors.outside.guard import require_queries_kept
from rulelens.extractors.own.tables import Tables
from rulelens.networks.base import Access, noting_queries, require_classes
from rulelens.networks.problem import Problem


class TableNetwork:
    """The model that a `Method` imitates.

    Asking about the method's own table, unchanged, is free. Each row of any other table is a *query*. It must have the
    same columns, with only categories and gaps that the rows have too. Columns of whole numbers are rounded.

    Attributes
    ----------
    gives_number : bool
        Whether the model predicts a number, and not a class.
    classes : list
        Its class labels. A model that predicts a number has none.
    query_count : int
        The number of queries so far.
    """

    def __init__(self, problem: Problem, tables: Tables, method_name: str) -> None:
        self.gives_number = problem.gives_number
        self.classes = [] if problem.gives_number else problem.classes.tolist()
        self.query_count = 0
        self._problem = problem
        self._tables = tables
        self._method_name = method_name
        self._allowed = problem.queries_left
        self._own_hashes = row_hashes(problem.rows)

    @property
    def queries_left(self) -> float:
        """How many more queries the method may make. It is infinite without ``max_queries``."""
        return self._allowed - self.query_count

    def predict(self, rows: pd.DataFrame) -> pd.Series:
        """Return the model's class or number for each row, with the index of ``rows``."""
        decisions = self._problem.network.output.decisions(self._answers(rows))
        return pd.Series(decisions if self.gives_number else self._problem.classes[decisions], index=rows.index)

    def predict_proba(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the model's probabilities, with the index of ``rows`` and a column for each class."""
        require_classes(self.gives_number)
        return pd.DataFrame(self._answers(rows), index=rows.index, columns=self.classes)

    def activations(self, rows: pd.DataFrame) -> list[Array]:
        """Return the outputs of each layer, as an array of rows by units. They cost no queries.

        The last layer gives the logits or the number. If the layers cannot be read, the method is not applicable.
        """
        network = self._problem.network
        lack = network.lacks(Access.LAYERS)
        if lack:
            raise NotApplicableError(f"{self._method_name} needs the model's layers, but {lack}")
        return network.mlp.activations(network.design.expand(self._tables.matrix(rows)))

    def _answers(self, rows: pd.DataFrame) -> Array:
        matrix = self._tables.matrix(rows)
        if len(rows) == len(self._problem) and np.array_equal(row_hashes(matrix), self._own_hashes):
            return self._problem.answers.copy()
        require_queries_kept(self._method_name, self.query_count + len(rows), self._allowed)
        queries = self._as_queries(matrix)
        self.query_count += len(rows)
        with noting_queries():
            return self._problem.network.for_queries().answers(queries)

    def _as_queries(self, matrix: Matrix) -> Matrix:
        """Round whole numbers, and refuse cells that the model was never shown to take."""
        schema = self._problem.schema
        queries = matrix.copy()
        values = queries if isinstance(queries, np.ndarray) else queries.data
        features = np.arange(len(schema)) if isinstance(queries, np.ndarray) else queries.indices
        np.rint(values, out=values, where=(schema.field("kind") == "integer")[features])
        faults = {
            "a category": schema.is_category[features] & (values == UNSEEN),
            "a missing value": ~schema.field("has_missing")[features] & np.isnan(values),
        }
        for fault, is_faulty in faults.items():
            if is_faulty.any():
                name = schema.names[np.broadcast_to(features, values.shape)[is_faulty][0]]
                raise InputError(
                    f"{self._method_name} asks about {fault} that the column {name!r} never has in the rows"
                )
        return queries
