"""DeepRED: trees between neighbouring layers, substituted into one decision DAG."""

import math
from dataclasses import dataclass

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_choice, require_whole
from rulelens.errors import NotApplicableError
from rulelens.extractors.base import Extractor
from rulelens.extractors.layerwise import USUAL_RULES, Descent, working_rows
from rulelens.induction.binning import fit_bins
from rulelens.induction.grower import grow
from rulelens.induction.pool import Pool
from rulelens.induction.pruning import Traffic
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import to_graph
from rulelens.networks.base import Access, spread_sample
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Threshold
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.schema import Schema

_NEURON_BINS = 32
_LEAST_ROWS = 1000


@dataclass(eq=False, repr=False, kw_only=True)
class DeepRED(Extractor):
    """DeepRED (Zilke, Loza Mencía and Janssen, 2016) on a decision DAG, for any depth and number of classes.

    A first graph maps the outputs to classes. Then, layer by layer, each distinct test is learnt by a tree on
    the layer below and replaced by it, and unsatisfiable and redundant nodes are removed.

    The published form multiplies its paths at every layer, so the defaults depart from it in three ways. Under a
    budget the graph is pruned after each substitution. A tree's size follows the share of rows that meet its
    test, in place of a fixed depth. And it learns the test only where its outcome decides a row's class.
    ``max_rules=None, first_depth=5, depth=3, all_rows=True`` is the published form.

    Parameters
    ----------
    build_first : start from a tree on the output probabilities; otherwise from ``output > 0.5``, for two classes
    del_last : skip the layer before the softmax
    first_depth : the depth of the first tree; by default it grows until it gives the network's labels
    depth : the depth of the tree for each test; by default its size follows the rows that meet the test
    all_rows : learn each test from all rows, and not only from those whose class it decides
    """

    name = "deepred"

    max_rules: int | None = USUAL_RULES
    build_first: bool = True
    del_last: bool = True
    first_depth: int | None = None
    depth: int | None = None
    all_rows: bool = False

    @property
    def access(self) -> Access:
        """The trees are grown on the activations of each layer."""
        return Access.LAYERS

    def _validate(self) -> None:
        super()._validate()
        require_choice("build_first", self.build_first, (True, False))
        require_choice("del_last", self.del_last, (True, False))
        require_choice("all_rows", self.all_rows, (True, False))
        require_whole("first_depth", self.first_depth, optional=True)
        require_whole("depth", self.depth, optional=True)

    def check(self, problem: Problem) -> None:
        """Also refuse the 0.5 start for more than two classes."""
        super().check(problem)
        if not self.build_first and len(problem.classes) > 2:
            raise NotApplicableError(
                f"deepred can start from output > 0.5 for two classes only, and the model has {len(problem.classes)}; "
                "set build_first=True"
            )

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        problem = working_rows(problem, self.time_limit, rng)
        layers = self._layers(problem)
        descent = Descent(layers, self.max_rules, self.max_conditions, prune_always=True, details=self.details_)
        shuffled = rng.permutation(len(problem))

        def explain(layer: int, test: Threshold, rows: Traffic, deadline: Deadline) -> Graph:
            below = max(number for number in layers if number < layer)
            pool = layers[below].relabelled(layers[layer].matrix[:, test.feature] > test.value, 2)
            # Paths multiply under substitution, so a tree gets about the root of the rules that its rows may use.
            leaves = max(
                int((2 if below else 4) * math.sqrt((descent.limit(below) or USUAL_RULES) * rows.arriving.mean())), 2
            )
            root = grow(
                pool,
                FeatureSearch(pool, "entropy"),
                rows=None if self.all_rows else _focus(rows, shuffled),
                max_depth=self.depth,
                max_leaves=None if self.depth else leaves,
                deadline=deadline,
            )
            return to_graph(root)

        if self.build_first:
            outputs = layers[max(layers)]
            search, leaves = FeatureSearch(outputs, "entropy"), descent.limit(max(layers))
            first = to_graph(
                grow(outputs, search, max_leaves=leaves, max_depth=self.first_depth, deadline=deadline.share(0.1))
            )
        else:
            first = Graph((Branch(Threshold(1, 0.5), 1, 2), Leaf(1), Leaf(0)))
        return descent.run(first, explain, deadline)

    def _layers(self, problem: Problem) -> dict[int, Pool]:
        """Return the inputs as layer 0, then the hidden layers, the logits and the probabilities."""
        network, layers = problem.network, {0: Pool.of(problem)}
        outputs = [*network.mlp.activations(network.design.expand(problem.rows)), problem.probabilities]
        for number, values in enumerate(outputs, 1):
            if not (self.del_last and number == len(outputs) - 1):
                schema, sample = Schema.infer(spread_sample(values, 2048))
                layers[number] = Pool(values, schema, problem.labels, len(problem.classes))
                if number < len(outputs):
                    layers[number].bins = fit_bins(sample, schema, _NEURON_BINS)
        for pool in layers.values():
            _ = pool.binned  # Done before the time is shared out among the layers.
        return layers


def _focus(rows: Traffic, shuffled: Array) -> Array:
    """Return the decisive rows among those that arrive, which are topped up with others if they are few."""
    chosen = rows.arriving.copy()
    # The trees above send some rows to a test that the network itself does not.
    chosen[shuffled[~chosen[shuffled]][: max(_LEAST_ROWS - np.count_nonzero(chosen), 0)]] = True
    decisive = np.flatnonzero(chosen & rows.decisive)
    return decisive if len(decisive) else np.flatnonzero(chosen)
