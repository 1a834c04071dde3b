"""Carry a graph from a network's outputs down to its inputs, one layer at a time."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.induction.pool import Pool
from rulelens.induction.pruning import Traffic, prune, traffic
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Condition, Threshold
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.simplify import GraphTooLargeError, simplify
from rulelens.rules.substitution import substitute

_MAX_ROWS = 100_000  # Every node of a graph holds a bit for each row, and every neuron a value.
_ACTIVATIONS_PER_SECOND = 4e6
_MAX_CONTEXTS = 20_000
USUAL_RULES = 256
_TOLERANCE = 0.15  # For `prune`, at the usual budget; under a tighter one a test must do more to stay.

Explain = Callable[[int, Threshold, Traffic, Deadline], Graph]
"""Given a layer, a test on it and its rows, returns a graph for it on the layer below."""


def working_rows(problem: Problem, time_limit: float | None, rng: np.random.Generator) -> Problem:
    """Return the problem, or a random sample where it is very large or its activations would use up the time."""
    neurons = sum(len(layer.bias) for layer in problem.network.mlp.layers)
    affordable = np.inf if time_limit is None else max(time_limit * _ACTIVATIONS_PER_SECOND / neurons, 1000)
    count = int(min(affordable, _MAX_ROWS))
    return problem if len(problem) <= count else problem.take(np.sort(rng.choice(len(problem), count, replace=False)))


@dataclass
class Descent:
    """Substitutes graphs for tests, layer by layer.

    Parameters
    ----------
    layers : by number, the rows as each layer sees them, with the network's labels; 0 is the inputs
    max_rules, max_conditions : the budgets of the result
    prune_always : prune under a budget even where the whole graph would fit it

    Attributes
    ----------
    details : the fidelity and size of the graph at each layer
    """

    layers: dict[int, Pool]
    max_rules: int | None
    max_conditions: int | None
    prune_always: bool
    details: dict[str, float] = field(default_factory=dict)

    def limit(self, layer: int) -> int | None:
        """Return the most rules over a layer. Those over neurons leave room for the trees that replace their tests."""
        if layer == 0 or self.max_rules is None:
            return self.max_rules
        return max(int(4 * math.sqrt(self.max_rules)), 2 * self.layers[0].class_count)

    def run(self, graph: Graph, explain: Explain, deadline: Deadline) -> Graph:
        """Return a DAG over the inputs for a graph over the highest layer."""
        order = sorted(self.layers, reverse=True)
        self._log(graph, order[0])
        for upper, lower in pairwise(order):
            own = deadline.share(1 / (len(order) - order.index(lower)))
            growing, trees = own.share(0.7), dict[Condition, Graph]()
            for test, rows in traffic(graph, self.layers[upper]):
                assert isinstance(test, Threshold)
                if growing.passed:
                    met = self.layers[upper].matrix[rows.arriving, test.feature] > test.value
                    trees[test] = Graph((Leaf(int(2 * met.sum() > len(met))),))
                else:
                    trees[test] = explain(upper, test, rows, growing.share(0.5))
            graph = self.reduce(substitute(graph, trees), lower, own)
            self._log(graph, lower)
        return graph

    def reduce(self, graph: Graph, layer: int, deadline: Deadline) -> Graph:
        """Remove unsatisfiable and redundant nodes, and prune to the budgets."""
        pool, max_rules = self.layers[layer], self.limit(layer)
        max_conditions = None if layer else self.max_conditions
        budgeted = max_rules is not None or max_conditions is not None
        if not (budgeted and self.prune_always):
            with suppress(GraphTooLargeError):
                contexts = _MAX_CONTEXTS if max_rules is None else min(_MAX_CONTEXTS, 16 * max_rules)
                reduced = simplify(graph, contexts, deadline.share(0.3))
                if reduced.rule_count <= (max_rules or np.inf) and _depth(reduced) <= (max_conditions or np.inf):
                    return reduced
        if budgeted:
            tolerance = _TOLERANCE * math.sqrt(USUAL_RULES / max(self.max_rules or USUAL_RULES, 16))
            return prune(
                graph, pool, max_rules=max_rules, max_conditions=max_conditions, tolerance=tolerance, deadline=deadline
            )
        # Logic alone cannot tell so many paths apart, but the rows can; each keeps the graph's own answer.
        return prune(graph, pool.relabelled(_answers(graph, pool), pool.class_count), deadline=deadline)

    def _log(self, graph: Graph, layer: int) -> None:
        pool = self.layers[layer]
        self.details[f"fidelity_layer_{layer}"] = float((_answers(graph, pool) == pool.labels).mean())
        self.details[f"tests_layer_{layer}"] = len(graph.conditions)


def _answers(graph: Graph, pool: Pool) -> Array:
    return Evaluator(graph, pool.schema).labels(pool.matrix)


def _depth(graph: Graph) -> int:
    depths = [0] * len(graph.nodes)
    for index, node in reversed(list(enumerate(graph.nodes))):
        if not isinstance(node, Leaf):
            depths[index] = 1 + max(depths[node.if_true], depths[node.if_false])
    return depths[0]
