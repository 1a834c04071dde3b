"""Remove tests and rules that decide nothing, keeping the answer on every possible row."""

from rulelens._core.deadline import Deadline
from rulelens.rules.conditions import Literal, mentions
from rulelens.rules.graph import Branch, Graph, GraphBuilder, Leaf, Rule
from rulelens.rules.region import Region


class GraphTooLargeError(Exception):
    """Telling a DAG's paths apart takes more nodes or time than the caller allows."""


def simplify(graph: Graph, max_nodes: int | None = None, deadline: Deadline | None = None) -> Graph:
    """Return an equivalent graph in which every test can go both ways and leads to different answers.

    A DAG's node is copied for each context that decides its tests differently, so a DAG can grow;
    `GraphTooLargeError` is raised once more than ``max_nodes`` contexts were met, or the deadline has passed.
    """
    if graph.shape == "list":
        return Graph.from_list(_simplify_list(list(graph.rules())))
    below = _features_below(graph) if graph.shape == "dag" else None
    builder, done = GraphBuilder(), dict[object, int]()
    handles: list[int] = []
    # An entry with a key has had its two sides built, and finds them on top of `handles`.
    pending: list[tuple[int, Region, object]] = [(0, Region(), None)]
    while pending:
        index, region, key = pending.pop()
        node = graph.nodes[index]
        if isinstance(node, Leaf):
            handles.append(builder.leaf(node.label, node.proven))
        elif key is not None:
            if_false, if_true = handles.pop(), handles.pop()
            done[key] = builder.branch(node.condition, if_true, if_false)
            handles.append(done[key])
            if (max_nodes is not None and len(done) > max_nodes) or (deadline is not None and deadline.passed):
                raise GraphTooLargeError
        elif (outcome := region.decides(node.condition)) is not None:
            pending.append((node.if_true if outcome else node.if_false, region, None))
        elif (key := index if below is None else (index, region.about(below[index]))) in done:
            handles.append(done[key])
        else:
            pending.append((index, region, key))
            pending.append((node.if_false, region & Literal(node.condition, False), None))
            pending.append((node.if_true, region & Literal(node.condition, True), None))
    return builder.dag(handles[0]) if graph.shape == "dag" else builder.tree(handles[0])


def _features_below(graph: Graph) -> list[frozenset[int]]:
    below = [frozenset[int]()] * len(graph.nodes)
    for index in reversed(range(len(graph.nodes))):
        if isinstance(node := graph.nodes[index], Branch):
            below[index] = below[node.if_true].union(below[node.if_false], mentions(node.condition))
    return below


def _simplify_list(rules: list[Rule]) -> list[Rule]:
    kept: list[Rule] = []
    passed = Region()  # What a row is known to meet because it failed every earlier one-test rule.
    for literals, leaf in rules:
        region, needed = passed, []
        for literal in Region(literals).literals:
            outcome = region.decides(literal.condition)
            if outcome is None:
                region &= literal
                needed.append(literal)
            elif outcome != literal.holds:
                break
        else:
            if not any(all(region.decides(c) == holds for c, holds in earlier.literals) for earlier in kept):
                kept.append(Rule(tuple(needed), leaf))
                if not needed:
                    break
                if len(needed) == 1:
                    passed &= needed[0].negated()
    while len(kept) > 1 and kept[-2].leaf == kept[-1].leaf:
        del kept[-2]
    return kept
