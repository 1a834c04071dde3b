"""Following many paths of a graph at once, given their positions among its rules."""

from collections.abc import Iterator

import numpy as np

from rulelens._core.matrix import Array
from rulelens.rules.graph import Branch, Graph, Leaf


def rule_classes(graph: Graph, positions: Array) -> Array:
    """Return the class index that the rule at each position gives."""
    leaf_classes = np.array([node.label for node in graph.nodes if isinstance(node, Leaf)])
    if graph.shape != "dag":
        return leaf_classes[positions]
    is_leaf = np.array([isinstance(node, Leaf) for node in graph.nodes])
    class_of_node = np.zeros(len(graph.nodes), int)
    class_of_node[is_leaf] = leaf_classes
    *_, leaves = descents(graph, positions)
    return class_of_node[leaves]


def descents(graph: Graph, positions: Array) -> Iterator[Array]:
    """Yield the nodes that the paths at these positions have reached, after each step from the root to their leaves.

    All paths descend together, which is far faster than one by one. Each step changes the array that was yielded.
    """
    is_leaf = np.array([isinstance(node, Leaf) for node in graph.nodes])
    if_true = np.zeros(len(graph.nodes), int)
    if_false = np.zeros(len(graph.nodes), int)
    for index, node in enumerate(graph.nodes):
        if isinstance(node, Branch):
            if_true[index] = node.if_true
            if_false[index] = node.if_false
    # The positions are Python integers if there are too many paths for int64, and then so must the counts be.
    path_counts = np.array(graph.path_counts, positions.dtype)

    nodes = np.zeros(len(positions), int)
    positions_below = positions.copy()  # Each path's position among the paths from the node that it has reached.
    yield nodes
    while not is_leaf[nodes].all():
        unfinished = np.flatnonzero(~is_leaf[nodes])
        tests = nodes[unfinished]
        # The paths through the true side of a test come before those through its false side.
        true_side_counts = path_counts[if_true[tests]]
        goes_false = positions_below[unfinished] >= true_side_counts
        positions_below[unfinished[goes_false]] -= true_side_counts[goes_false]
        nodes[unfinished] = np.where(goes_false, if_false[tests], if_true[tests])
        yield nodes
