"""Explanations whose change is checked against the network."""

from collections.abc import Collection
from functools import partial
from typing import Any

import pandas as pd

from rulelens.evaluation.oracle import Oracle
from rulelens.rules.counterfactual import TIME_LIMIT, Counterfactual, find
from rulelens.rules.explanation import explain as explain_rows
from rulelens.rules.explanation import with_change
from rulelens.rules.rows import Rows
from rulelens.rules.ruleset import RuleSet


def counterfactual(
    rules: RuleSet,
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
    rules: RuleSet, row: Any, model: Any, *, output: str | None = None, threshold: float | None = None
) -> pd.DataFrame:
    """Do as `RuleSet.explain` for one row, and add the model's class for the changed row as ``network_label``."""
    rows = _all_columns(rules, row)
    oracle = Oracle(rules, model, output, threshold)
    found = find(rules, rows, None, (), TIME_LIMIT, partial(oracle.on_edits, rows))
    return with_change(explain_rows(rules, rows), found).assign(network_label=[found and found.network_label])


def _all_columns(rules: RuleSet, row: Any) -> Rows:
    rules.encode(row)  # Checks the columns that the rules read.
    return Rows(row, rules.schema, rules.schema.encode(row))
