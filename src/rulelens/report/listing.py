"""The rules that the report lists, and the features and words that they rely on."""

from __future__ import annotations

from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.exports.abridging import Abridger
from rulelens.report.figures import Share
from rulelens.rules.conditions import Condition, MofN, WeightedSum, mentions
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel

MAX_RULES = 10_000
_MAX_CONDITIONS = 100_000
_BYTES = 400_000  # Long conditions share this many, which keeps a page of some dozen rules under 1 MB.
_FEATURES, _WORDS = 30, 15


class Entry(NamedTuple):
    """One listed rule, measured on the training rows."""

    number: int
    conditions: list[str]
    leaf: Leaf
    rows: int
    agreement: Share


class Listing:
    """All rules, or those that decide the most rows if there are too many.

    Attributes
    ----------
    features : the most used features, each with its number of listed rules and their share of the rows
    words : by class index, the words that speak for it most
    """

    def __init__(self, rules: RuleModel) -> None:
        graph, support, schema = rules.graph, rules.support, rules.schema
        limit = min(MAX_RULES, max(int(_MAX_CONDITIONS / max(rules.size.rule_len, 1)), 100))
        if graph.rule_count <= limit or not support.is_known:
            listed = list(islice(graph.rules(), limit))
            positions = np.arange(len(listed))
        else:
            positions = np.sort(support.positions[np.argsort(-support.counts.sum(axis=1), kind="stable")[:limit]])
            listed = [graph.rule(position) for position in positions.tolist()]
        counts = support.of(positions)
        rows = counts.sum(axis=1)
        term_bytes = 35 + np.mean([len(schema[index].name.encode()) for index in graph.features] or [0])
        conditions = max(sum(len(rule.literals) for rule in listed), 1)
        abridger = Abridger(schema, max(int(_BYTES / term_bytes / conditions), 8))
        worded, terms = cache(abridger), cache(_terms)
        self.entries = []
        users, decided = np.zeros(len(schema), int), np.zeros(len(schema), int)
        votes: dict[int, Array] = {}
        is_word = schema.field("kind") == "word"
        has_words = is_word[graph.features].any()
        for position, (literals, leaf), count, total in zip(positions.tolist(), listed, counts, rows, strict=True):
            agreement = Share.of(count[leaf.label], total)
            self.entries.append(Entry(position + 1, list(map(worded, literals)), leaf, int(total), agreement))
            mentioned = np.concatenate([np.empty(0, int), *(terms(condition)[0] for condition, _ in literals)])
            users[mentioned] += 1  # A repeated index counts once.
            decided[mentioned] += total
            # A list's default has no words of its own, but is reached by failing the rule before it.
            reasons = literals or [item.negated() for rule in listed[-2:-1] for item in rule.literals]
            for condition, holds in reasons if has_words else ():
                features, pulls = terms(condition)
                vote = votes.setdefault(leaf.label, np.zeros(len(schema)))
                np.add.at(vote, features, pulls * (total + 1) * (1 if holds else -1))
        self.is_abridged, self.coverage = abridger.has_cut, support.share_of_rows(rows.sum())
        self.has_proofs = rules.marks_proofs
        self.features = [
            (schema[index].name, int(users[index]), support.share_of_rows(decided[index]))
            for index in np.lexsort((-users, -decided))[:_FEATURES]
            if users[index]
        ]
        self.words = {
            label: [
                schema[i].word for i in np.argsort(-vote * is_word, kind="stable")[:_WORDS] if vote[i] * is_word[i] > 0
            ]
            for label, vote in sorted(votes.items())
        }


def _terms(condition: Condition) -> tuple[Array, Array]:
    """Return a condition's features, and how much a word's presence pulls towards its holding, from -1 to 1."""
    features = np.array(mentions(condition), int)
    if isinstance(condition, WeightedSum):
        return features, np.divide(condition.sum.weights, np.abs(condition.sum.weights).max(initial=0) or 1)
    if isinstance(condition, MofN):
        return features, np.array([1.0 if holds else -1.0 for _, holds in condition.literals])
    return features, np.ones(1)
