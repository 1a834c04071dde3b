"""How often each rule agrees with the network, and how often both are wrong."""

import numpy as np
import pandas as pd
from scipy import special

from rulelens._core.matrix import Array
from rulelens.auditing.rates import Rate

SIGNIFICANCE_LEVEL = 0.05  # For the shared errors of all rules together.


def agreement_by_rule(table: pd.DataFrame, rule_of_row: Array, agrees: Array, weights: Array) -> pd.DataFrame:
    """Return `Audit.agreement`. ``rule_of_row`` gives each row's position in a ``table`` of rules."""
    rates = _rates_by_rule(table, rule_of_row, agrees, weights, "agreement")
    return rates.drop(columns=["weight", "effective_rows"]).sort_values(["agreement", "high", "number"])


def shared_errors(table: pd.DataFrame, rule_of_row: Array, is_wrong: Array, weights: Array) -> pd.DataFrame:
    """Return the rules that are wrong significantly more often than the others, or surely on most of their rows."""
    rates = _rates_by_rule(table, rule_of_row, is_wrong, weights, "error_rate")
    # Weights are scaled to count as rows, so that their unit does not matter.
    counts = rates["weight"] * rates["effective_rows"].sum() / rates["weight"].sum()
    errors = counts * rates["error_rate"]
    # Laplace's smoothing keeps the other rules' rate away from 0 and 1.
    rate_elsewhere = (errors.sum() - errors + 1) / (counts.sum() - counts + 2)

    # The binomial probability of at least so many errors, with Bonferroni's correction.
    trials = rates["effective_rows"].round().astype(int)
    p_values = special.bdtrc((trials * rates["error_rate"]).round() - 1, trials, rate_elsewhere)
    is_significant = p_values * len(rates) < SIGNIFICANCE_LEVEL
    is_mostly_wrong = rates["low"] > 0.5
    flagged = rates[is_significant | is_mostly_wrong].drop(columns=["weight", "effective_rows"])
    return flagged.sort_values("low", ascending=False, kind="stable")


def _rates_by_rule(
    table: pd.DataFrame, rule_of_row: Array, is_hit: Array, weights: Array, rate_name: str
) -> pd.DataFrame:
    """Return the rules that have any rows, with the share of hits among those and its interval."""
    rows_by_rule = pd.Series(rule_of_row).groupby(rule_of_row).indices
    measured = []
    for rows in rows_by_rule.values():
        rate = Rate.of(is_hit[rows], weights[rows])
        measured.append((len(rows), rate.share, *rate.interval(), weights[rows].sum(), rate.effective_rows))
    names = ["rows", rate_name, "low", "high", "weight", "effective_rows"]
    columns = dict(zip(names, np.reshape(measured, (-1, len(names))).T, strict=True))
    return table.iloc[np.fromiter(rows_by_rule, np.intp)].assign(**columns).astype({"rows": int})
