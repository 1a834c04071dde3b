"""Replace a graph's tests by graphs that compute them."""

from collections.abc import Mapping

from rulelens.rules.conditions import Condition
from rulelens.rules.graph import Graph, GraphBuilder, Leaf


def substitute(graph: Graph, replacements: Mapping[Condition, Graph]) -> Graph:
    """Return a DAG with every test replaced by a graph, whose label 1 means that the test holds and 0 that it fails.

    A replacement is copied once for each node, not for each path, and equal subgraphs are merged.
    """
    builder, handles = GraphBuilder(), dict[int, int]()
    for index, node in reversed(list(enumerate(graph.nodes))):
        if isinstance(node, Leaf):
            handles[index] = builder.leaf(node.label, node.proven)
            continue
        copies: dict[int, int] = {}
        for place, part in reversed(list(enumerate(replacements[node.condition].nodes))):
            if isinstance(part, Leaf):
                copies[place] = handles[node.if_true if part.label else node.if_false]
            else:
                copies[place] = builder.branch(part.condition, copies[part.if_true], copies[part.if_false])
        handles[index] = copies[0]
    return builder.dag(handles[0])
