"""DeepRED: trees between neighbouring layers, substituted into one decision DAG."""

import math
from dataclasses import dataclass

import numpy as np

from rulelens.compute import Deadline
from rulelens.errors import NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.extractors.layerwise import Descent, working_rows
from rulelens.induction.binning import fit_bins
from rulelens.induction.grower import grow
from rulelens.induction.pool import Pool
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import Node, Split, to_graph
from rulelens.matrix import Array
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Threshold
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.schema import Schema

_NEURON_BINS = 32
_LEAVES = 64  # Of the tree for a test that every row meets, where no budget suggests a size.
_LEAST_GAIN = 3.0  # In nats; the best of many splits gains this much by chance.


@dataclass(eq=False, repr=False, kw_only=True)
class DeepRED(Extractor):
    """DeepRED (Zilke, Loza Mencía and Janssen, 2016) on a decision DAG, for any depth and number of classes.

    A first graph maps the outputs to classes. Then, layer by layer, each distinct test is learnt by a tree on
    the layer below and replaced by it, and unsatisfiable and redundant nodes are removed.

    The published form multiplies its paths at every layer, so the defaults depart from it in three ways. Under a
    budget the graph is pruned after each substitution. A tree's size follows the share of rows that meet its
    test, in place of a fixed depth. And it learns from those rows first, in place of all. ``max_rules=None,
    first_depth=5, depth=3, min_rows=None`` is the published form.

    Parameters
    ----------
    build_first : start from a tree on the output probabilities; otherwise from ``output > 0.5``, for two classes
    del_last : skip the layer before the softmax
    first_depth : the depth of the first tree; by default it grows until it gives the network's labels
    depth : the depth of the tree for each test; by default its size follows the rows that meet the test
    min_rows : the rows that meet a test are topped up with others to this many; None takes all rows
    """

    name = "deepred"

    max_rules: int | None = 256
    build_first: bool = True
    del_last: bool = True
    first_depth: int | None = None
    depth: int | None = None
    min_rows: int | None = 1500

    @property
    def access(self) -> Access:
        """The trees are grown on the activations of each layer."""
        return Access.LAYERS

    def _validate(self) -> None:
        super()._validate()
        self._require_choice("build_first", (True, False))
        self._require_choice("del_last", (True, False))
        self._require_whole("first_depth", "depth", "min_rows", optional=True)

    def check(self, problem: Problem) -> None:
        """Also refuse the 0.5 start for more than two classes."""
        super().check(problem)
        if not self.build_first and len(problem.classes) > 2:
            raise NotApplicableError(
                f"deepred can start from output > 0.5 for two classes only, and the model has {len(problem.classes)}; "
                "set build_first=True"
            )

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        problem = working_rows(problem, rng)
        layers = self._layers(problem)
        descent = Descent(layers, self.max_rules, self.max_conditions, prune_always=True, details=self.details_)
        shuffled = rng.permutation(len(problem))

        def explain(layer: int, test: Threshold, rows: Array, deadline: Deadline) -> Graph:
            below = max(number for number in layers if number < layer)
            pool = layers[below].relabelled(layers[layer].matrix[:, test.feature] > test.value, 2)
            leaves = (descent.limit(below) or 4 * _LEAVES) / 4 * math.sqrt(len(rows) / len(pool))
            return self._tree(pool, self._topped_up(rows, shuffled), max(int(leaves), 2), deadline)

        if self.build_first:
            outputs = layers[max(layers)]
            limits = {"max_depth": self.first_depth, "max_leaves": descent.limit(max(layers))}
            first = to_graph(grow(outputs, FeatureSearch(outputs, "entropy"), **limits, deadline=deadline.share(0.1)))
        else:
            first = Graph((Branch(Threshold(1, 0.5), 1, 2), Leaf(1), Leaf(0)))
        return descent.run(first, explain, deadline)

    def _layers(self, problem: Problem) -> dict[int, Pool]:
        """Return the inputs as layer 0, then the hidden layers, the logits and the probabilities."""
        network, layers = problem.network, {0: Pool.of(problem)}
        outputs = [*network.mlp.activations(network.design.expand(problem.rows)), problem.probabilities]
        for number, values in enumerate(outputs, 1):
            if not (self.del_last and number == len(outputs) - 1):
                layers[number] = Pool(values, Schema.infer(values)[0], problem.labels, len(problem.classes))
                if number < len(outputs):
                    layers[number].bins = fit_bins(values, layers[number].schema, _NEURON_BINS)
        for pool in layers.values():
            _ = pool.binned  # Done before the time is shared out among the layers.
        return layers

    def _topped_up(self, rows: Array, shuffled: Array) -> Array:
        """Add other rows, since the trees above send some rows to a test that the network itself does not."""
        chosen = np.zeros(len(shuffled), bool)
        chosen[rows] = True
        chosen[shuffled[~chosen[shuffled]][: max((self.min_rows or len(shuffled)) - len(rows), 0)]] = True
        return np.flatnonzero(chosen)

    def _tree(self, pool: Pool, rows: Array, leaves: int, deadline: Deadline) -> Graph:
        search = FeatureSearch(pool, "entropy")
        if self.depth is not None:
            return to_graph(grow(pool, search, rows=rows, max_depth=self.depth, deadline=deadline))

        def significant(node: Node) -> Split | None:
            split = search(node)
            return split if split and (split.gain >= _LEAST_GAIN or split.gain >= node.errors) else None

        return to_graph(grow(pool, significant, rows=rows, max_leaves=leaves, deadline=deadline))
