"""Refusing an export that would be too large to write or to use."""

from rulelens._core.validation import require
from rulelens.errors import InputError
from rulelens.rules.conditions import mentions
from rulelens.rules.graph import Branch, Graph

# A DAG can have more paths than fit in memory, so text and tables list at most this many rules.
MAX_LISTED_RULES = 100_000
# Python and the SQL engines take too long to parse code with more terms than this.
MAX_TERMS = 2_000_000


def check_limit(limit: int | None) -> None:
    """Refuse a negative number of rules or tests to show. None stands for all of them."""
    require(limit is None or limit >= 0, "limit", limit, "at least 0")


def check_listable(graph: Graph, limit: int | None) -> None:
    """Refuse to list the first ``limit`` rules of a graph, or all of them, if those are too many."""
    check_limit(limit)
    listed_count = graph.rule_count if limit is None else min(graph.rule_count, limit)
    if listed_count > MAX_LISTED_RULES:
        raise InputError(
            f"there are {graph.rule_count:,} rules, and at most {MAX_LISTED_RULES:,} can be listed; "
            "pass limit= for the first ones, or extract with max_rules="
        )


def check_code_size(graph: Graph, language: str) -> None:
    """Refuse to write a graph as code if its tests hold too many terms. The message names the ``language``."""
    term_count = sum(len(mentions(node.condition)) for node in graph.nodes if isinstance(node, Branch))
    term_count += sum(len(formula.sum.inputs) for formula in graph.formulas.values())
    if graph.score is not None:
        term_count = len(list(graph.score.all_lines()))
    if term_count > MAX_TERMS:
        raise InputError(
            f"the tests hold {term_count:,} terms, and the {language} export takes at most {MAX_TERMS:,}; "
            "extract with max_rules= or max_terms="
        )
