"""Explanations whose change is checked against the network."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from rulelens.evaluation.oracle import Oracle
from rulelens.rules.counterfactual import TIME_LIMIT, Counterfactual, find
from rulelens.rules.explanation import explain as explain_rows
from rulelens.rules.explanation import with_change
from rulelens.rules.rows import Rows
from rulelens.rules.ruleset import RuleSet


def counterfactual(
    rules: RuleSet, row: Any, model: Any, *, to: Any = None, fixed: Collection[str] = (), time_limit: float = TIME_LIMIT
) -> Counterfactual | None:
    """Do as `RuleSet.counterfactual`, and ask the model about the changed row, which needs all of its columns."""
    rows = Rows(row, rules.schema, rules.schema.encode(row))
    return find(rules, rows, to, fixed, time_limit, Oracle(rules, model, rows).ask)


def explain(rules: RuleSet, row: Any, model: Any) -> pd.DataFrame:
    """Do as `RuleSet.explain` for one row, and add the model's class for the changed row as ``network_label``."""
    found = counterfactual(rules, row, model)
    explained = with_change(explain_rows(rules, Rows(row, rules.schema, rules.encode(row))), found)
    return explained.assign(network_label=[found and found.network_label])
