"""The start of any table that has figures for some rules."""

from typing import Any

import pandas as pd

from rulelens._core.matrix import Array
from rulelens.exports.wording import ConditionWriter
from rulelens.rules.model import RuleModel


def rule_table(rules: RuleModel, positions: Array) -> pd.DataFrame:
    """Return the text and the ``label`` or ``formula`` of the rules at these positions, indexed by their numbers."""
    listed = [rules.graph.rule(position) for position in positions.tolist()]
    writer = ConditionWriter(rules.schema)
    columns: dict[str, Any] = {"rule": [writer.rule_text(rule, rules.graph) for rule in listed]}
    if rules.gives_number:
        columns["formula"] = [writer.answer_text(rule.leaf, rules.record.classes) for rule in listed]
    else:
        columns["label"] = rules.classes_[[rule.leaf.label for rule in listed]]
    return pd.DataFrame(columns, index=pd.Index(positions + 1, name="number"))
