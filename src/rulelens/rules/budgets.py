"""The check that rules keep their size budgets, which is the same for every extraction method."""

from itertools import islice

from rulelens.rules.conditions import mentions
from rulelens.rules.graph import Graph
from rulelens.rules.size import length

# The settings that limit the size of rules. Labels and keys of runs list them in this order.
SIZE_BUDGETS = ("max_length", "max_rules", "max_conditions", "max_terms")

_MAX_CHECKED_RULES = 100_000  # A DAG can have far more paths than could be listed.

# The length that fits on one screen. Many classes need more, since each of them needs rules of its own.
_SCREEN_LENGTH = 40
_SCREEN_LENGTH_PER_CLASS = 8
_WORDS_PER_CLASS = 20  # A list of words reads much faster than as many comparisons.


def screen_length(class_count: int, is_text: bool = False) -> int:
    """Return the greatest length that rules have by default."""
    if is_text:
        return _WORDS_PER_CLASS * class_count
    return max(_SCREEN_LENGTH, _SCREEN_LENGTH_PER_CLASS * class_count)


def broken_budget(
    graph: Graph,
    max_rules: int | None,
    max_conditions: int | None,
    max_terms: int | None,
    max_length: int | None = None,
) -> str | None:
    """Say how a graph exceeds a budget.

    Parameters
    ----------
    graph : Graph
        The rules to check.
    max_rules, max_conditions, max_terms, max_length : int or None
        The most rules, conditions in a rule and terms in a condition, and the greatest length. None sets no limit.
        Each total of a score counts as one condition, with a term for each line. A formula keeps to ``max_terms`` too.

    Returns
    -------
    str or None
        A phrase such as ``"9 rules, but max_rules is 8"``, or None if every budget is kept.
    """
    if max_rules is not None and graph.rule_count > max_rules:
        return f"{graph.rule_count:,} rules, but max_rules is {max_rules}"

    if max_length is not None and length(graph) > max_length:
        return f"a length of {length(graph):,}, but max_length is {max_length}"

    if max_terms is not None:
        most_terms = _most_terms(graph)
        if most_terms > max_terms:
            return f"a condition of {most_terms:,} terms, but max_terms is {max_terms}"

    # A rule has at most as many conditions as its path has tests, so only a deep graph needs its rules listed.
    if max_conditions is not None and graph.depth > max_conditions:
        checked_rules = islice(graph.rules(), _MAX_CHECKED_RULES)
        most_conditions = max(len(rule.literals) for rule in checked_rules)
        if most_conditions > max_conditions:
            return f"a rule of {most_conditions:,} conditions, but max_conditions is {max_conditions}"
    return None


def _most_terms(graph: Graph) -> int:
    if graph.score is not None:
        return max(len(list(total.all_lines())) for total in graph.score.totals)
    term_counts = [len(mentions(condition)) for condition in graph.conditions]
    term_counts += [len(formula.sum.inputs) for formula in graph.formulas.values()]
    return max(term_counts, default=0)
