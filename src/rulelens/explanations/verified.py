"""Explanations whose change the network confirms.

The rules' smallest change lands just past one of their thresholds, which is where they are least like the network. So
it is only the first proposal.
"""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, Unpack

import pandas as pd

from rulelens.errors import InputError
from rulelens.explanations import deciding_rule
from rulelens.explanations.asking import in_full, live_oracle
from rulelens.explanations.counterfactual import TIME_LIMIT, Counterfactual, find_confirmed
from rulelens.explanations.freedom import Freedom, named_indices
from rulelens.explanations.number_goal import NumberGoal
from rulelens.explanations.reasons.table import number_reasons
from rulelens.networks.edited_rows import text_columns
from rulelens.networks.model_settings import AnswerSettings
from rulelens.networks.oracle import Oracle
from rulelens.rules.arguments import check_arguments
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows


def counterfactual(
    rules: RuleModel,
    row: Any,
    model: Any,
    *,
    to: Any = None,
    at_least: float | None = None,
    at_most: float | None = None,
    fixed: Collection[str] = (),
    changeable: Collection[str] | None = None,
    directions: Mapping[str, int] | None = None,
    time_limit: float = TIME_LIMIT,
    **settings: Unpack[AnswerSettings],
) -> Counterfactual | None:
    """Find a small change to one row that alters the model's decision, or brings its number to some value.

    The smallest change that alters the rules' answer is tried first. If the model does not confirm it, the search goes
    on with the model itself, in all the columns that may change.

    Parameters
    ----------
    rules : RuleSet
        The rules.
    row : Series, dict, text, or one row in any form that the model takes
        The row to change, with all the columns that the model needs.
    model : object
        The model that the rules came from, in any form that `rulelens.extract` takes, except saved predictions.
    to : class label, optional
        The class to reach; by default, any other than the model's decision.
    at_least, at_most : float, optional
        The value to reach, if the model gives a number. It needs exactly one of the two.
    fixed : collection of str
        The columns that must keep their values.
    changeable : collection of str, optional
        The only columns that may change; by default, all.
    directions : mapping of str to int, optional
        1 for a column that may only rise, and -1 for one that may only fall. For a text, 1 allows only adding words.
    time_limit : float
        The seconds for each step: the rules' smallest change, any change for them if that takes too long, and the
        search on the model.
    **settings
        ``output``, ``threshold``, ``label`` and ``trust_pickle``, as in `rulelens.extract`; by default, as the rules
        remember. ``max_queries`` bounds the rows that the model is asked about.

    Returns
    -------
    Counterfactual or None
        The change. If none that the model confirms was found, it is the rules' own, with ``confirmed`` false, or None
        if they have none either.

    Examples
    --------
    >>> import numpy as np, pandas as pd, rulelens
    >>> def model(rows):
    ...     return np.where(rows["age"] > 45, "yes", "no")
    >>> rules = rulelens.extract(model, pd.DataFrame({"age": [20, 30, 50, 60]}), method="cart")
    >>> rules.counterfactual({"age": 30}).change
    {'age': (30, 41)}
    >>> found = rulelens.counterfactual(rules, {"age": 30}, model)
    >>> found.change, found.label, found.confirmed
    ({'age': (30, 46)}, 'yes', True)
    """
    check_arguments("counterfactual(rules, row, model)", rules, row)
    rules, rows = in_full(rules, row)
    freedom = Freedom.of(rules.schema, fixed, changeable, directions)
    goal = NumberGoal.of(rules, to, at_least, at_most)
    oracle = live_oracle("counterfactual", rules, model, settings)
    if goal is not None:
        return goal.find_confirmed(rows, freedom, time_limit, oracle)
    return _find(rules, rows, oracle, to, freedom, time_limit)


def explain(rules: RuleModel, row: Any, model: Any, **settings: Unpack[AnswerSettings]) -> pd.DataFrame:
    """Explain one row: its rule, and a small change that alters the model's decision, or the reasons for its number.

    Parameters
    ----------
    rules : RuleSet
        The rules.
    row : Series, dict, text, or one row in any form that the model takes
        The row, with all the columns that the model needs.
    model : object
        The model that the rules came from, in any form that `rulelens.extract` takes, except saved predictions.
    **settings
        As in `rulelens.counterfactual`.

    Returns
    -------
    DataFrame
        One row with the columns of `RuleSet.explain`. Then come the ``change`` that `rulelens.counterfactual` finds,
        its class as ``new_label``, and the model's class after it as ``network_label``. Each text column also gives
        its edited text, as in ``edited_text``. All of these are None if no change was found.

        A number has no other class to change to. There the further columns are the model's number as
        ``network_label``, and the ``reasons``, ``typical`` and ``gap`` of `rulelens.reasons`.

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
    check_arguments("explain(rules, row, model)", rules, row)
    rules, rows = in_full(rules, row)
    oracle = live_oracle("explain", rules, model, settings)
    if rules.gives_number:
        return _explain_number(rules, rows, oracle)
    found = _find(rules, rows, oracle, None, Freedom.of(rules.schema), TIME_LIMIT)
    columns = {
        "change": None if found is None else found.change,
        "new_label": None if found is None else found.label,
        "network_label": None if found is None else found.network_label,
    }
    for column in text_columns(rows):
        text = None if found is None else UserRows(found.row, rules.schema, rows.matrix).texts(column)[0]
        columns[f"edited_{column}"] = text
    return deciding_rule.explain(rules, rows).assign(**{name: [cell] for name, cell in columns.items()})


def _explain_number(rules: RuleModel, row: UserRows, oracle: Oracle) -> pd.DataFrame:
    if len(row.index) != 1:
        raise InputError(
            f"explain is for one row, but {len(row.index)} were given; for many, use rulelens.reasons(rules, model, X)"
        )
    found = number_reasons(rules, oracle, row, named_indices(rules.excluded, rules.schema, "exclude"))
    of_network = found.drop(columns="evidence").rename(columns={"label": "network_label"})
    return deciding_rule.explain(rules, row).join(of_network)


def _find(
    rules: RuleModel, row: UserRows, oracle: Oracle, to: Any, freedom: Freedom, time_limit: float
) -> Counterfactual | None:
    ask = partial(oracle.on_edits, row)
    return find_confirmed(rules, row, to, freedom, time_limit, ask, lambda: oracle.queries_left)
