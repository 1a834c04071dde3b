"""The network as a method questions it: in its fastest form, with a count of the queries and of those left."""

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix
from rulelens.networks.problem import Problem


class Teacher:
    """Labels the queries of one fit. A method asks about no more rows than are `left`.

    Parameters
    ----------
    problem : Problem
        The network, and the rows that edits start from.
    deadline : Deadline, optional
        When a slow model of raw text stops answering edits.

    Attributes
    ----------
    schema : Schema
        The features of the queries.
    takes_edits : bool
        Whether the model reads raw text, so that queries should be `edits`.
    count : int
        The number of queries so far.
    """

    def __init__(self, problem: Problem, deadline: Deadline | None = None) -> None:
        self.schema = problem.schema
        self.takes_edits = problem.takes_edits
        self.count = 0
        self._problem = problem
        self._deadline = deadline or Deadline()
        self._network = problem.network.for_queries()
        self._allowed = problem.queries_left

    @property
    def left(self) -> float:
        """How many more queries the problem allows. It is infinite if there is no limit."""
        return self._allowed - self.count

    def probabilities(self, queries: Matrix) -> Array:
        """Return the network's probability for each query and class."""
        self.count += queries.shape[0]
        return self._network.probabilities(queries)

    def answers(self, queries: Matrix) -> Array:
        """Return the `probabilities` or, if the network gives a number, its numbers as one column."""
        self.count += queries.shape[0]
        return self._network.answers(queries)

    def labels(self, queries: Matrix) -> Array:
        """Return the network's class index for each query."""
        self.count += queries.shape[0]
        return self._network.labels(queries)

    def edits(self, rows: Array, count: int, rng: np.random.Generator) -> tuple[Matrix, Array]:
        """Return up to ``count`` edits of the problem's rows at these indices, and the `answers` on them."""
        queries, answers = self._problem.take(rows).edits(count, rng, self._deadline)
        self.count += len(answers)
        return queries, answers
