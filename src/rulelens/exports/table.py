"""The rules as a table, from which the text and CSV exports are written."""

from itertools import islice

import numpy as np
import pandas as pd

from rulelens.exports.limits import check_listable
from rulelens.exports.wording import rule_text
from rulelens.rules.conditions import mentions
from rulelens.rules.graph import Rule
from rulelens.rules.model import RuleModel


def to_frame(rules: RuleModel, limit: int | None = None) -> pd.DataFrame:
    """Return a row for each rule, numbered from 1.

    Parameters
    ----------
    rules : RuleModel
        The rules to list.
    limit : int, optional
        List only this many rules, from the first.

    Returns
    -------
    DataFrame
        The ``rule`` as text, its ``label``, its numbers of ``conditions`` and ``terms``, and its ``coverage`` and
        ``confidence`` on the training rows. If the method sought proofs, there is also the column ``proven``.
    """
    check_listable(rules.graph, limit)
    listed = list(islice(rules.graph.rules(), limit))
    class_indices = np.array([rule.leaf.label for rule in listed], dtype=int)
    coverage, confidence = rules.support.shares(np.arange(len(listed)), class_indices)
    table = pd.DataFrame(
        {
            "rule": [rule_text(rule.literals, rules.schema) for rule in listed],
            "label": rules.classes_[class_indices],
            "conditions": [len(rule.literals) for rule in listed],
            "terms": [_term_count(rule) for rule in listed],
            "coverage": coverage,
            "confidence": confidence,
        },
        index=pd.RangeIndex(1, len(listed) + 1, name="number"),
    )
    if rules.marks_proofs:
        table["proven"] = [rule.leaf.proven for rule in listed]
    return table


def _term_count(rule: Rule) -> int:
    return sum(len(mentions(literal.condition)) for literal in rule.literals)
