"""The rules that the report lists, as whole as the size of a page allows."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.exports.abridging import Abridger
from rulelens.exports.printout.lines import Answer, RuleLines
from rulelens.exports.printout.scorecard import Scorecard, scorecard
from rulelens.rules.graph import Rule
from rulelens.rules.model import RuleModel

# The table of rules has this many bytes, which keeps the page under 1 MB.
_TABLE_BYTES = 850_000
# What the figures of a rule take if any row reaches it, a rule beside those and its conditions and class, and a
# condition beside its feature's name.
_FIGURES_BYTES = 120
_RULE_OVERHEAD_BYTES = 65
_CONDITION_OVERHEAD_BYTES = 35
# Long rules are listed in smaller numbers, but never fewer than this.
_MIN_RULES = 20
# Rules with more tests than this are not shown nested, but only in the table that can be searched.
_MAX_NESTED_TESTS = 500

# Conditions of many terms share this many bytes.
_CONDITION_BYTES = 400_000
# What a term takes beside its feature's name.
_TERM_OVERHEAD_BYTES = 35
# No condition is shortened to fewer terms than this.
_MIN_TERMS = 8


class ListedRule(NamedTuple):
    """A rule's conditions as text, and its answer."""

    conditions: list[str]
    answer: Answer


class RuleListing(NamedTuple):
    """What the report shows of the rules.

    Attributes
    ----------
    rules : list of ListedRule
        All rules, or those that decide the most rows if there are too many. A score has none.
    nested : RuleLines or None
        The rules with each test once, if they share any and are not too many.
    scorecard : Scorecard or None
        The lines of a score.
    coverage : float
        The share of the training rows that the listed rules decide.
    is_abridged : bool
        Whether any condition was shortened.
    has_marks : bool
        Whether any test is marked as met by a missing value.
    """

    rules: list[ListedRule]
    nested: RuleLines | None
    scorecard: Scorecard | None
    coverage: float
    is_abridged: bool
    has_marks: bool


def list_rules(rules: RuleModel) -> RuleListing:
    """Choose the rules to show, and write their conditions."""
    if rules.graph.score is not None:
        abridger = Abridger(rules.schema, _terms_per_condition(rules, rules.size.term_count), marked=True)
        card = scorecard(rules, abridger)
        return RuleListing([], None, card, 1.0, abridger.has_shortened, abridger.has_marks)

    is_nested = rules.form != "list" and 0 < rules.size.node_count <= _MAX_NESTED_TESTS
    positions, chosen = _choose_rules(rules, _TABLE_BYTES // 2 if is_nested else _TABLE_BYTES)
    class_counts = rules.support.of(positions)
    condition_count = sum(len(rule.literals) for rule in chosen) + (rules.size.node_count if is_nested else 0)
    # A formula is shortened as a condition is, and nested rules show it twice.
    condition_count += sum(rule.leaf.formula is not None for rule in chosen) * (2 if is_nested else 1)
    abridger = Abridger(rules.schema, _terms_per_condition(rules, condition_count), marked=True)

    listed = []
    mean_gaps = rules.support.mean_gaps(positions).tolist()
    for position, rule, counts, mean_gap in zip(positions.tolist(), chosen, class_counts, mean_gaps, strict=True):
        text = abridger.answer_text(rule.leaf, rules.record.classes)
        answer = Answer.of_counts(rule.leaf, text, position + 1, counts)._replace(mean_gap=mean_gap)
        listed.append(ListedRule(abridger.texts(rule.literals), answer))
    # Each test has two ways out, so this limit leaves nothing out.
    nested = RuleLines(rules, abridger, 2 * _MAX_NESTED_TESTS) if is_nested else None
    coverage = rules.support.share_of_rows(class_counts.sum())
    return RuleListing(listed, nested, None, coverage, abridger.has_shortened, abridger.has_marks)


def _choose_rules(rules: RuleModel, byte_count: int) -> tuple[Array, list[Rule]]:
    """Return the ascending positions of the rules that fit into so many bytes, and those rules."""
    graph = rules.graph
    support = rules.support
    rule_bytes = _bytes_per_rule(rules)
    count_with_figures = min(len(support.positions), byte_count / (rule_bytes + _FIGURES_BYTES))
    limit = max(int((byte_count - count_with_figures * _FIGURES_BYTES) / rule_bytes), _MIN_RULES)
    if graph.rule_count <= limit or not support.is_known:
        first_rules = list(islice(graph.rules(), limit))
        return np.arange(len(first_rules)), first_rules
    most_used = np.argsort(-support.counts.sum(axis=1), kind="stable")[:limit]
    positions = np.sort(support.positions[most_used])
    return positions, [graph.rule(position) for position in positions.tolist()]


def _bytes_per_rule(rules: RuleModel) -> float:
    """Estimate what a rule takes without its figures, if its conditions are as short as they may be made."""
    size = rules.size
    term_bytes = _CONDITION_OVERHEAD_BYTES + _mean_name_bytes(rules)
    formula_terms = [len(formula.sum.inputs) for formula in rules.graph.formulas.values()]
    if formula_terms:
        # The constant counts as one more term.
        answer_bytes = (np.minimum(formula_terms, _MIN_TERMS).mean() + 1) * term_bytes
    else:
        answer_bytes = np.mean([len(str(label).encode()) for label in rules.classes_.tolist()])
    terms_per_test = min((size.length - sum(formula_terms)) / max(size.node_count, 1), _MIN_TERMS)
    return float(_RULE_OVERHEAD_BYTES + answer_bytes + size.rule_len * (terms_per_test * term_bytes))


def _terms_per_condition(rules: RuleModel, condition_count: int) -> int:
    """Return how many terms each condition may show within the page's budget."""
    term_budget = _CONDITION_BYTES / (_TERM_OVERHEAD_BYTES + _mean_name_bytes(rules))
    return max(int(term_budget / max(condition_count, 1)), _MIN_TERMS)


def _mean_name_bytes(rules: RuleModel) -> float:
    name_lengths = [len(rules.schema[index].name.encode()) for index in rules.graph.features]
    return float(np.mean(name_lengths)) if name_lengths else 0.0
