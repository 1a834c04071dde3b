"""The rules that the report lists, and the features and words that those rely on."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.exports.abridging import Abridger
from rulelens.exports.printout.lines import RuleLines
from rulelens.exports.printout.scorecard import Scorecard, scorecard
from rulelens.exports.wording import has_one_total
from rulelens.report.shares import Share
from rulelens.rules.conditions import Condition, Literal, MofN, WeightedSum, mentions
from rulelens.rules.graph import Leaf, Rule
from rulelens.rules.model import RuleModel
from rulelens.rules.score import Score, ScoreLine
from rulelens.schema import Schema

# These keep the page small enough for a browser. Long rules are listed in smaller numbers, but never below the least.
_MAX_RULES = 10_000
_MAX_CONDITIONS = 100_000
_MIN_RULES = 100
# Rules with more tests than this are not shown nested, but only in the table that can be searched.
_MAX_NESTED_TESTS = 500

# All conditions share this many bytes, which keeps a page of some dozen rules under 1 MB.
_CONDITION_BYTES = 400_000
# What a term takes beside its feature's name.
_TERM_OVERHEAD_BYTES = 35
# No condition is shortened to fewer terms than this.
_MIN_TERMS = 8

# How many features the report lists, and how many words for each class.
_MAX_FEATURES = 30
_MAX_WORDS = 15


class ListedRule(NamedTuple):
    """A rule with its conditions as text, the training rows that it decides, and the network's agreement on those."""

    number: int
    conditions: list[str]
    leaf: Leaf
    row_count: int
    agreement: Share


class FeatureUse(NamedTuple):
    """How many listed rules mention a feature, and the share of the training rows that those rules decide."""

    name: str
    rule_count: int
    coverage: float


class FeaturePoints(NamedTuple):
    """How many lines of a score read a feature, and how many points those lines can add or take away in all."""

    name: str
    line_count: int
    points: float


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
    features : list of FeatureUse, or of FeaturePoints for a score
        The most used features, most used first.
    words : dict
        By class index, the words that lead to the class most.
    """

    rules: list[ListedRule]
    nested: RuleLines | None
    scorecard: Scorecard | None
    coverage: float
    is_abridged: bool
    has_marks: bool
    features: list[FeatureUse] | list[FeaturePoints]
    words: dict[int, list[str]]


def list_rules(rules: RuleModel) -> RuleListing:
    """Choose the rules to show, write their conditions, and sum up which features and words they use."""
    if rules.graph.score is not None:
        return _list_score(rules, rules.graph.score)
    positions, chosen = _choose_rules(rules)
    class_counts = rules.support.of(positions)
    row_counts = class_counts.sum(axis=1)
    condition_count = sum(len(rule.literals) for rule in chosen)
    abridger = Abridger(rules.schema, _terms_per_condition(rules, condition_count), marked=True)

    listed = []
    for position, rule, counts, row_count in zip(positions.tolist(), chosen, class_counts, row_counts, strict=True):
        conditions = abridger.texts(rule.literals)
        agreement = Share.of(counts[rule.leaf.label], row_count)
        listed.append(ListedRule(position + 1, conditions, rule.leaf, int(row_count), agreement))
    words = {}
    if _has_words(rules):
        words = _words_by_class(rules, _feature_scores(len(rules.schema), chosen, row_counts))
    nested = None
    if rules.form != "list" and 0 < rules.size.node_count <= _MAX_NESTED_TESTS:
        nested = RuleLines(rules, abridger, _MAX_RULES)
    return RuleListing(
        rules=listed,
        nested=nested,
        scorecard=None,
        coverage=rules.support.share_of_rows(row_counts.sum()),
        is_abridged=abridger.has_shortened,
        has_marks=abridger.has_marks,
        features=_most_used_features(rules, chosen, row_counts),
        words=words,
    )


def _list_score(rules: RuleModel, score: Score) -> RuleListing:
    abridger = Abridger(rules.schema, _terms_per_condition(rules, rules.size.term_count), marked=True)
    card = scorecard(rules, abridger)
    return RuleListing(
        rules=[],
        nested=None,
        scorecard=card,
        coverage=1.0,
        is_abridged=abridger.has_shortened,
        has_marks=abridger.has_marks,
        features=_features_by_points(score, rules.schema),
        words=_words_by_class(rules, _points_by_class(score, rules.schema)) if _has_words(rules) else {},
    )


def _points_moved(line: ScoreLine, schema: Schema) -> float:
    """Return how far a line moves its total, with the sign, as its feature goes from lowest to highest."""
    if isinstance(line.item, Literal):
        return line.points if line.item.holds else -line.points
    return line.points * (schema[line.item].high - schema[line.item].low)


def _features_by_points(score: Score, schema: Schema) -> list[FeaturePoints]:
    moves: dict[int, list[float]] = defaultdict(list)
    for line in score.all_lines():
        moves[line.feature].append(abs(_points_moved(line, schema)))
    uses = [FeaturePoints(schema[index].name, len(points), sum(points)) for index, points in moves.items()]
    return sorted(uses, key=lambda use: -use.points)[:_MAX_FEATURES]


def _points_by_class(score: Score, schema: Schema) -> dict[int, Array]:
    """Return, by class index, how many points a larger value of each feature gives the class."""
    points = {total.label: np.zeros(len(schema)) for total in score.totals}
    for total in score.totals:
        for line in total.all_lines():
            points[total.label][line.feature] += _points_moved(line, schema)
    if has_one_total(score):
        fixed, added_up = score.totals
        points[fixed.label] = -points[added_up.label]
    return points


def _choose_rules(rules: RuleModel) -> tuple[Array, list[Rule]]:
    """Return the ascending positions of the rules to list, and those rules."""
    graph = rules.graph
    support = rules.support
    fitting_count = int(_MAX_CONDITIONS / max(rules.size.rule_len, 1))
    limit = min(max(fitting_count, _MIN_RULES), _MAX_RULES)
    if graph.rule_count <= limit or not support.is_known:
        first_rules = list(islice(graph.rules(), limit))
        return np.arange(len(first_rules)), first_rules
    most_used = np.argsort(-support.counts.sum(axis=1), kind="stable")[:limit]
    positions = np.sort(support.positions[most_used])
    return positions, [graph.rule(position) for position in positions.tolist()]


def _terms_per_condition(rules: RuleModel, condition_count: int) -> int:
    """Return how many terms each condition may show within the page's budget."""
    name_lengths = [len(rules.schema[index].name.encode()) for index in rules.graph.features]
    mean_name_length = np.mean(name_lengths) if name_lengths else 0
    term_budget = _CONDITION_BYTES / (_TERM_OVERHEAD_BYTES + mean_name_length)
    return max(int(term_budget / max(condition_count, 1)), _MIN_TERMS)


def _most_used_features(rules: RuleModel, chosen: Sequence[Rule], row_counts: Array) -> list[FeatureUse]:
    """Rank features by the rows that the rules which mention them decide, and then by the number of those rules."""
    schema = rules.schema
    features_of = cache(_mentioned_features)
    rules_by_feature = np.zeros(len(schema), int)
    rows_by_feature = np.zeros(len(schema), int)
    for rule, row_count in zip(chosen, row_counts, strict=True):
        if not rule.literals:
            continue
        mentioned = np.concatenate([features_of(literal.condition) for literal in rule.literals])
        # NumPy adds only once at an index that is repeated, so a rule counts once for each of its features.
        rules_by_feature[mentioned] += 1
        rows_by_feature[mentioned] += row_count

    uses = []
    for index in np.lexsort((-rules_by_feature, -rows_by_feature))[:_MAX_FEATURES]:
        if rules_by_feature[index] > 0:
            coverage = rules.support.share_of_rows(rows_by_feature[index])
            uses.append(FeatureUse(schema[index].name, int(rules_by_feature[index]), coverage))
    return uses


def _has_words(rules: RuleModel) -> bool:
    return any(rules.schema[index].kind == "word" for index in rules.graph.features)


def _words_by_class(rules: RuleModel, scores_by_class: dict[int, Array]) -> dict[int, list[str]]:
    schema = rules.schema
    is_word = schema.field("kind") == "word"
    words = {}
    for class_index, scores in sorted(scores_by_class.items()):
        word_scores = np.where(is_word, scores, 0)
        best = np.argsort(-word_scores, kind="stable")[:_MAX_WORDS]
        words[class_index] = [schema[index].word for index in best if word_scores[index] > 0]
    return words


def _feature_scores(feature_count: int, chosen: Sequence[Rule], row_counts: Array) -> dict[int, Array]:
    """Return, by class index, how much a larger value of each feature leads to the rules that give the class."""
    features_of = cache(_mentioned_features)
    directions_of = cache(_term_directions)
    scores: dict[int, Array] = defaultdict(lambda: np.zeros(feature_count))
    for rule, row_count in zip(chosen, row_counts, strict=True):
        literals = list(rule.literals)
        if not literals and len(chosen) > 1:
            # A list's default rule has no conditions of its own, but is reached by failing the rule before it.
            literals = [literal.negated() for literal in chosen[-2].literals]
        # One is added so that a rule counts even if no training row reaches it.
        rule_weight = row_count + 1
        for condition, holds in literals:
            signed_weight = rule_weight if holds else -rule_weight
            np.add.at(scores[rule.leaf.label], features_of(condition), directions_of(condition) * signed_weight)
    return scores


def _mentioned_features(condition: Condition) -> Array:
    return np.array(mentions(condition), int)


def _term_directions(condition: Condition) -> Array:
    """Return, for each term, how much a larger value helps the condition to hold, from -1 to 1."""
    if isinstance(condition, WeightedSum):
        weights = np.array(condition.sum.weights, float)
        largest = np.abs(weights).max(initial=0)
        return weights / largest if largest > 0 else weights
    if isinstance(condition, MofN):
        return np.array([1.0 if literal.holds else -1.0 for literal in condition.literals])
    return np.ones(1)
