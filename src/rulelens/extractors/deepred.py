"""DeepRED: trees between neighbouring layers, substituted into one decision DAG.

The method is from Zilke, Loza Mencía and Janssen, "DeepRED: Rule Extraction from Deep Neural Networks" (Discovery
Science, 2016). Here it works on a decision DAG, for any depth and any number of classes:

1. Start with a graph from the network's outputs to its classes.
2. For each distinct test in the graph, grow a tree that predicts the test's outcome from the layer below.
3. Substitute the trees for the tests, and remove unsatisfiable and redundant nodes.
4. Repeat from step 2 until the tests are on the inputs.

The loop is in `rulelens.extractors.layerwise`. The published form multiplies its paths at every layer, so the defaults
depart from it in three ways:

- Under a budget, the graph is pruned after each substitution.
- A tree's size follows the share of rows that reach its test, in place of a fixed depth.
- A tree learns its test only on the rows whose class the outcome decides.

``max_rules=None, first_depth=5, depth=3, all_rows=True`` is the published form.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_choice, require_whole
from rulelens.errors import NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.extractors.layerwise import (
    DEFAULT_MAX_RULES,
    INPUT_LAYER,
    LayerwiseSubstitution,
    activations,
    affordable_rows,
    layer_pool,
)
from rulelens.induction.grower import grow
from rulelens.induction.pool import Pool
from rulelens.induction.pruning import ConditionRows
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import to_graph
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Threshold
from rulelens.rules.graph import Branch, Graph, Leaf

_MIN_ROWS_PER_TEST = 1000  # Where fewer reach a test, others are added.
_FIRST_TREE_TIME_SHARE = 0.1

# Paths multiply under substitution, so a tree's leaves are a multiple of the square root of the rules that its rows
# may use. A tree on the inputs gets more, since its own tests are not replaced in turn.
_HIDDEN_LEAVES_FACTOR = 2
_INPUT_LEAVES_FACTOR = 4
_MIN_LEAVES = 2

# If the second class's probability is above one half, then the second class, else the first.
_ABOVE_ONE_HALF = Graph((Branch(Threshold(1, 0.5), 1, 2), Leaf(1), Leaf(0)))


@dataclass(eq=False, repr=False, kw_only=True)
class DeepRED(Extractor):
    """Rules that follow the network's layers from the outputs to the inputs (Zilke, Loza Mencía and Janssen, 2016).

    The settings of `Extractor` apply too.

    Parameters
    ----------
    build_first : bool, default True
        Start from a tree on the output probabilities; otherwise from ``output > 0.5``, for two classes.
    del_last : bool, default True
        Skip the layer before the softmax.
    first_depth : int, optional
        The depth of the first tree. By default it grows until it gives the network's labels or meets the budget.
    depth : int, optional
        The depth of the tree for each test. By default its size follows the rows that reach the test.
    all_rows : bool, default False
        Learn each test from all rows, and not only from those whose class it decides.

    Attributes
    ----------
    details_ : dict
        ``"fidelity_layer_K"`` and ``"tests_layer_K"`` describe the graph over each layer K, where 0 is the inputs.

    Examples
    --------
    >>> from sklearn.neural_network import MLPClassifier
    >>> X = np.array([[0.0], [1.0], [2.0], [3.0]])
    >>> model = MLPClassifier([3], "tanh", solver="lbfgs", random_state=0).fit(X, ["low", "low", "high", "high"])
    >>> fitted = DeepRED().fit(model, X)
    >>> fitted.predict(X).tolist()
    ['low', 'low', 'high', 'high']
    >>> fitted.details_["tests_layer_0"]
    1
    """

    name = "deepred"

    max_rules: int | None = DEFAULT_MAX_RULES
    build_first: bool = True
    del_last: bool = True
    first_depth: int | None = None
    depth: int | None = None
    all_rows: bool = False

    @property
    def access(self) -> Access:
        """The trees are grown on the activations of each layer."""
        return Access.LAYERS

    @property
    def takes_exclude(self) -> bool:
        """The layers get whole rows, and only the last trees are grown on the inputs."""
        return True

    def _validate(self) -> None:
        super()._validate()
        require_choice("build_first", self.build_first, (True, False))
        require_choice("del_last", self.del_last, (True, False))
        require_choice("all_rows", self.all_rows, (True, False))
        require_whole("first_depth", self.first_depth, optional=True)
        require_whole("depth", self.depth, optional=True)

    def check(self, problem: Problem) -> None:
        """Also refuse to start from ``output > 0.5`` with more than two classes."""
        super().check(problem)
        if not self.build_first and len(problem.classes) > 2:
            raise NotApplicableError(
                f"deepred can start from output > 0.5 for two classes only, and the model has {len(problem.classes)}; "
                "set build_first=True"
            )

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        problem = affordable_rows(problem, self.time_limit, rng)
        substitution = LayerwiseSubstitution(
            self._layer_pools(problem),
            self.max_rules,
            self.max_conditions,
            prune_always=True,
            details=self.details_,
            max_length=self.max_length,
        )
        shuffled_rows = rng.permutation(len(problem))
        graph = self._first_graph(substitution, deadline)
        return substitution.run(graph, partial(self._tree_for_test, substitution, shuffled_rows), deadline)

    def _first_graph(self, substitution: LayerwiseSubstitution, deadline: Deadline) -> Graph:
        """Return a graph from the output probabilities to the classes."""
        if not self.build_first:
            return _ABOVE_ONE_HALF
        output_layer = max(substitution.layers)
        pool = substitution.layers[output_layer]
        root = grow(
            pool,
            FeatureSearch(pool, "entropy"),
            max_leaves=substitution.max_rules_at(output_layer),
            max_depth=self.first_depth,
            deadline=deadline.share(_FIRST_TREE_TIME_SHARE),
        )
        return to_graph(root)

    def _tree_for_test(
        self,
        substitution: LayerwiseSubstitution,
        shuffled_rows: Array,
        layer: int,
        test: Threshold,
        rows: ConditionRows,
        deadline: Deadline,
    ) -> Graph:
        """Return a tree that predicts the outcome of a test on a layer from the layer below."""
        layers = substitution.layers
        below = max(number for number in layers if number < layer)
        outcomes = layers[layer].matrix[:, test.feature] > test.value
        pool = layers[below].relabelled(outcomes, 2)
        root = grow(
            pool,
            FeatureSearch(pool, "entropy"),
            rows=None if self.all_rows else _decisive_rows(rows, shuffled_rows),
            max_depth=self.depth,
            max_leaves=None if self.depth else _leaf_budget(substitution, below, rows),
            deadline=deadline,
        )
        return to_graph(root)

    def _layer_pools(self, problem: Problem) -> dict[int, Pool]:
        """Return the rows at each layer: the inputs as layer 0, then hidden layers, logits and probabilities."""
        outputs = [*activations(problem), problem.probabilities]
        probability_layer = len(outputs)
        logit_layer = probability_layer - 1

        pools = {INPUT_LAYER: Pool.of(problem)}
        for number, values in enumerate(outputs, start=1):
            if self.del_last and number == logit_layer:
                continue
            pools[number] = layer_pool(values, problem, coarse_bins=number != probability_layer)
        # Binning is lazy. Doing it now keeps it out of the time that is shared among the layers.
        for pool in pools.values():
            _ = pool.binned
        return pools


def _leaf_budget(substitution: LayerwiseSubstitution, layer: int, rows: ConditionRows) -> int:
    """Return the most leaves of a tree on ``layer`` that replaces a test which these rows reach."""
    max_rules = substitution.max_rules_at(layer) or DEFAULT_MAX_RULES
    rules_for_these_rows = max_rules * rows.arriving.mean()
    factor = _INPUT_LEAVES_FACTOR if layer == INPUT_LAYER else _HIDDEN_LEAVES_FACTOR
    return max(int(factor * math.sqrt(rules_for_these_rows)), _MIN_LEAVES)


def _decisive_rows(rows: ConditionRows, shuffled_rows: Array) -> Array:
    """Return the rows to learn a test from: those that reach it and whose class it decides."""
    is_candidate = rows.arriving.copy()
    # The trees above the test will also send it rows that the network itself does not, so a few others are added.
    shortfall = max(_MIN_ROWS_PER_TEST - np.count_nonzero(is_candidate), 0)
    other_rows = shuffled_rows[~is_candidate[shuffled_rows]]
    is_candidate[other_rows[:shortfall]] = True
    decisive = np.flatnonzero(is_candidate & rows.decisive)
    return decisive if len(decisive) else np.flatnonzero(is_candidate)
