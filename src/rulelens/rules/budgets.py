"""The one check that rules keep their size budgets, whoever wrote the method."""

from itertools import islice

from rulelens.rules.conditions import mentions
from rulelens.rules.graph import Branch, Graph

_MAX_CHECKED_RULES = 100_000  # A DAG can have far more paths than could be listed.


def broken_budget(graph: Graph, max_rules: int | None, max_conditions: int | None, max_terms: int | None) -> str | None:
    """Return in words how a graph exceeds a budget, or None if it keeps all that are set."""
    if max_rules is not None and graph.rule_count > max_rules:
        return f"{graph.rule_count:,} rules, but max_rules is {max_rules}"
    if max_terms is not None:
        terms = max((len(mentions(condition)) for condition in graph.conditions), default=0)
        if terms > max_terms:
            return f"a condition of {terms:,} terms, but max_terms is {max_terms}"
    # A rule's tests merge into conditions, so only a deep graph needs to have its rules listed.
    if max_conditions is not None and _depth(graph) > max_conditions:
        conditions = max(len(rule.literals) for rule in islice(graph.rules(), _MAX_CHECKED_RULES))
        if conditions > max_conditions:
            return f"a rule of {conditions:,} conditions, but max_conditions is {max_conditions}"
    return None


def _depth(graph: Graph) -> int:
    """Return the most tests on any path."""
    depths = [0] * len(graph.nodes)
    for index, node in reversed(list(enumerate(graph.nodes))):
        if isinstance(node, Branch):
            depths[index] = 1 + max(depths[node.if_true], depths[node.if_false])
    return depths[0]
