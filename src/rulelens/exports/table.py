"""The rules as a table."""

from __future__ import annotations

from itertools import islice

import numpy as np
import pandas as pd

from rulelens.errors import InputError
from rulelens.exports.wording import rule_text
from rulelens.rules.conditions import mentions
from rulelens.rules.model import RuleModel

MAX_LISTED = 100_000


def check_limit(limit: int | None) -> None:
    """Refuse a number of rules or tests to show that is below zero."""
    if limit is not None and limit < 0:
        raise InputError(f"limit must be at least 0, not {limit!r}")


def to_frame(rules: RuleModel, limit: int | None = None) -> pd.DataFrame:
    """Return a row per rule, with the column ``proven`` where proofs were sought."""
    check_limit(limit)
    graph = rules.graph
    if min(graph.rule_count, graph.rule_count if limit is None else limit) > MAX_LISTED:
        raise InputError(
            f"there are {graph.rule_count:,} rules, and at most {MAX_LISTED:,} can be listed; "
            "pass limit= for the first ones, or extract with max_rules="
        )
    listed = list(islice(graph.rules(), limit))
    labels = np.array([rule.leaf.label for rule in listed], dtype=int)
    coverage, confidence = rules.support.shares(np.arange(len(listed)), labels)
    frame = pd.DataFrame(
        {
            "rule": [rule_text(rule.literals, rules.schema) for rule in listed],
            "label": rules.classes_[labels],
            "conditions": [len(rule.literals) for rule in listed],
            "terms": [sum(len(mentions(literal.condition)) for literal in rule.literals) for rule in listed],
            "coverage": coverage,
            "confidence": confidence,
        },
        index=pd.RangeIndex(1, len(listed) + 1, name="number"),
    )
    if rules.marks_proofs:
        frame["proven"] = [rule.leaf.proven for rule in listed]
    return frame
