"""Replacing a graph's tests by graphs that compute them."""

from collections.abc import Mapping

from rulelens.rules.conditions import Condition
from rulelens.rules.graph import Graph, GraphBuilder, Leaf


def substitute(graph: Graph, replacements: Mapping[Condition, Graph]) -> Graph:
    """Return a DAG in which every test is replaced by a graph.

    A replacement is copied once for each node, not for each path, and equal subgraphs are merged.

    Parameters
    ----------
    graph : Graph
        The graph whose tests are replaced.
    replacements : mapping
        For each of its tests, a graph that gives the label 1 where the test holds and 0 where it fails.
    """
    builder = GraphBuilder()
    handles: dict[int, int] = {}
    for index in reversed(range(len(graph.nodes))):
        node = graph.nodes[index]
        if isinstance(node, Leaf):
            handles[index] = builder.leaf(node.label, node.proven)
        else:
            replacement = replacements[node.condition]
            handles[index] = _copy(builder, replacement, handles[node.if_true], handles[node.if_false])
    return builder.dag(handles[0])


def _copy(builder: GraphBuilder, replacement: Graph, if_true: int, if_false: int) -> int:
    """Copy a replacement into the builder with two handles in place of its leaves, and return its root's handle."""
    handles: dict[int, int] = {}
    for index in reversed(range(len(replacement.nodes))):
        node = replacement.nodes[index]
        if isinstance(node, Leaf):
            handles[index] = if_true if node.label else if_false
        else:
            handles[index] = builder.branch(node.condition, handles[node.if_true], handles[node.if_false])
    return handles[0]
