"""Carrying a graph of tests from a network's outputs down to its inputs, one layer at a time.

DeepRED and the published form of BDT share this loop. They differ in how they explain a test by the layer below.
ECLAIRE needs no loop, but shares the rows at each layer and the sizes of the trees.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.induction.binning import fit_bins
from rulelens.induction.lengths import rule_limit
from rulelens.induction.pool import Pool
from rulelens.induction.pruning import ConditionRows, prune, rows_by_condition
from rulelens.networks.base import spread_sample
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Condition, Threshold
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.simplify import GraphTooLargeError, simplify
from rulelens.rules.size import length
from rulelens.rules.substitution import substitute
from rulelens.schema import Schema

DEFAULT_MAX_RULES = 256
INPUT_LAYER = 0

_MAX_ROWS = 100_000  # Every node of a graph holds a bit for each row, and every neuron a value.
_MIN_ROWS = 1000  # Used however short the time limit is.
_ACTIVATIONS_PER_SECOND = 4e6  # Neurons times rows that one second of a time limit allows.

_BINS_PER_NEURON = 32
_ROWS_FOR_BINS = 2048  # The bins' edges are placed on a sample of about this size.

# Paths multiply under substitution, so a graph over neurons gets this multiple of the square root of the rule budget.
# It always gets a few rules for each class.
_HIDDEN_RULES_FACTOR = 4
_MIN_RULES_PER_CLASS = 2

# Exact simplification copies a node for each context in which it is reached. Beyond these limits it is given up.
_MAX_CONTEXTS = 20_000
_CONTEXTS_PER_RULE = 16

# The tolerance of `prune` at the default budget. Under a tighter budget a test must do more to stay, up to a point.
_PRUNING_TOLERANCE = 0.15
_BUDGET_OF_HIGHEST_TOLERANCE = 16

# The share of the time left that each stage of a layer may use.
_EXPLAINING_TIME_SHARE = 0.7
_ONE_TEST_TIME_SHARE = 0.5
_SIMPLIFYING_TIME_SHARE = 0.3

ExplainTest = Callable[[int, Threshold, ConditionRows, Deadline], Graph]
"""Given a layer's number, a test on that layer and its rows, returns a graph for the test on the layer below."""


def affordable_rows(problem: Problem, time_limit: float | None, rng: np.random.Generator) -> Problem:
    """Return the problem, or a random sample where it is very large or its activations would use up the time."""
    row_count = _MAX_ROWS
    if time_limit is not None:
        neuron_count = sum(len(layer.bias) for layer in problem.whole.network.mlp.layers)
        rows_in_time = max(time_limit * _ACTIVATIONS_PER_SECOND / neuron_count, _MIN_ROWS)
        row_count = int(min(rows_in_time, _MAX_ROWS))
    if len(problem) <= row_count:
        return problem
    drawn = rng.choice(len(problem), row_count, replace=False)
    return problem.take(np.sort(drawn))


def activations(problem: Problem) -> list[Array]:
    """Return the outputs of each hidden layer on the problem's rows, and then the logits."""
    network = problem.whole.network
    return network.mlp.activations(network.design.expand(problem.whole.rows))


def layer_pool(outputs: Array, problem: Problem, *, coarse_bins: bool = True) -> Pool:
    """Return a layer's outputs on the problem's rows, as a pool with the network's labels."""
    schema, sample = Schema.infer(spread_sample(outputs, _ROWS_FOR_BINS))
    pool = Pool(outputs, schema, problem.labels, len(problem.classes))
    if coarse_bins:
        pool.bins = fit_bins(sample, schema, _BINS_PER_NEURON)
    return pool


def hidden_rule_limit(max_rules: int, class_count: int) -> int:
    """Return the most rules of a graph whose paths will be multiplied by another's, as those over neurons are."""
    return max(int(_HIDDEN_RULES_FACTOR * math.sqrt(max_rules)), _MIN_RULES_PER_CLASS * class_count)


@dataclass
class LayerwiseSubstitution:
    """Replaces each test on a layer by a graph on the layer below, until only tests on the inputs are left.

    Parameters
    ----------
    layers : for each layer's number, the rows as that layer's outputs, with the network's labels
    max_rules, max_conditions : the budgets of the result
    prune_always : whether to prune under a budget even where the whole graph would fit it
    details : receives the fidelity and the number of tests of the graph at each layer
    max_length : a further budget of the result
    """

    layers: dict[int, Pool]
    max_rules: int | None
    max_conditions: int | None
    prune_always: bool
    details: dict[str, float] = field(default_factory=dict)
    max_length: int | None = None

    def run(self, graph: Graph, explain: ExplainTest, deadline: Deadline) -> Graph:
        """Return a DAG over the inputs for a graph over the highest layer."""
        top_down = sorted(self.layers, reverse=True)
        self._record(graph, top_down[0])
        for done_count, (upper, lower) in enumerate(pairwise(top_down), start=1):
            layer_deadline = deadline.share(1 / (len(top_down) - done_count))
            replacements = self._explain_tests(graph, upper, explain, layer_deadline.share(_EXPLAINING_TIME_SHARE))
            graph = substitute(graph, replacements)
            graph = self.reduce(graph, lower, layer_deadline)
            self._record(graph, lower)
        return graph

    def max_rules_at(self, layer: int) -> int | None:
        """Return the most rules over a layer."""
        max_rules = rule_limit(self.max_rules, self.max_length)
        if layer == INPUT_LAYER or max_rules is None:
            return max_rules
        return hidden_rule_limit(max_rules, self.layers[INPUT_LAYER].class_count)

    def reduce(self, graph: Graph, layer: int, deadline: Deadline) -> Graph:
        """Remove unsatisfiable and redundant nodes from a graph over a layer, and prune it to the budgets."""
        pool = self.layers[layer]
        max_rules = self.max_rules_at(layer)
        max_conditions = self.max_conditions if layer == INPUT_LAYER else None
        max_length = self.max_length if layer == INPUT_LAYER else None
        has_budget = max_rules is not None or max_conditions is not None

        if not (has_budget and self.prune_always):
            simplified = _simplify_within(graph, max_rules, max_conditions, deadline.share(_SIMPLIFYING_TIME_SHARE))
            if simplified is not None and (max_length is None or length(simplified) <= max_length):
                return simplified
        if has_budget:
            return prune(
                graph,
                pool,
                max_rules=max_rules,
                max_conditions=max_conditions,
                max_length=max_length,
                tolerance=self._pruning_tolerance(),
                deadline=deadline,
            )
        # The graph has too many paths to simplify exactly. Pruning against its own answers keeps them on every row.
        own_answers = pool.relabelled(_predict(graph, pool), pool.class_count)
        return prune(graph, own_answers, deadline=deadline)

    def _explain_tests(
        self, graph: Graph, layer: int, explain: ExplainTest, deadline: Deadline
    ) -> dict[Condition, Graph]:
        """Return a graph on the layer below for each distinct test, taking those that most rows reach first."""
        pool = self.layers[layer]
        replacements: dict[Condition, Graph] = {}
        for test, rows in rows_by_condition(graph, pool):
            assert isinstance(test, Threshold)
            if deadline.passed:
                replacements[test] = _majority_outcome(test, pool, rows)
            else:
                replacements[test] = explain(layer, test, rows, deadline.share(_ONE_TEST_TIME_SHARE))
        return replacements

    def _pruning_tolerance(self) -> float:
        budget = max(self.max_rules_at(INPUT_LAYER) or DEFAULT_MAX_RULES, _BUDGET_OF_HIGHEST_TOLERANCE)
        return _PRUNING_TOLERANCE * math.sqrt(DEFAULT_MAX_RULES / budget)

    def _record(self, graph: Graph, layer: int) -> None:
        pool = self.layers[layer]
        self.details[f"fidelity_layer_{layer}"] = float((_predict(graph, pool) == pool.labels).mean())
        self.details[f"tests_layer_{layer}"] = len(graph.conditions)


def _simplify_within(
    graph: Graph, max_rules: int | None, max_conditions: int | None, deadline: Deadline
) -> Graph | None:
    """Return the exactly simplified graph, or None if that takes too long or breaks a budget."""
    max_contexts = _MAX_CONTEXTS
    if max_rules is not None:
        max_contexts = min(max_contexts, _CONTEXTS_PER_RULE * max_rules)
    try:
        simplified = simplify(graph, max_contexts, deadline)
    except GraphTooLargeError:
        return None
    if max_rules is not None and simplified.rule_count > max_rules:
        return None
    if max_conditions is not None and simplified.depth > max_conditions:
        return None
    return simplified


def _majority_outcome(test: Threshold, pool: Pool, rows: ConditionRows) -> Graph:
    """Return a single leaf with the outcome that the test has on most of the rows that reach it."""
    outcomes = pool.matrix[rows.arriving, test.feature] > test.value
    mostly_holds = 2 * outcomes.sum() > len(outcomes)
    return Graph((Leaf(int(mostly_holds)),))


def _predict(graph: Graph, pool: Pool) -> Array:
    return Evaluator(graph, pool.schema).labels(pool.matrix)
