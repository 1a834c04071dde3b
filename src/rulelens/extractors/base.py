"""What all extraction methods share: settings, budgets, refusals and the fitted result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_between, require_whole
from rulelens.errors import BudgetError, InputError, NotApplicableError, quote_some, warn
from rulelens.extractors import METHODS, method_class
from rulelens.induction.thresholds import ThresholdPlacer
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem
from rulelens.rules.budgets import broken_budget
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.model import CurvePoint
from rulelens.ruleset import RuleSet


@dataclass(eq=False, repr=False, kw_only=True)
class Extractor(BaseEstimator, ABC):
    """An extraction method. A subclass is a dataclass like this one, whose fields are its settings.

    Parameters
    ----------
    max_rules : the most rules, a default rule included
    max_conditions : the most conditions in a rule
    max_terms : the most terms in a condition
    time_limit : seconds after which the best rules so far are returned
    seed : the same seed gives the same rules, unless ``time_limit`` cuts the search short

    Attributes
    ----------
    rules_ : the `RuleSet`
    details_ : figures particular to the method, which a run logs as metrics
    """

    name: ClassVar[str]
    seeks_proofs: ClassVar[bool] = False
    """Whether the method tries to prove its rules, so that each is shown as proven or estimated."""

    max_rules: int | None = None
    max_conditions: int | None = None
    max_terms: int | None = None
    time_limit: float | None = None
    seed: int = 0

    @property
    def access(self) -> Access:
        """How far the method, with these settings, looks into the model."""
        return Access.PROBABILITIES

    @abstractmethod
    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        """Return rules within the budgets and without clutter, as a tree is whose every test parts some rows."""

    def _validate(self) -> None:
        """Refuse bad settings. A subclass extends this, with the functions of `rulelens._core.validation`."""
        require_whole("max_rules", self.max_rules, optional=True)
        require_whole("max_conditions", self.max_conditions, optional=True)
        require_whole("max_terms", self.max_terms, optional=True)
        require_whole("seed", self.seed, least=0)
        require_between("time_limit", self.time_limit, 0, optional=True)

    def preview(self, effort_share: float) -> Self | None:
        """Return a copy that spends only this share of the method's effort, or None if it has no effort to save.

        Method selection compares slow methods by their previews.
        """
        return None

    def set_params(self, **params: Any) -> Self:
        """Change settings, naming any that the method lacks."""
        if unknown := params.keys() - set(known := self._get_param_names()):
            raise InputError(f"{self.name} has no setting {quote_some(sorted(unknown))}; it has {', '.join(known)}")
        return super().set_params(**params)

    def check(self, problem: Problem) -> None:
        """Raise `NotApplicableError` if the method cannot work on this problem within its budgets."""
        self._validate()
        if reason := problem.network.lacks(self.access):
            fitting = [name for name in METHODS if not problem.network.lacks(method_class(name)().access)]
            raise NotApplicableError(
                f"{self.name} needs the model's {self.access.name.lower()}, but {reason}. "
                f"These methods fit: {', '.join(fitting)}"
            )

    def fit(
        self,
        model: Any,
        X: Any,
        feature_names: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
        *,
        output: str | None = None,
        threshold: float | None = None,
    ) -> Self:
        """Extract rules from a model on rows that it takes; see `rulelens.extract`."""
        self._validate()
        deadline = Deadline(self.time_limit)
        self.fit_problem(Problem.of(model, X, feature_names, classes, output=output, threshold=threshold), deadline)
        warn_of_shortfalls(self.rules_)
        return self

    def fit_problem(self, problem: Problem, deadline: Deadline | None = None) -> Self:
        """Extract rules from a model that is already adapted."""
        self._validate()
        deadline = deadline or Deadline(self.time_limit)
        self.check(problem)
        self.details_: dict[str, float] = {}
        self._curve: list[CurvePoint] = []
        if (problem.labels == problem.labels[0]).all():
            graph = Graph((Leaf(int(problem.labels[0])),))
        else:
            # The last few percent of the time go to simplifying the rules and counting their rows.
            graph = self._extract(problem, np.random.default_rng(self.seed), deadline.share(0.95))
            if excess := broken_budget(graph, self.max_rules, self.max_conditions, self.max_terms):
                raise BudgetError(f"{type(self).__name__} returned {excess}")
            if not graph.has_proofs:  # A proof holds only for the thresholds that it was made with.
                graph = ThresholdPlacer(problem.schema, problem.rows).place_all(graph)
        self.rules_ = RuleSet.counted(
            graph,
            problem.schema,
            problem.classes,
            problem.rows,
            problem.labels,
            self.name,
            self._curve,
            problem.network.output,
            self.seeks_proofs,
        )
        self.classes_ = problem.classes
        return self

    def predict(self, X: Any) -> Array:
        """Return the fitted rules' class label for each row."""
        return self.rules_.predict(X)


def warn_of_shortfalls(rules: RuleSet) -> None:
    """Warn if the model gave only one class, or if the rules leave some of its classes out."""
    if rules.only_class is not None:
        warn(f"the model gives the class {rules.only_class!r} to every row, so the rules always answer that")
    elif absent := rules.classes_without_rules:
        warn(f"no rule gives the classes {quote_some(absent, 30)}")
