"""Removing tests and rules that decide nothing, while every possible row keeps its answer."""

from collections.abc import Hashable, Iterable, Sequence

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens.rules.conditions import Literal, mentions
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Rule
from rulelens.rules.region import Region


class GraphTooLargeError(Exception):
    """Simplifying a graph takes more nodes or time than the caller allows."""


def simplify(graph: Graph, max_nodes: int | None = None, deadline: Deadline | None = None) -> Graph:
    """Return an equivalent graph in which every test can go both ways and leads to different answers.

    Parameters
    ----------
    graph : Graph
        A list, tree or DAG; the result has the same shape. A DAG can grow, since a node is copied wherever the paths
        that lead to it decide the tests below it differently. A nested list or a score is returned as it is.
    max_nodes : int, optional
        The most tests to build for a tree or DAG.
    deadline : Deadline, optional
        When to give up on a tree or DAG.

    Raises
    ------
    GraphTooLargeError
        If either limit is passed.
    """
    if graph.shape == "list":
        return Graph.from_list(_simplify_list(graph.rules())).with_bounds(graph.bounds)
    if not graph.rules_are_paths:
        return graph
    return _simplify_paths(graph, max_nodes, deadline).with_bounds(graph.bounds)


def _simplify_paths(graph: Graph, max_nodes: int | None, deadline: Deadline | None) -> Graph:
    """Rebuild a tree or DAG depth first, leaving out each test that the path to it has already decided.

    A node's *context* is its index and, in a DAG, what the path says about the features below it. A context is built
    only once. The stack is explicit, because a graph can be deeper than Python's recursion limit.
    """
    is_dag = graph.shape == "dag"
    features_below = _features_below(graph) if is_dag else []
    builder = GraphBuilder()
    built: dict[Hashable, int] = {}
    handles: list[int] = []
    # A test is taken twice: without a context to queue its children, and with one when their handles are ready.
    pending: list[tuple[int, Region, Hashable | None]] = [(0, Region(), None)]
    while pending:
        index, region, context = pending.pop()
        node = graph.nodes[index]
        if isinstance(node, Leaf):
            handles.append(builder.leaf(node.label, node.proven, node.formula))
            continue

        if context is not None:
            if_false = handles.pop()
            if_true = handles.pop()
            built[context] = builder.branch(node.condition, if_true, if_false)
            handles.append(built[context])
            _check_limits(len(built), max_nodes, deadline)
            continue

        outcome = region.decides(node.condition)
        if outcome is not None:
            pending.append((node.child(outcome), region, None))
            continue

        context = (index, region.about(features_below[index])) if is_dag else index
        if context in built:
            handles.append(built[context])
        else:
            pending.append((index, region, context))
            pending.append((node.if_false, region & Literal(node.condition, False), None))
            pending.append((node.if_true, region & Literal(node.condition, True), None))

    root = handles.pop()
    return builder.dag(root) if is_dag else builder.tree(root)


def _check_limits(node_count: int, max_nodes: int | None, deadline: Deadline | None) -> None:
    if max_nodes is not None and node_count > max_nodes:
        raise GraphTooLargeError
    if deadline is not None and deadline.passed:
        raise GraphTooLargeError


def _features_below(graph: Graph) -> list[frozenset[int]]:
    """Return for each node the features that it or any node below it tests."""
    below: list[frozenset[int]] = [frozenset()] * len(graph.nodes)
    for index, node in reversed(graph.branches()):
        below[index] = below[node.if_true].union(below[node.if_false], mentions(node.condition))
    return below


def _simplify_list(rules: Iterable[Rule]) -> list[Rule]:
    kept: list[Rule] = []
    # A row that gets this far has failed every earlier rule, which tells something definite if that had one literal.
    remaining = Region()
    for rule in rules:
        narrowed = _narrow(remaining, rule.literals)
        if narrowed is None:
            continue
        region, needed = narrowed
        if any(_covers(earlier, region) for earlier in kept):
            continue
        kept.append(Rule(needed, rule.leaf))
        if not needed:
            break
        if len(needed) == 1:
            remaining &= needed[0].negated()

    # A last rule that gives the default rule's answer changes nothing.
    while len(kept) > 1 and kept[-2].leaf == kept[-1].leaf:
        del kept[-2]
    return kept


def _narrow(region: Region, literals: Sequence[Literal]) -> tuple[Region, tuple[Literal, ...]] | None:
    """Return the part of a region that meets the literals and those needed to say so, or None if that part is empty."""
    needed = []
    for literal in Region(literals).literals:
        outcome = region.decides(literal.condition)
        if outcome is None:
            region &= literal
            needed.append(literal)
        elif outcome != literal.holds:
            return None
    return region, tuple(needed)


def _covers(rule: Rule, region: Region) -> bool:
    """Return whether every row of the region meets the rule."""
    return all(region.decides(condition) == holds for condition, holds in rule.literals)


def without_unreached(tree: Graph, reached_leaves: Array) -> Graph:
    """Return a tree without the rules that no row reaches. A test that sends all its rows one way is left out.

    ``reached_leaves`` holds the node index of each row's leaf. Every row keeps its answer.
    """
    builder = GraphBuilder()
    reached = set(reached_leaves.tolist())
    handles: dict[int, int] = {}
    for index in reversed(range(len(tree.nodes))):
        node = tree.nodes[index]
        if isinstance(node, Leaf):
            if index in reached:
                handles[index] = builder.leaf(node.label, node.proven, node.formula)
            continue
        sides = [handles[child] for child in (node.if_true, node.if_false) if child in handles]
        if sides:
            # With a single side, both outcomes lead to it, and the builder drops the test.
            handles[index] = builder.branch(node.condition, sides[0], sides[-1])
    return builder.tree(handles[0]).with_bounds(tree.bounds)
