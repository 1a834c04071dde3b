"""The base class for a method of your own."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, dataclass_transform

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.extractors.base import Extractor
from rulelens.extractors.own.building import Condition
from rulelens.extractors.own.network import TableNetwork
from rulelens.extractors.own.tables import Tables
from rulelens.extractors.own.translation import Translator
from rulelens.induction.samplers import meets_all
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import mentions
from rulelens.rules.graph import Graph


class _Fit(NamedTuple):
    """What a method's helpers need while it looks for rules."""

    problem: Problem
    deadline: Deadline
    tables: Tables
    translator: Translator


@dataclass_transform(eq_default=False, kw_only_default=True)
class Method(Extractor):
    """An extraction method that works with tables and column names. A subclass implements `find_rules`.

    A subclass's annotated attributes are its settings, beside the budgets and the ``seed`` of every `Extractor`.

    Attributes
    ----------
    name : str
        The name that the rules record. By default it is that of the class, in lower case.
    takes_numbers : bool, default False
        Set it if the method can imitate a model that predicts a number.
    takes_weights : bool, default False
        Set it if the method uses `sample_weight`.

    Examples
    --------
    >>> import rulelens
    >>> from rulelens.extractors import Column, Else, If
    >>> class Halves(Method):
    ...     column: str = "age"
    ...
    ...     def find_rules(self, rows, network):
    ...         labels = network.predict(rows)
    ...         test = Column(self.column) > rows[self.column].median()
    ...         above = self.holds(test, rows)
    ...         return [If(test, labels[above].mode()[0]), Else(labels[~above].mode()[0])]
    >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
    >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 45, "yes", "no"), X, Halves())
    >>> rules.to_frame()[["rule", "label"]].values.tolist()[0]
    ['age > 40', 'yes']
    """

    keeps_thresholds = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls):
            raise InputError(
                f"{cls.__name__} needs no __init__; declare each setting in the class, as 'depth: int = 3'"
            )
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()
        dataclass(cls, eq=False, repr=False, kw_only=True)

    @abstractmethod
    def find_rules(self, rows: pd.DataFrame, network: TableNetwork) -> Any:
        """Return rules that imitate the network, within the budgets.

        Parameters
        ----------
        rows : DataFrame
            The training rows, under the user's column names and without the excluded columns. Categories have the type
            ``category``, and each word of a text is a sparse column. The table is the method's own, to change at will.
        network : TableNetwork
            The model, which gives the rows at least two different answers.

        Returns
        -------
        list, dict or sum
            A list of `If` rules that ends with `Else`. Or a score: a dict with a sum for each class, of which the
            highest wins, or for a model that predicts a number, one sum.
        """

    def holds(self, test: Condition, rows: pd.DataFrame) -> Array:
        """Return a mask of the rows that meet a test, exactly as the finished rules will decide it."""
        literals = self._fit.translator.literals(test)
        features = sorted({feature for condition, _ in literals for feature in mentions(condition)})
        matrix = self._fit.tables.matrix(rows, features)
        return meets_all(literals, matrix, self._fit.problem.schema)

    def within_budgets(self, rules: Any) -> bool:
        """Return whether rules, as `find_rules` would return them, keep ``max_length`` and the other size budgets."""
        return self._excess(self._fit.translator.graph(rules)) is None

    @property
    def seconds_left(self) -> float:
        """The time until `find_rules` should return. It is infinite without a ``time_limit``."""
        return self._fit.deadline.remaining

    @property
    def sample_weight(self) -> Array:
        """How much each of the rows counts. It is 1 for all of them, unless the method `takes_weights`."""
        problem = self._fit.problem
        return np.ones(len(problem)) if problem.weights is None else problem.weights.copy()

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        tables = Tables(problem.schema, sparse.issparse(problem.rows))
        translator = Translator(problem)
        network = TableNetwork(problem, tables, self.name)
        self._fit = _Fit(problem, deadline, tables, translator)
        try:
            rules = self.find_rules(tables.table(problem.rows), network)
        finally:
            # A fitted extractor must not keep the user's rows.
            del self._fit
        self.details_["queries"] = network.query_count
        return translator.graph(rules)
