"""Explanations whose change is checked against the network."""

from collections.abc import Collection
from functools import partial
from typing import Any

import pandas as pd

from rulelens.explanations.counterfactual import TIME_LIMIT, Counterfactual, find
from rulelens.explanations.deciding_rule import explain as explain_rows
from rulelens.explanations.deciding_rule import with_change
from rulelens.networks.oracle import Oracle
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows


def counterfactual(
    rules: RuleModel,
    row: Any,
    model: Any,
    *,
    to: Any = None,
    fixed: Collection[str] = (),
    time_limit: float = TIME_LIMIT,
    output: str | None = None,
    threshold: float | None = None,
) -> Counterfactual | None:
    """Do as `RuleSet.counterfactual`, and ask the model about the changed row, which needs all of its columns.

    ``output`` and ``threshold`` are as in `rulelens.extract`; by default, what the rules remember.
    """
    rows = _all_columns(rules, row)
    oracle = Oracle(rules, model, output, threshold)
    return find(rules, rows, to, fixed, time_limit, partial(oracle.on_edits, rows))


def explain(
    rules: RuleModel, row: Any, model: Any, *, output: str | None = None, threshold: float | None = None
) -> pd.DataFrame:
    """Do as `RuleSet.explain` for one row, and add the model's class for the changed row as ``network_label``."""
    rows = _all_columns(rules, row)
    oracle = Oracle(rules, model, output, threshold)
    found = find(rules, rows, None, (), TIME_LIMIT, partial(oracle.on_edits, rows))
    return with_change(explain_rows(rules, rows), found).assign(network_label=[found and found.network_label])


def _all_columns(rules: RuleModel, row: Any) -> UserRows:
    rules.encode(row)  # Checks the columns that the rules read.
    return UserRows(row, rules.schema, rules.schema.encode(row))
