"""The base class of all extraction methods: their common settings, their checks, and the steps around the search."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self, Unpack

import numpy as np
from sklearn.base import BaseEstimator

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_between, require_whole
from rulelens.errors import BudgetError, InputError, NotApplicableError, counted, quote_some, warn
from rulelens.evaluation.reliance import with_effects
from rulelens.extractors import METHODS, method_class
from rulelens.extractors.exclusion.cost import measure_cost
from rulelens.extractors.exclusion.narrowing import NarrowProblem
from rulelens.extractors.outside.guard import guarded, require_queries_kept
from rulelens.induction.thresholds import ThresholdPlacer
from rulelens.networks.base import Access, Network
from rulelens.networks.model_settings import AnswerSettings, refuse_unknown
from rulelens.networks.problem import Problem
from rulelens.rules.budgets import broken_budget
from rulelens.rules.column_names import find_excluded, listed_names
from rulelens.rules.formula import Bounds, Formula
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.record import CurvePoint
from rulelens.rules.size import Size
from rulelens.ruleset import RuleSet
from rulelens.schema import Schema

# The share of the time limit that the search gets. The rest is for placing thresholds and counting the rules' rows.
_SEARCH_TIME_SHARE = 0.95
# The most classes that a warning lists.
_MAX_LISTED_CLASSES = 30
# A warning advises raising a budget only if the rules use this share of it. Pruning often leaves a part unused.
_TIGHT_BUDGET_SHARE = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class Extractor(BaseEstimator, ABC):
    """An extraction method, with the conventions of a scikit-learn estimator.

    To write a method, start from `rulelens.extractors.Method`, which works with tables and column names. A subclass of
    this class works with encoded rows and graphs, and can use all that the built-in methods share.

    A subclass is a dataclass like this one, whose fields are its settings. It sets `name` and implements `_extract`.
    It extends `_validate` if it has settings of its own, and overrides `access` if it looks inside the model.

    Parameters
    ----------
    max_length : int, optional
        The most to read, as ``rules.size.length`` counts it: one for each comparison, listed category and weighted
        feature.
    max_rules : int, optional
        The most rules, a default rule included.
    max_conditions : int, optional
        The most conditions in a rule.
    max_terms : int, optional
        The most terms in a condition.
    exclude : sequence of str, optional
        Columns and words that the rules must not mention, as in `rulelens.extract`.
    time_limit : float, optional
        The seconds after which the best rules so far are returned.
    seed : int, default 0
        The same seed gives the same rules, unless ``time_limit`` cuts the search short.

    Attributes
    ----------
    name : str
        The method's name, as its rules record it.
    seeks_proofs : bool
        Whether the method tries to prove its rules. If so, each rule is shown as proven or as estimated.
    takes_weights : bool
        Whether the method uses ``Problem.weights``. If not, it refuses rows with weights.
    takes_numbers : bool
        Whether the method can imitate a model that predicts a number. If not, it refuses such a model.
    keeps_thresholds : bool
        Whether the thresholds stay exactly as the method returns them. If not, they are moved off the data's values.
    rules_ : RuleSet
        The extracted rules.
    classes_ : ndarray
        The model's class labels, or the name of the number that it predicts.
    details_ : dict of str to float
        The number of ``queries`` that the search made beyond the given rows, and figures that are particular to the
        method. An experiment logs them as metrics.

    Examples
    --------
    A method that always answers with the model's most frequent class:

    >>> class Majority(Extractor):
    ...     name = "majority"
    ...
    ...     def _extract(self, problem, rng, deadline):
    ...         label = int(np.bincount(problem.labels).argmax())
    ...         return Graph((Leaf(label),))
    >>> X = np.arange(10.0).reshape(10, 1)
    >>> problem = Problem.of(lambda rows: np.where(rows[:, 0] > 2, "high", "low"), X)
    >>> Majority().fit_problem(problem).predict(X[:1]).tolist()
    ['high']
    """

    name: ClassVar[str]
    seeks_proofs: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = False
    takes_numbers: ClassVar[bool] = False
    keeps_thresholds: ClassVar[bool] = False

    max_length: int | None = None
    max_rules: int | None = None
    max_conditions: int | None = None
    max_terms: int | None = None
    exclude: Sequence[str] | None = None
    time_limit: float | None = None
    seed: int = 0

    @property
    def access(self) -> Access:
        """What the method, with these settings, needs from the model."""
        return Access.PROBABILITIES

    @property
    def takes_exclude(self) -> bool:
        """Whether the method can work on a problem with fewer features than the model takes.

        The network of such a problem gives only probabilities. The model itself is in ``Problem.whole``.
        """
        return self.access == Access.PROBABILITIES

    @property
    def keeps_to_screen(self) -> bool:
        """Whether the method, with these settings, chooses by itself a length that fits on one screen."""
        return False

    @property
    def is_outside(self) -> bool:
        """Whether the search runs code that is not part of rulelens. Its time, queries and result are then checked."""
        return not type(self).__module__.startswith("rulelens.")

    @abstractmethod
    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        """Search for the rules.

        Parameters
        ----------
        problem : Problem
            The network and its training rows, to which it gives at least two different answers. Excluded features are
            already gone. The method asks about at most ``problem.queries_left`` new rows.
        rng : numpy.random.Generator
            The only source of randomness that the method may use.
        deadline : Deadline
            When to return the best rules so far.

        Returns
        -------
        Graph
            Rules within the budgets, with no redundant or unsatisfiable tests. A tree has none if each of its tests
            sends some rows either way. Rules for a number have ``bounds``.
        """

    def _validate(self) -> None:
        """Refuse bad settings. A subclass extends this, with the functions of `rulelens._core.validation`."""
        require_whole("max_length", self.max_length, optional=True)
        require_whole("max_rules", self.max_rules, optional=True)
        require_whole("max_conditions", self.max_conditions, optional=True)
        require_whole("max_terms", self.max_terms, optional=True)
        require_whole("seed", self.seed, least=0)
        require_between("time_limit", self.time_limit, 0, optional=True)
        listed_names(self.exclude)

    def _monotone_columns(self, schema: Schema) -> dict[str, int]:
        """Return the direction, 1 or -1, of each column in which the method makes its rules monotone.

        A method with the setting ``monotone`` overrides this, and refuses columns that the schema does not allow.
        """
        return {}

    def check_settings(self) -> None:
        """Raise `InputError` if a setting is not valid. Fitting does so too, but this needs no model."""
        self._validate()

    def check_columns(self, schema: Schema) -> None:
        """Raise `InputError` if ``exclude`` or ``monotone`` does not fit these features. This too needs no model."""
        find_excluded(self.exclude, schema)
        self._monotone_columns(schema)

    def preview(self, effort_share: float) -> Self | None:
        """Return a copy that spends only this share of the method's effort, or None if the effort cannot be lowered.

        Method selection compares slow methods by their previews.
        """
        return None

    def set_params(self, **params: Any) -> Self:
        """Change settings and return the extractor. A setting that the method does not have raises an `InputError`."""
        known = self.get_params(deep=False)
        if "monotone" not in known and params.pop("monotone", None):
            raise NotApplicableError(f"{self.name} cannot make its rules monotone; use distill, or leave monotone out")
        unknown = sorted(params.keys() - known.keys())
        if unknown:
            raise InputError(f"{self.name} has no setting {quote_some(unknown)}; it has {', '.join(known)}")
        return super().set_params(**params)

    def check(self, problem: Problem) -> None:
        """Raise `NotApplicableError` if the method cannot work on this problem within its budgets."""
        self._validate()
        self._refuse_obstacle(problem.network, is_weighted=problem.weights is not None)

    def _refuse_obstacle(self, network: Network | None, is_weighted: bool) -> None:
        """Raise `NotApplicableError` if the method has an `_obstacle`, and name the methods that have none."""
        task = (network, is_weighted, self.exclude)
        reason = self._obstacle(*task)
        if reason:
            fitting = [method for method in METHODS if not method_class(method)()._obstacle(*task)]
            raise NotApplicableError(f"{self.name} {reason}. These methods fit: {', '.join(fitting)}")

    def _obstacle(self, network: Network | None, is_weighted: bool, exclude: Sequence[str] | None) -> str | None:
        """Return why the method cannot take this network, weights or this ``exclude``, or None if it can."""
        if network is not None and network.gives_number and not self.takes_numbers:
            return "gives only classes, but the model predicts a number"
        lack = None if network is None else network.lacks(self.access)
        if lack:
            return f"needs the model's {self.access.name.lower()}, but {lack}"
        if is_weighted and not self.takes_weights:
            return "cannot take sample_weight (--weight)"
        if listed_names(exclude) and not self.takes_exclude:
            return f"cannot take exclude, since its rules come from the model's {self.access.name.lower()}"
        return None

    def _require_queries(self, problem: Problem, count: int, setting: str, alternative: str) -> None:
        """Refuse a ``setting`` that asks about ``count`` points between rows, if the model cannot be asked so."""
        subject = f"{self.name} with {setting}"
        if problem.takes_edits:
            raise NotApplicableError(f"{subject} asks about points between rows, which are no texts; use {alternative}")
        if problem.queries_left < count:
            raise NotApplicableError(
                f"{subject} asks the model about {counted(count, 'new row')}, but may ask about "
                f"{problem.queries_left:,.0f}; give the model itself with a higher max_queries, or use {alternative}"
            )

    def fit(
        self,
        model: Any,
        X: Any,
        feature_names: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
        *,
        sample_weight: Any = None,
        **model_settings: Unpack[AnswerSettings],
    ) -> Self:
        """Extract rules that imitate a model, and keep them as ``rules_``.

        Parameters
        ----------
        model : object
            A trained model, of any kind that `rulelens.extract` takes.
        X : table, array or sparse matrix
            Rows that the model takes, usually its training rows.
        feature_names : sequence of str, optional
            Names for the columns of an array or a sparse matrix.
        classes : sequence, optional
            Labels for the model's outputs, in their order, if it has none of its own.
        sample_weight : array-like, optional
            How much each row counts.
        **model_settings
            ``output``, ``threshold``, ``label``, ``max_queries`` and ``trust_pickle``, as in `rulelens.extract`.

        Returns
        -------
        Extractor
            This extractor.

        Examples
        --------
        >>> from rulelens.extractors import Cart
        >>> X = np.arange(10.0).reshape(10, 1)
        >>> extractor = Cart().fit(lambda rows: rows[:, 0] > 4, X, feature_names=["dose"])
        >>> extractor.rules_.size.rule_count
        2
        """
        self._validate()
        refuse_unknown("fit", model_settings, AnswerSettings)
        if sample_weight is not None and not self.takes_weights:
            # Adapting a model may take long, and is not needed to know this.
            self._refuse_obstacle(None, is_weighted=True)
        # The time that the model takes to label the rows counts towards the limit.
        deadline = Deadline(self.time_limit)
        problem = Problem.of(
            model, X, feature_names, classes, sample_weight, time_limit=self.time_limit, **model_settings
        )
        self.fit_problem(problem, deadline)
        warn_of_missing_classes(self)
        return self

    def fit_problem(self, problem: Problem, deadline: Deadline | None = None, *, is_trial: bool = False) -> Self:
        """Extract rules as `fit` does, from a model and rows that are already adapted.

        Parameters
        ----------
        problem : Problem
            The network and its training rows.
        deadline : Deadline, optional
            Replaces ``time_limit``.
        is_trial : bool, default False
            Whether the rules are only to be scored. They are the same then, but the cost of ``exclude``, the effects of
            the features and the whole curve are not measured.

        Returns
        -------
        Extractor
            This extractor.
        """
        self._validate()
        deadline = deadline or Deadline(self.time_limit)
        self.check(problem)
        if not is_trial:
            problem.require_varying()
        excluded = find_excluded(self.exclude, problem.schema)
        monotone = self._monotone_columns(problem.schema)
        cost = measure_cost(self, problem, deadline) if excluded.names and not is_trial else None

        # `_extract` may fill these two.
        self.details_: dict[str, float] = {"queries": 0}
        self._curve: list[CurvePoint] = []
        self._is_trial = is_trial
        if excluded.mask.any():
            narrow = NarrowProblem.without(problem, excluded.mask, self.seed)
            graph = narrow.widen(self._find_graph(narrow, deadline))
        else:
            graph = self._find_graph(problem, deadline)
        if cost is not None:
            self.details_["exclusion_cost"] = cost.loss

        rules = RuleSet.with_support(
            graph,
            problem.schema,
            problem.classes,
            problem.rows,
            problem.decisions,
            self.name,
            self._curve,
            problem.network.output,
            self.seeks_proofs,
            problem.weights,
            excluded=excluded.names,
            exclusion_cost=cost,
            monotone=monotone,
        )
        self.rules_ = rules if is_trial else with_effects(rules, problem.rows, problem.weights)
        self.classes_ = problem.classes
        return self

    def _find_graph(self, problem: Problem, deadline: Deadline) -> Graph:
        """Run the method's search, hold its result to the budgets, and place its thresholds."""
        if np.ptp(problem.decisions) == 0:
            return _constant_graph(problem)

        search = partial(self._extract, problem, np.random.default_rng(self.seed), deadline.share(_SEARCH_TIME_SHARE))
        graph = self._run_guarded(search, problem, deadline) if self.is_outside else search()
        excess = self._excess(graph)
        if excess:
            raise BudgetError(f"{type(self).__name__} returned {excess}")
        # A proof holds only for the thresholds that it was made with.
        if self.keeps_thresholds or graph.has_proofs:
            return graph
        return ThresholdPlacer(problem.schema, problem.rows).place_all(graph)

    def _run_guarded(self, search: Callable[[], Graph], problem: Problem, deadline: Deadline) -> Graph:
        name = type(self).__name__
        allowed = problem.queries_left
        left_before = problem.network.queries_left
        graph = guarded(name, search, problem, deadline)
        if math.isfinite(allowed):
            # The network knows only the limit for all fits together, and does not see the queries to its own layers.
            spent = max(left_before - problem.network.queries_left, self.details_.get("queries", 0))
            require_queries_kept(name, spent, allowed)
        return graph

    def _excess(self, graph: Graph) -> str | None:
        """Say how rules exceed one of the size budgets, or return None if they keep all."""
        return broken_budget(graph, self.max_rules, self.max_conditions, self.max_terms, self.max_length)

    def predict(self, X: Any) -> Array:
        """Apply the fitted rules.

        Parameters
        ----------
        X : table, array or sparse matrix
            Rows with the columns that the extractor was fitted on.

        Returns
        -------
        ndarray
            The class label or the number of each row.

        Examples
        --------
        >>> from rulelens.extractors import Cart
        >>> X = np.arange(10.0).reshape(10, 1)
        >>> extractor = Cart().fit(lambda rows: rows[:, 0] > 4, X)
        >>> extractor.predict(np.array([[1.0], [8.0]])).tolist()
        [False, True]
        """
        return self.rules_.predict(X)


def _constant_graph(problem: Problem) -> Graph:
    """Return the one rule for a network that gives the same answer to all rows."""
    if not problem.gives_number:
        return Graph((Leaf(int(problem.labels[0])),))
    formula = Formula(float(problem.numbers[0]))
    return Graph((Leaf(0, formula=formula),), bounds=Bounds.around(problem.numbers))


def warn_of_missing_classes(extractor: Extractor) -> None:
    """Warn if the model gave only one class, or if a fitted extractor's rules leave some of its classes out."""
    rules = extractor.rules_
    if rules.only_class is not None:
        warn(f"the model gives the class {rules.only_class!r} to every row, so the rules always answer that")
    elif rules.classes_without_rules:
        message = f"no rule gives the classes {quote_some(rules.classes_without_rules, _MAX_LISTED_CLASSES)}"
        budget = tightest_budget(extractor, rules.size)
        if budget is not None:
            message += f"; raise {budget}, which is {getattr(extractor, budget)}, to make room for them"
        warn(message)


def tightest_budget(extractor: Extractor, size: Size) -> str | None:
    """Return the name of the budget of which the rules use the largest share, or None if all have much to spare."""
    wanted = {"max_length": size.length, "max_rules": size.rule_count, "max_conditions": size.rule_len}
    shares = {}
    for budget, amount in wanted.items():
        limit = getattr(extractor, budget)
        if limit is not None and amount / limit >= _TIGHT_BUDGET_SHARE:
            shares[budget] = amount / limit
    return max(shares, key=lambda budget: shares[budget], default=None)
