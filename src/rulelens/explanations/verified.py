"""Explanations whose change is checked against the network.

The smallest change lands just past one of the rules' thresholds, which is where they are least like the network.
"""

from collections.abc import Collection
from functools import partial
from typing import Any

import pandas as pd

from rulelens.explanations import deciding_rule
from rulelens.explanations.counterfactual import TIME_LIMIT, Counterfactual, find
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
    """Find the smallest change to one row that alters the rules' answer, and ask the model about the changed row.

    Parameters
    ----------
    rules : RuleSet
        The rules.
    row : Series, dict, or a table or array of one row
        The row to change, with all the columns that the model needs.
    model : object
        The model that the rules came from, in any form that `rulelens.extract` takes.
    to : class label, optional
        The class to reach; by default, any other.
    fixed : collection of str
        The columns that must keep their values.
    time_limit : float
        The seconds to spend on the smallest change. If they pass, as many again are spent on finding any change.
    output, threshold : optional
        How to read the model's answers, as in `rulelens.extract`; by default, as the rules remember.

    Returns
    -------
    Counterfactual or None
        The change, whose ``confirmed`` says whether the model gives the new class too, or None if none was found.

    Examples
    --------
    >>> import numpy as np, pandas as pd, rulelens
    >>> def model(rows):
    ...     return np.where(rows["age"] > 40, "yes", "no")
    >>> rules = rulelens.extract(model, pd.DataFrame({"age": [20, 30, 50, 60]}), method="cart")
    >>> found = rulelens.counterfactual(rules, {"age": 30}, model)
    >>> found.change, found.label, found.confirmed
    ({'age': (30, 41)}, 'yes', True)
    """
    rows = _with_all_columns(rules, row)
    oracle = Oracle(rules, model, output, threshold)
    return find(rules, rows, to, fixed, time_limit, ask=partial(oracle.on_edits, rows))


def explain(
    rules: RuleModel, row: Any, model: Any, *, output: str | None = None, threshold: float | None = None
) -> pd.DataFrame:
    """Explain one row: its rule, the smallest change that alters the answer, and the model's class after that change.

    Parameters
    ----------
    rules : RuleSet
        The rules.
    row : Series, dict, or a table or array of one row
        The row, with all the columns that the model needs.
    model : object
        The model that the rules came from, in any form that `rulelens.extract` takes.
    output, threshold : optional
        How to read the model's answers, as in `rulelens.extract`; by default, as the rules remember.

    Returns
    -------
    DataFrame
        One row with the columns of `RuleSet.explain`, and the model's class for the changed row as ``network_label``.

    Examples
    --------
    >>> import numpy as np, pandas as pd, rulelens
    >>> def model(rows):
    ...     return np.where(rows["age"] > 40, "yes", "no")
    >>> rules = rulelens.extract(model, pd.DataFrame({"age": [20, 30, 50, 60]}), method="cart")
    >>> rulelens.explain(rules, {"age": 30}, model)[["rule", "label", "change", "network_label"]]
            rule label             change network_label
    0  age <= 40    no  {'age': (30, 41)}           yes
    """
    rows = _with_all_columns(rules, row)
    oracle = Oracle(rules, model, output, threshold)
    found = find(rules, rows, to=None, fixed=(), time_limit=TIME_LIMIT, ask=partial(oracle.on_edits, rows))
    explained = deciding_rule.with_change(deciding_rule.explain(rules, rows), found)
    network_label = None if found is None else found.network_label
    return explained.assign(network_label=[network_label])


def _with_all_columns(rules: RuleModel, row: Any) -> UserRows:
    """Encode a row in full, since the model reads more columns than the rules."""
    rules.encode(row)  # Only this checks the columns that the rules read, and warns of unseen categories in them.
    return UserRows(row, rules.schema, rules.schema.encode(row))
