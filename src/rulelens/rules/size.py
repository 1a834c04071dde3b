"""How large a rule set is, counted exactly and without listing a graph's paths."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from rulelens.rules.conditions import Literal, mentions
from rulelens.rules.graph import Branch, Graph
from rulelens.rules.region import merge_key


@dataclass(frozen=True)
class Size:
    """The paper's measures of comprehensibility, and two of ours. Rules count as printed, with tests merged."""

    rule_count: int
    """Rules, a default rule included."""
    index_count: int
    """Features used by any rule."""
    rule_len: float
    """Mean conditions in a rule."""
    rule_index: float
    """Mean distinct features in a rule."""
    term_count: int
    """Mentions of a feature, over all rules."""
    node_count: int
    """Tests in the graph."""


def measure(graph: Graph) -> Size:
    """Return the size of a graph's rules."""
    numbers: dict[Hashable, int] = {}  # Merge keys may be slow to hash, so each is hashed once.
    terms: dict[int, int] = {}

    def condition_key(literal: Literal) -> Iterable[int]:
        number = numbers.setdefault(merge_key(literal), len(numbers))
        terms[number] = len(mentions(literal.condition))
        return (number,)

    # Features that the same tests mention occur in the same rules, so they are counted as one group.
    mentioned = {features: number for number, features in enumerate(dict.fromkeys(map(mentions, graph.conditions)))}
    users: dict[int, list[int]] = {}
    for features, number in mentioned.items():
        for feature in set(features):
            users.setdefault(feature, []).append(number)
    group_sizes = Counter(map(tuple, users.values()))
    groups_of: list[list[int]] = [[] for _ in mentioned]
    for group, members in enumerate(group_sizes):
        for number in members:
            groups_of[number].append(group)
    groups = {condition: groups_of[mentioned[mentions(condition)]] for condition in graph.conditions}

    conditions = _rules_with(graph, condition_key)
    sizes = list(group_sizes.values())
    features_named = sum(sizes[g] * n for g, n in _rules_with(graph, lambda literal: groups[literal.condition]).items())
    return Size(
        rule_count=graph.rule_count,
        index_count=len(users),
        rule_len=sum(conditions.values()) / graph.rule_count,
        rule_index=features_named / graph.rule_count,
        term_count=sum(terms[key] * count for key, count in conditions.items()),
        node_count=sum(isinstance(node, Branch) for node in graph.nodes),
    )


def _rules_with(graph: Graph, keys: Callable[[Literal], Iterable[int]]) -> Counter[int]:
    """Count, for each key, the rules that have a literal with that key."""
    if graph.shape == "list":
        return Counter(key for rule in graph.rules() for key in {k for lit in rule.literals for k in keys(lit)})
    branches = [(index, node) for index, node in enumerate(graph.nodes) if isinstance(node, Branch)]
    parents = Counter(child for _, node in branches for child in (node.if_true, node.if_false))
    below: dict[int, Counter[int]] = {}
    for index, node in reversed(branches):
        sides = []
        for child, holds in (node.if_true, True), (node.if_false, False):
            parents[child] -= 1
            counts = below.get(child, Counter()).copy() if parents[child] else below.pop(child, Counter())
            for key in keys(Literal(node.condition, holds)):
                counts[key] = graph.path_counts[child]
            sides.append(counts)
        smaller, larger = sorted(sides, key=len)
        larger.update(smaller)
        below[index] = larger
    return below.get(0, Counter())
