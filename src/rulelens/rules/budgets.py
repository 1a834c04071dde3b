"""The check that rules keep their size budgets, which is the same for every extraction method."""

from itertools import islice

from rulelens.rules.conditions import mentions
from rulelens.rules.graph import Graph

_MAX_CHECKED_RULES = 100_000  # A DAG can have far more paths than could be listed.


def broken_budget(graph: Graph, max_rules: int | None, max_conditions: int | None, max_terms: int | None) -> str | None:
    """Say how a graph exceeds a budget.

    Parameters
    ----------
    graph : Graph
        The rules to check.
    max_rules, max_conditions, max_terms : int or None
        The most rules, conditions in a rule, and terms in a condition. None sets no limit.

    Returns
    -------
    str or None
        A phrase such as ``"9 rules, but max_rules is 8"``, or None if every budget is kept.
    """
    if max_rules is not None and graph.rule_count > max_rules:
        return f"{graph.rule_count:,} rules, but max_rules is {max_rules}"

    if max_terms is not None:
        most_terms = max((len(mentions(condition)) for condition in graph.conditions), default=0)
        if most_terms > max_terms:
            return f"a condition of {most_terms:,} terms, but max_terms is {max_terms}"

    # A rule has at most as many conditions as its path has tests, so only a deep graph needs its rules listed.
    if max_conditions is not None and _depth(graph) > max_conditions:
        checked_rules = islice(graph.rules(), _MAX_CHECKED_RULES)
        most_conditions = max(len(rule.literals) for rule in checked_rules)
        if most_conditions > max_conditions:
            return f"a rule of {most_conditions:,} conditions, but max_conditions is {max_conditions}"
    return None


def _depth(graph: Graph) -> int:
    """Return the most tests on any path."""
    depths = [0] * len(graph.nodes)
    for index, node in reversed(graph.branches()):
        depths[index] = 1 + max(depths[node.if_true], depths[node.if_false])
    return depths[0]
