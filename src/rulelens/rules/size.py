"""How large a rule set is, counted exactly and without listing a graph's paths."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache

from rulelens.rules.conditions import Atom, Condition, InSet, Literal, mentions, terms_of
from rulelens.rules.formula import Formula
from rulelens.rules.graph import Graph
from rulelens.rules.region import merge_key
from rulelens.rules.score import Score


@dataclass(frozen=True)
class Size:
    """Measures of how much there is to read. Rules count as they are printed, with their tests merged.

    The first four are the measures of comprehensibility of Fanta, Pulc and Holeňa, "Rules Extraction from Neural
    Networks Trained on Multimedia Data" (ITAT 2019). In a score, a class's total counts as a rule, and each of its
    lines as a condition, a term and a test. A formula's terms count as terms and towards the length.

    Attributes
    ----------
    rule_count : int
        The number of rules, a default rule included.
    index_count : int
        The number of features that any rule uses.
    rule_len : float
        The mean number of conditions in a rule.
    rule_index : float
        The mean number of distinct features in a rule.
    term_count : int
        The mentions of a feature, added up over all rules.
    node_count : int
        The number of tests in the graph.
    length : int
        How much there is to read: one for each comparison, each listed category value and each weighted feature. A test
        that several rules share counts once.
    """

    rule_count: int
    index_count: int
    rule_len: float
    rule_index: float
    term_count: int
    node_count: int
    length: int


def measure(graph: Graph) -> Size:
    """Return the size of a graph's rules."""
    if graph.score is not None:
        return _measure_score(graph, graph.score)
    condition_count, term_count = _count_conditions_and_terms(graph)
    term_count += sum(len(formula.sum.inputs) for formula in graph.formulas.values())
    return Size(
        rule_count=graph.rule_count,
        index_count=len(graph.features),
        rule_len=condition_count / graph.rule_count,
        rule_index=_count_distinct_features(graph) / graph.rule_count,
        term_count=term_count,
        node_count=len(graph.branches()),
        length=length(graph),
    )


def length(graph: Graph) -> int:
    """Return `Size.length`, which takes less time than the other measures."""
    if graph.score is not None:
        return sum(_term_length(line.input) for line in graph.score.all_lines())
    tests_length = sum(condition_length(node.condition) for _, node in graph.branches())
    return tests_length + sum(map(formula_length, graph.formulas.values()))


def formula_length(formula: Formula) -> int:
    """Return how many comparisons, listed values and weighted features a formula has. Its constant is free."""
    return sum(map(_term_length, formula.sum.inputs))


def condition_length(condition: Condition) -> int:
    """Return how many comparisons, listed values and weighted features a condition has.

    Examples
    --------
    >>> condition_length(InSet(0, (2, 5), missing=True))
    3
    """
    return sum(map(_term_length, terms_of(condition)))


def _term_length(term: Atom | int) -> int:
    if isinstance(term, InSet):
        return max(1, len(term.codes) + int(term.missing))
    return 1


def _measure_score(graph: Graph, score: Score) -> Size:
    line_count = len(list(score.all_lines()))
    features_per_total = [len({line.feature for line in total.all_lines()}) for total in score.totals]
    return Size(
        rule_count=graph.rule_count,
        index_count=len(graph.features),
        rule_len=line_count / graph.rule_count,
        rule_index=sum(features_per_total) / graph.rule_count,
        term_count=line_count,
        node_count=line_count,
        length=length(graph),
    )


def _count_conditions_and_terms(graph: Graph) -> tuple[int, int]:
    """Add up over all rules their merged conditions, and the terms in those."""
    # A merge key can be slow to hash, so a number stands in for it.
    key_numbers: dict[Hashable, int] = {}
    terms_per_key: dict[int, int] = {}

    def numbered_key(literal: Literal) -> Iterable[int]:
        number = key_numbers.setdefault(merge_key(literal), len(key_numbers))
        terms_per_key[number] = len(mentions(literal.condition))
        return (number,)

    rules_per_key = _count_rules_per_key(graph, numbered_key)
    term_count = sum(terms_per_key[key] * rule_count for key, rule_count in rules_per_key.items())
    return rules_per_key.total(), term_count


def _count_distinct_features(graph: Graph) -> int:
    """Add up over all rules the distinct features in each.

    Features that the same tests mention occur in the same rules. They are counted as one group, so that a sum over
    thousands of words costs no more than a threshold.
    """
    if graph.formulas:
        return sum(len(rule.features) for rule in graph.rules())
    feature_lists = list(dict.fromkeys(map(mentions, graph.conditions)))
    lists_with_feature: dict[int, list[int]] = defaultdict(list)
    for list_number, features in enumerate(feature_lists):
        for feature in set(features):
            lists_with_feature[feature].append(list_number)
    groups = Counter(map(tuple, lists_with_feature.values()))

    groups_in_list: list[list[int]] = [[] for _ in feature_lists]
    for group, list_numbers in enumerate(groups):
        for list_number in list_numbers:
            groups_in_list[list_number].append(group)
    groups_by_features = dict(zip(feature_lists, groups_in_list, strict=True))
    # A nested rule's merged tests need not be among the graph's own.
    groups_in_test = cache(lambda condition: groups_by_features[mentions(condition)])

    rules_per_group = _count_rules_per_key(graph, lambda literal: groups_in_test(literal.condition))
    group_sizes = list(groups.values())
    return sum(group_sizes[group] * rule_count for group, rule_count in rules_per_group.items())


def _count_rules_per_key(graph: Graph, keys_of: Callable[[Literal], Iterable[int]]) -> Counter[int]:
    """Count, for each key, the rules in which some literal has that key."""
    if graph.rules_are_paths:
        return _count_paths_per_key(graph, keys_of)
    counts: Counter[int] = Counter()
    for rule in graph.rules():
        counts.update({key for literal in rule.literals for key in keys_of(literal)})
    return counts


def _count_paths_per_key(graph: Graph, keys_of: Callable[[Literal], Iterable[int]]) -> Counter[int]:
    """Count from the leaves up: an edge's own keys are on all the paths below it, and other keys keep their counts."""
    branches = graph.branches()
    parents_left = Counter(child for _, node in branches for child in (node.if_true, node.if_false))
    counts_below: dict[int, Counter[int]] = {}

    def counts_through(literal: Literal, child: int) -> Counter[int]:
        parents_left[child] -= 1
        # The child's last parent may take its counts over instead of copying them.
        is_shared = parents_left[child] > 0
        counts = counts_below.get(child, Counter()).copy() if is_shared else counts_below.pop(child, Counter())
        for key in keys_of(literal):
            counts[key] = graph.path_counts[child]
        return counts

    for index, node in reversed(branches):
        if_true = counts_through(Literal(node.condition, True), node.if_true)
        if_false = counts_through(Literal(node.condition, False), node.if_false)
        smaller, larger = sorted([if_true, if_false], key=len)
        larger.update(smaller)
        counts_below[index] = larger
    return counts_below.get(0, Counter())
