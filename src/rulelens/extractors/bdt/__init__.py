"""BDT: rules from bounds on the network's weighted sums."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_between, require_choice, require_whole
from rulelens.extractors.base import Extractor
from rulelens.extractors.bdt.cubes import Space
from rulelens.extractors.bdt.decomposition import Decomposition, cut_depth, keep_best
from rulelens.extractors.bdt.units import threshold_network
from rulelens.extractors.layerwise import USUAL_RULES, Descent, working_rows
from rulelens.induction.grower import grow, root_of
from rulelens.induction.pool import Pool
from rulelens.induction.pruning import Traffic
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

_CUBES_PER_RULE = 16
_WORK = 2 * 10**8  # Cubes times weights, which keeps the default search short on a wide network.
_ROUNDING = 1e-4  # On logits; models often compute in float32.


@dataclass(eq=False, repr=False, kw_only=True)
class BDT(Extractor):
    """The bound decomposition tree (Heh, Chen and Chang, 2008), and a form of it that proves its rules.

    A cube of inputs whose bounds leave the outcome uncertain is split on the input that moves them most.
    The published form does so for each neuron, read as a threshold unit, and composes the trees; its rules are
    estimates. Ours carries the bounds through all layers, so a closed cube is a proven rule. Both take numbers
    and categories besides binary inputs, and at the budget turn their open cubes into estimated rules.

    Parameters
    ----------
    form : ``network``, or the published ``neurons``
    delta : close a cube early, as an estimate, once its bound misses zero by less than this
    max_cubes : the most cubes to bound, for the network or for each neuron; by default it follows ``max_rules``
        and the network's size
    guided : in the ``network`` form, first split by the training rows while they show several classes in a cube
    """

    name = "bdt"
    seeks_proofs = True

    max_rules: int | None = USUAL_RULES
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
        weights = sum(layer.weights.size for layer in problem.network.mlp.layers)
        cubes = max(min(_CUBES_PER_RULE * (self.max_rules or 1024), _WORK // weights), 64)
        if self.form == "network":
            return self._whole_network(problem, self.max_cubes or cubes, deadline)
        return self._neuron_by_neuron(
            working_rows(problem, self.time_limit, rng), self.max_cubes or max(cubes // 4, 32), deadline
        )

    def _whole_network(self, problem: Problem, max_cubes: int, deadline: Deadline) -> Graph:
        pool, network = Pool.of(problem), problem.network
        placer = ThresholdPlacer(problem.schema, problem.rows)
        search = Decomposition(network.mlp, Space(network.design), pool, self.delta, _proof_margin(problem), placer)
        root = root_of(pool)
        if self.guided:  # Rows of two classes show that a cube is uncertain, and where, without any bounds.
            splits, leaves = FeatureSearch(pool), self.max_rules and 2 * self.max_rules

            def placed_split(node: Node) -> Split | None:
                split = splits(node)
                return split and split._replace(condition=placer.place(split.condition))

            share = deadline.share(0.6)
            root = grow(pool, placed_split, max_leaves=leaves, max_depth=self.max_conditions, deadline=share)
        closed = search.run(root, max_cubes, deadline.share(0.8))
        if self.max_conditions is not None:
            cut_depth(root, self.max_conditions)
        if self.max_rules is not None and not (closed and to_graph(root, "dag").rule_count <= self.max_rules):
            keep_best(root, self.max_rules)
        proven = [node for node in descendants(root) if not node.children and node.leaf and node.leaf.proven]
        self.details_ |= {"cubes": search.cubes, "proven_share": sum(len(node.rows) for node in proven) / len(pool)}
        return simplify(to_graph(root))

    def _neuron_by_neuron(self, problem: Problem, max_cubes: int, deadline: Deadline) -> Graph:
        layers, pools = threshold_network(problem)
        spaces = [Space(Design(pool.schema)) for pool in pools]

        def decompose(unit: Layer, below: int, answers: Array, deadline: Deadline) -> Graph:
            pool = Pool(pools[below].matrix, pools[below].schema, answers, len(unit.bias))
            Decomposition(MLP([unit]), spaces[below], pool, self.delta).run(root := root_of(pool), max_cubes, deadline)
            return to_graph(root, "dag")

        def explain(number: int, test: Threshold, rows: Traffic, deadline: Deadline) -> Graph:
            layer, neuron = layers[number - 1], test.feature
            fires = Layer(np.outer(layer.weights[:, neuron], [0, 1]), layer.bias[neuron] * np.array([0, 1]))
            return decompose(fires, number - 1, pools[number].matrix[:, neuron], deadline.share(0.4))

        top = len(layers) - 1
        descent = Descent(dict(enumerate(pools)), self.max_rules, self.max_conditions, False, self.details_)
        inputs = Design(pools[top].schema).expand(pools[top].matrix)
        classes = decompose(layers[top], top, layers[top].weigh(inputs).argmax(axis=1), deadline.share(0.15))
        return descent.run(descent.reduce(classes, top, deadline.share(0.1)), explain, deadline)


def _proof_margin(problem: Problem) -> float:
    """Return a lead that neither the model's rounding nor our reading of its layers is seen to come near."""
    sample = problem.take(spread_sample(np.arange(len(problem)), 4096))
    read = special.log_softmax(problem.network.logits(problem.network.design.expand(sample.rows)), axis=1)
    clear = sample.probabilities > 1e-2
    return _ROUNDING + 4 * float(np.abs(read[clear] - np.log(sample.probabilities[clear])).max(initial=0))
