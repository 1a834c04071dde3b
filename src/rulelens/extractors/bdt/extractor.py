"""The bound decomposition tree, and a form of it that proves its rules.

The method is from Heh, Chen and Chang, "Designing a decompositional rule extraction algorithm for neural networks with
bound decomposition tree" (Neural Computing and Applications, 2008). A *cube* is a range of values for each input.

1. Bound the outcome over a cube, starting with the whole input space (`bounds`).
2. If the bounds settle the outcome, the cube is a rule.
3. Otherwise split the cube on the input that moves the bounds most, and repeat (`decomposition`, `cubes`).

The published form does this for each neuron, read as a threshold unit (`threshold_units`), and composes the neurons'
trees. Its rules are estimates. We depart from it in three ways:

- The default form carries the bounds through all layers at once, so a settled cube is a proven rule.
- Inputs may be numbers and categories, besides bits.
- At a budget, the cubes that are still open become estimated rules.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_between, require_choice, require_whole
from rulelens.extractors.base import Extractor
from rulelens.extractors.bdt.budgets import fits, prune_to_conditions, prune_to_size
from rulelens.extractors.bdt.cubes import InputSpace
from rulelens.extractors.bdt.decomposition import Decomposition
from rulelens.extractors.bdt.threshold_units import firing_as_classes, threshold_network
from rulelens.extractors.layerwise import DEFAULT_MAX_RULES, LayerwiseSubstitution, affordable_rows
from rulelens.induction.grower import grow, root_of, size_to_grow
from rulelens.induction.lengths import best_tree, length_limits, rule_limit
from rulelens.induction.pool import Pool
from rulelens.induction.pruning import ConditionRows
from rulelens.induction.short_sets import longest_set
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.thresholds import ThresholdPlacer
from rulelens.induction.tree import Node, Split, descendants, to_graph
from rulelens.networks.base import Access, spread_sample
from rulelens.networks.design import Design
from rulelens.networks.mlp import MLP, Layer
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Threshold
from rulelens.rules.graph import Graph
from rulelens.rules.simplify import simplify

# The default of ``max_cubes``.
_CUBES_PER_RULE = 16
_RULES_WITHOUT_BUDGET = 1024
_MAX_CUBES_TIMES_WEIGHTS = 2 * 10**8  # Keeps the default search short on a wide network.
_MIN_CUBES = 64
_NEURON_CUBE_DIVISOR = 4  # Each neuron gets this fraction of the cubes that the whole network would.
_MIN_CUBES_PER_NEURON = 32

_OVERGROWTH = 2  # The tree that the rows guide grows to this many times the budgets.

# The lead in logits that a proof needs: an allowance for rounding, since models often compute in float32, and a
# multiple of the largest error with which our reading of the layers reproduces the model on a sample of rows.
_ROUNDING_ALLOWANCE = 1e-4
_READING_ERROR_FACTOR = 4
_READING_ERROR_ROWS = 4096
_MIN_COMPARED_PROBABILITY = 1e-2  # The logarithm of a smaller one magnifies the model's rounding.

# The share of the time left that each stage may use.
_GUIDED_TIME_SHARE = 0.6
_DECOMPOSITION_TIME_SHARE = 0.8
_OUTPUT_LAYER_TIME_SHARE = 0.15
_OUTPUT_REDUCTION_TIME_SHARE = 0.1
_NEURON_TIME_SHARE = 0.4


@dataclass(eq=False, repr=False, kw_only=True)
class BDT(Extractor):
    """Rules from bounds on the network's weighted sums (Heh, Chen and Chang, 2008), by default with proofs.

    The settings of `Extractor` apply too.

    Parameters
    ----------
    form : {"network", "neurons"}, default "network"
        The first marks each rule as proven or estimated, and the second is the published form.
    delta : float, default 0
        Close a cube early, as an estimate, once its bound misses zero by less than this.
    max_cubes : int, optional
        The most cubes to bound, for the network or for each neuron. By default it follows the budgets and the
        network's size.
    guided : bool, default True
        In the ``"network"`` form, first split by the training rows while they show several classes in a cube.

    Attributes
    ----------
    details_ : dict
        In the ``"network"`` form, the ``"cubes"`` bounded and the ``"proven_share"`` of the training rows. In the
        ``"neurons"`` form, the same figures as for `DeepRED`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> model = LogisticRegression(C=100).fit(X, X.all(axis=1))
    >>> BDT().fit(model, X).details_["proven_share"]
    1.0
    """

    name = "bdt"
    seeks_proofs = True

    max_rules: int | None = DEFAULT_MAX_RULES
    form: str = "network"
    delta: float = 0.0
    max_cubes: int | None = None
    guided: bool = True

    @property
    def access(self) -> Access:
        """The bounds come from the weights."""
        return Access.LAYERS

    def _validate(self) -> None:
        super()._validate()
        require_choice("form", self.form, ("network", "neurons"))
        require_choice("guided", self.guided, (True, False))
        require_between("delta", self.delta, 0)
        require_whole("max_cubes", self.max_cubes, optional=True)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        max_cubes = self.max_cubes or self._default_max_cubes(problem.network.mlp)
        if self.form == "network":
            return self._whole_network(problem, max_cubes, deadline)
        return self._neuron_by_neuron(affordable_rows(problem, self.time_limit, rng), max_cubes, deadline)

    def _whole_network(self, problem: Problem, max_cubes: int, deadline: Deadline) -> Graph:
        pool = Pool.of(problem)
        placer = ThresholdPlacer(problem.schema, problem.rows)
        space = InputSpace(problem.network.design)
        decomposition = Decomposition(problem.network.mlp, space, pool, self.delta, _proof_margin(problem), placer)

        root = self._split_by_rows(pool, placer, deadline) if self.guided else root_of(pool)
        is_complete = decomposition.run(root, max_cubes, deadline.share(_DECOMPOSITION_TIME_SHARE))

        if self.max_conditions is not None:
            prune_to_conditions(root, self.max_conditions)
        if self.max_rules is not None or self.max_length is not None:
            fits_as_it_is = is_complete and fits(root, self.max_rules, self.max_length)
            if not fits_as_it_is:
                prune_to_size(root, self.max_rules, self.max_length)

        self.details_ |= {"cubes": decomposition.cube_count, "proven_share": _proven_row_count(root) / len(pool)}
        return simplify(to_graph(root))

    def _split_by_rows(self, pool: Pool, placer: ThresholdPlacer, deadline: Deadline) -> Node:
        """Grow an ordinary tree first. Rows of two classes show that a cube is uncertain, and where, without bounds."""
        best_split = FeatureSearch(pool)

        def placed_split(node: Node) -> Split | None:
            split = best_split(node)
            if split is None:
                return None
            return split._replace(condition=placer.place(split.condition))

        deadline = deadline.share(_GUIDED_TIME_SHARE)
        roots = []
        for max_test_length in length_limits(self.max_length, longest_set(pool.schema), deadline):
            root = grow(
                pool,
                placed_split,
                max_leaves=size_to_grow(self.max_rules, _OVERGROWTH),
                max_depth=self.max_conditions,
                max_length=size_to_grow(self.max_length, _OVERGROWTH),
                max_test_length=max_test_length,
                deadline=deadline,
            )
            roots.append(root)
        return best_tree(roots, pool)

    def _neuron_by_neuron(self, problem: Problem, max_cubes: int, deadline: Deadline) -> Graph:
        # ``layers[k]`` takes the rows of ``pools[k]``, and its neurons are the features of ``pools[k + 1]``.
        layers, pools = threshold_network(problem)
        spaces = [InputSpace(Design(pool.schema)) for pool in pools]

        def decompose(logits: Layer, number: int, labels: Array, deadline: Deadline) -> Graph:
            """Return the tree of a single layer of logits over ``pools[number]``."""
            pool = Pool(pools[number].matrix, pools[number].schema, labels, len(logits.bias))
            root = root_of(pool)
            Decomposition(MLP([logits]), spaces[number], pool, self.delta).run(root, max_cubes, deadline)
            return to_graph(root, "dag")

        def tree_for_neuron(number: int, test: Threshold, rows: ConditionRows, deadline: Deadline) -> Graph:
            neuron = firing_as_classes(layers[number - 1], test.feature)
            fires = pools[number].matrix[:, test.feature]
            return decompose(neuron, number - 1, fires, deadline.share(_NEURON_TIME_SHARE))

        top = len(layers) - 1
        top_inputs = Design(pools[top].schema).expand(pools[top].matrix)
        labels = layers[top].weigh(top_inputs).argmax(axis=1)
        graph = decompose(layers[top], top, labels, deadline.share(_OUTPUT_LAYER_TIME_SHARE))

        substitution = LayerwiseSubstitution(
            dict(enumerate(pools)),
            self.max_rules,
            self.max_conditions,
            prune_always=False,
            details=self.details_,
            max_length=self.max_length,
        )
        graph = substitution.reduce(graph, top, deadline.share(_OUTPUT_REDUCTION_TIME_SHARE))
        return substitution.run(graph, tree_for_neuron, deadline)

    def _default_max_cubes(self, mlp: MLP) -> int:
        weight_count = sum(layer.weights.size for layer in mlp.layers)
        wanted = _CUBES_PER_RULE * (rule_limit(self.max_rules, self.max_length) or _RULES_WITHOUT_BUDGET)
        affordable = _MAX_CUBES_TIMES_WEIGHTS // weight_count
        for_network = max(min(wanted, affordable), _MIN_CUBES)
        if self.form == "network":
            return for_network
        return max(for_network // _NEURON_CUBE_DIVISOR, _MIN_CUBES_PER_NEURON)


def _proof_margin(problem: Problem) -> float:
    """Return the lead in logits that a proof needs, so that it also holds for the model as it really computes."""
    network = problem.network
    sample = problem.take(spread_sample(np.arange(len(problem)), _READING_ERROR_ROWS))
    as_read = special.log_softmax(network.logits(network.design.expand(sample.rows)), axis=1)
    is_compared = sample.probabilities > _MIN_COMPARED_PROBABILITY
    errors = np.abs(as_read[is_compared] - np.log(sample.probabilities[is_compared]))
    return _ROUNDING_ALLOWANCE + _READING_ERROR_FACTOR * float(errors.max(initial=0))


def _proven_row_count(root: Node) -> int:
    leaves = [node for node in descendants(root) if node.children is None]
    return sum(len(node.rows) for node in leaves if node.leaf is not None and node.leaf.proven)
