"""`Surrogate`: a stock learner, fitted to the network's answers on the training rows."""

from __future__ import annotations

import copy
import inspect
import random
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.tree import BaseDecisionTree
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix
from rulelens.errors import NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.extractors.surrogate.grids import Grids
from rulelens.extractors.surrogate.inputs import InputsWithGaps, LearnerInputs, SparseInputs, TableInputs
from rulelens.extractors.surrogate.learners import RuleList, learner_of, takes_table
from rulelens.extractors.surrogate.sums import MAX_NODES, TreeSum, graphs_of
from rulelens.induction.lengths import tightest
from rulelens.networks.base import Network, spread_sample
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Literal, Threshold
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.simplify import simplify
from rulelens.rules.size import length

# Tests that change no answer are dropped, so a learner's own size may be this many times the budget.
_SIZE_PER_BUDGET = 2
# The search is for a budget of this size, if only the conditions or the terms are limited.
_DEFAULT_BUDGET = 32
_MIN_TREE_LEAVES = 2
# Rules are verified on about this many rows that lie on their thresholds, beside the training rows.
_PROBE_ROWS = 2000
# Numbers agree if they differ by at most this share of the largest. Sums in another order differ in the last bits.
_NUMBER_TOLERANCE = 1e-9


class _InexactError(NotApplicableError):
    """One fit of the learner has no graph that gives its predictions, though a smaller fit may."""


class _Fitted(NamedTuple):
    estimator: Any
    graph: Graph
    # The weighted mean of the squared gaps from the network, or of the misses.
    loss: float


@dataclass(eq=False, repr=False, kw_only=True)
class Surrogate(Extractor):
    """A stock tree or rule learner as a method. Its rules give exactly the fitted learner's predictions.

    If a column's training values have at most six decimals, that holds for its values with no more decimals than those.

    Parameters
    ----------
    estimator : object
        A tree of scikit-learn; FIGS, or a tree or rule learner of imodels; or RIPPER or IREP of wittgenstein. It is
        copied, and gets the ``seed`` unless it has a ``random_state``. For a number it must be a regressor.
    max_length, max_rules, max_conditions, max_terms : int, optional
        These are kept by searching the learner's own size setting, such as ``max_leaf_nodes``. A value that you gave
        that setting is never exceeded. With ``max_length``, its default value may be.
    exclude, time_limit, seed
        See `Extractor`.

    Attributes
    ----------
    estimator_ : object
        The fitted copy, which knows each class by its position among the sorted labels. There is none if the model gave
        one class to all rows.

    Examples
    --------
    >>> import rulelens
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = np.arange(10.0).reshape(10, 1)
    >>> rules = rulelens.extract(lambda rows: rows[:, 0] > 4, X, Surrogate(DecisionTreeClassifier()), max_length=5)
    >>> rules.predict([[4.0], [5.0]]).tolist()
    [False, True]
    """

    name = "surrogate"
    takes_weights = True
    takes_numbers = True
    keeps_thresholds = True

    estimator: Any = field(kw_only=False)

    @property
    def is_outside(self) -> bool:
        """True, since a stock learner knows nothing of our limits."""
        return True

    def __sklearn_clone__(self) -> Self:
        # The estimator is never changed, so it can be shared. Cloning would lose some settings of wittgenstein's.
        return replace(self)

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        """Return the settings. The estimator is one of them, and its own are set on it."""
        return super().get_params(deep=False)

    def estimator_predict(self, X: Any) -> Array:
        """Return the fitted learner's own class or number for each of the user's rows. The rules give the same."""
        predictions = np.ravel(self.estimator_.predict(self._inputs.of(self._inputs.schema.encode(X))))
        return predictions if self._estimator_classes is None else self._estimator_classes[predictions.astype(np.intp)]

    def _validate(self) -> None:
        super()._validate()
        learner_of(self.estimator)

    def _obstacle(self, network: Network | None, is_weighted: bool, exclude: Sequence[str] | None) -> str | None:
        holds = f"holds {type(self.estimator).__name__}"
        if network is not None and network.gives_number != isinstance(self.estimator, RegressorMixin):
            takes_regressor = "predicts a number, which takes a regressor, as in extractor=sklearn_tree_regressor"
            task = takes_regressor if network.gives_number else "gives classes"
            return f"{holds}, but the model {task}"
        if is_weighted and not has_fit_parameter(self.estimator, "sample_weight"):
            return f"{holds}, which cannot take sample_weight (--weight)"
        return super()._obstacle(network, is_weighted, exclude)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        fitter = _Fitter(self.estimator, problem, self.seed)
        with _ignoring_deprecations():
            best = self._search(fitter, deadline)
        self.estimator_ = best.estimator
        self._inputs = fitter.inputs
        self._estimator_classes = None if problem.gives_number else problem.classes[fitter.labels]
        return best.graph

    def _search(self, fitter: _Fitter, deadline: Deadline) -> _Fitted:
        """Return the learner as it was given, or else the most faithful one that a bisection of its size finds."""
        setting = learner_of(self.estimator).size_setting
        has_budget = any((self.max_length, self.max_rules, self.max_conditions, self.max_terms))
        if not has_budget:
            return fitter.fit()

        low = _MIN_TREE_LEAVES if setting == "max_leaf_nodes" else 1
        high = low + _SIZE_PER_BUDGET * (tightest(self.max_length, self.max_rules) or _DEFAULT_BUDGET)
        outcome: _Fitted | str = ""
        if setting is None or self.max_length is None or not _is_default(self.estimator, setting):
            outcome = self._attempt(fitter)
            if isinstance(outcome, _Fitted):
                return outcome
            own_size = getattr(self.estimator, setting) if setting else 1
            high = high if own_size is None else min(high, own_size - 1)

        fits: list[_Fitted] = []
        while setting and low <= high and not (fits and deadline.passed):
            # Once the time is up, any rules will do, and the smallest are the quickest.
            size = low if deadline.passed else (low + high) // 2
            outcome = self._attempt(fitter, **{setting: size})
            if isinstance(outcome, _Fitted):
                fits.append(outcome)
                low = size + 1
            else:
                high = size - 1
        if not fits:
            raise NotApplicableError(f"{fitter.name} cannot keep the budgets: its smallest fit has {outcome}")
        return min(fits, key=lambda fit: (fit.loss, length(fit.graph)))

    def _attempt(self, fitter: _Fitter, **settings: int) -> _Fitted | str:
        """Return a fit within the budgets, or say what is wrong with it."""
        try:
            fitted = fitter.fit(**settings)
        except _InexactError as error:
            return f"no exact rules. {error}"
        return self._excess(fitted.graph) or fitted


def _is_default(estimator: Any, setting: str) -> bool:
    parameter = inspect.signature(type(estimator)).parameters.get(setting)
    return parameter is not None and getattr(estimator, setting) == parameter.default


class _Fitter:
    """Fits copies of a learner to one problem, and verifies their rules."""

    def __init__(self, estimator: Any, problem: Problem, seed: int) -> None:
        self.name = type(estimator).__name__
        self._grids = Grids(problem.rows)
        self.inputs = _kind_of_inputs(estimator, problem)(problem.schema, self._grids)
        self._estimator = estimator
        self._problem = problem
        self._seed = seed
        self._options: dict[str, Any] = {} if problem.weights is None else {"sample_weight": problem.weights}
        if problem.gives_number:
            self.labels = [0]
            self._targets = problem.numbers
        else:
            # Some learners work only on the classes 0, 1, ... In sorted order, ties fall as on the labels themselves.
            answers = np.array(problem.classes.tolist())[problem.labels]
            _, first_rows, self._targets = np.unique(answers, return_index=True, return_inverse=True)
            self.labels = problem.labels[first_rows].tolist()
        if takes_table(estimator):
            if len(self.labels) > 2:
                raise NotApplicableError(f"{self.name} tells only two classes apart, but there are {len(self.labels)}")
            # The classes join the table as a column, whose name must be new.
            self._options = {"pos_class": 1, "class_feat": "_" + max(problem.schema.names, key=len)}

    def fit(self, **settings: int) -> _Fitted:
        """Fit a copy with these settings, and return it with the shortest graph that gives its predictions."""
        estimator = copy.deepcopy(self._estimator)
        if getattr(estimator, "random_state", 0) is None:
            settings = settings | {"random_state": self._seed}
        for name, value in settings.items():
            setattr(estimator, name, value)
        inputs = self.inputs.of(self._problem.rows)
        try:
            with _global_seed(self._seed):
                estimator.fit(inputs, self._targets, **self._options)
        except ValueError as error:
            if isinstance(error, TypeError):  # That is how scikit-learn tells a bad setting from unsuitable data.
                raise
            raise NotApplicableError(f"{self.name} refuses these rows: {error}") from error

        graphs = self._graphs(learner_of(estimator).read(estimator, self.inputs))
        for graph in sorted(graphs, key=length):
            if self._agrees(graph, estimator):
                return _Fitted(estimator, graph, self._loss(graph))
        if graphs:
            raise _InexactError(f"The rules that were read from {self.name} do not give its predictions on all rows")
        raise _InexactError(
            f"{self.name} adds up rules of more than two comparisons, which a score cannot hold, and one tree for all "
            f"of them would have over {MAX_NODES:,} nodes. Set max_length, or fit fewer or shallower rules: for "
            "RuleFit, with tree_size=3 and exp_rand_tree_size=False"
        )

    def _graphs(self, read: TreeSum | RuleList) -> list[Graph]:
        if isinstance(read, TreeSum):
            return graphs_of(read, self.labels, self._problem.numbers if self._problem.gives_number else None)
        rules = []
        for tests, position in read:
            literals = tuple(test for test in tests if isinstance(test, Literal))
            if all(test is not False for test in tests):
                rules.append(Rule(literals, Leaf(self.labels[position])))
        default = next(position for position, rule in enumerate(rules) if not rule.literals)
        return [simplify(Graph.from_list(rules[: default + 1]))]

    def _decisions(self, graph: Graph, rows: Matrix) -> Array:
        return Evaluator(graph, self._problem.schema).decisions(rows)

    def _agrees(self, graph: Graph, estimator: Any) -> bool:
        """Say whether a graph gives a learner's predictions on the training rows, and on rows at its thresholds."""
        rows = self._problem.rows
        if isinstance(rows, np.ndarray):
            rows = np.vstack([rows, *_rows_at_thresholds(graph, rows, self._grids)])
        predictions = np.ravel(estimator.predict(self.inputs.of(rows)))
        decisions = self._decisions(graph, rows)
        if graph.gives_number:
            return bool(np.abs(decisions - predictions).max() <= _NUMBER_TOLERANCE * np.abs(predictions).max())
        return np.array_equal(np.take(self.labels, predictions.astype(np.intp)), decisions)

    def _loss(self, graph: Graph) -> float:
        gaps = self._decisions(graph, self._problem.rows) - self._problem.decisions
        return float(np.average(np.square(gaps) if graph.gives_number else gaps != 0, weights=self._problem.weights))


@contextmanager
def _ignoring_deprecations() -> Iterator[None]:
    """Hide the warnings, dozens in a search, that a learner uses an old form of pandas or scikit-learn."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Inconsistent values: penalty")
        yield


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Seed the global generators within the block. FIGS breaks its ties with NumPy's, and RIPPER reseeds Python's."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


def _kind_of_inputs(estimator: Any, problem: Problem) -> type[LearnerInputs]:
    if takes_table(estimator):
        return TableInputs
    # The subclasses in imodels take neither sparse rows nor gaps.
    if not (isinstance(estimator, BaseDecisionTree) and type(estimator).__module__.startswith("sklearn.")):
        return LearnerInputs
    if sparse.issparse(problem.rows):
        return SparseInputs
    return InputsWithGaps if get_tags(estimator).input_tags.allow_nan else LearnerInputs


def _rows_at_thresholds(graph: Graph, rows: Array, grids: Grids) -> list[Array]:
    """Return copies of some rows in which one value lies on or next to a threshold, or is missing."""
    tests = [test for test in graph.conditions if isinstance(test, Threshold) and np.isfinite(test.value)]
    probes = []
    for test in tests[:_PROBE_ROWS]:
        values = [*grids.values_around(test.feature, test.value), np.nan]
        sample = spread_sample(rows, max(_PROBE_ROWS // (len(tests) * len(values)), 1))
        for value in values:
            probes.append(sample.copy())
            probes[-1][:, test.feature] = value
    return probes
