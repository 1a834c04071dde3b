"""Spending a budget of length well.

A greedy search prefers long tests, since a longer category set or m-of-n test never gains less. Under ``max_length``
a few of those can use up the budget that many short tests would have put to better use, and which is better depends
on the data. So a method runs once for each of `length_limits`, and keeps the `best_rules`.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

from rulelens._core.deadline import Deadline
from rulelens.induction.pool import Pool
from rulelens.induction.tree import Node, to_graph
from rulelens.rules.conditions import Literal
from rulelens.rules.graph import Graph
from rulelens.rules.size import condition_length, length


def tightest(*limits: int | None) -> int | None:
    """Return the smallest of some limits, where None stands for no limit."""
    return min((limit for limit in limits if limit is not None), default=None)


def rule_limit(max_rules: int | None, max_length: int | None) -> int | None:
    """Return the most rules that a tree or list can have within both budgets. Each but the last takes a test."""
    if max_length is None:
        return max_rules
    return tightest(max_rules, max_length + 1)


def conjunction_length(literals: Iterable[Literal]) -> int:
    """Return what a rule with these literals adds to the length of a list."""
    return sum(condition_length(literal.condition) for literal in literals)


def length_limits(max_length: int | None, longest: int | None, deadline: Deadline) -> Iterator[int | None]:
    """Yield the limits to try on the length of one test, or of one rule of a list.

    Parameters
    ----------
    max_length : int or None
        The budget of the whole result. Without one, the only limit is None.
    longest : int or None
        The greatest length that the method would use without a limit, if that is known.
    deadline : Deadline
        No limit but the first is yielded after it.

    Examples
    --------
    >>> list(length_limits(40, 10, Deadline()))
    [1, 2, 3, 5, 10]
    """
    if max_length is None:
        yield None
        return
    descending = [min(longest or max_length, max_length)]
    while descending[-1] > 1:
        descending.append(math.ceil(descending[-1] / 2))
    for limit in reversed(descending):
        yield limit
        if deadline.passed:
            return


def best_rules(graphs: Sequence[Graph], pool: Pool) -> Graph:
    """Return the graph with the least `Pool.error`, and of equals the shortest."""
    if len(graphs) == 1:
        return graphs[0]
    return min(graphs, key=lambda graph: _errors_and_length(graph, pool))


def best_tree(roots: Sequence[Node], pool: Pool) -> Node:
    """Return the tree that has the `best_rules`."""
    if len(roots) == 1:
        return roots[0]
    return min(roots, key=lambda root: _errors_and_length(to_graph(root), pool))


def _errors_and_length(graph: Graph, pool: Pool) -> tuple[float, int]:
    return pool.error(graph), length(graph)
