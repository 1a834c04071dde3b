"""Where the gap between the rules' number and the network's is largest: by rule, by region and by row.

A *gap* is the rules' number minus the network's. ``mean_gap`` is the mean of its size, and ``bias`` its signed mean.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rulelens._core.matrix import Array
from rulelens.auditing.audited_rows import AuditedRows
from rulelens.auditing.by_rule import SIGNIFICANCE_LEVEL
from rulelens.auditing.rates import Mean
from rulelens.auditing.regions import named_subgroups
from rulelens.explanations.edits import number_noise
from rulelens.rules.model import RuleModel

_FIGURES = ["mean_gap", "low", "high", "bias", "direction"]
# Gaps have a direction if their bias is this share of their size, which means that three quarters of it go one way.
_ONE_SIDED_SHARE = 0.5
_LISTED_ROWS = 20
# With many rows any bias is significant, so it must also be this share of the network's mean error.
_NOTABLE_BIAS = 0.25


def gaps_by_rule(table: pd.DataFrame, rule_of_row: Array, rows: AuditedRows) -> pd.DataFrame:
    """Return `Audit.agreement`. ``rule_of_row`` gives each row's position in a ``table`` of rules."""
    rows_by_rule = pd.Series(rule_of_row).groupby(rule_of_row).indices
    measured = [(len(own), *_figures(rows, own)) for own in rows_by_rule.values()]
    found = _beside_rules(table, list(rows_by_rule), measured, ["rows", *_FIGURES])
    return found.sort_values("mean_gap", ascending=False, kind="stable")


def gap_regions(rules: RuleModel, rows: AuditedRows, rng: np.random.Generator) -> pd.DataFrame:
    """Return `Audit.regions`: those in which the gap is larger than overall, with figures from the held-back rows."""
    sizes = np.abs(rows.gaps)
    sizes[sizes <= number_noise(rules)] = 0.0
    regions = []
    for text, subgroup in named_subgroups(rules, rows.matrix, sizes, rows.weights, rng):
        inside = subgroup.inside
        share = sizes[inside] @ rows.weights[inside] / (sizes @ rows.weights)
        regions.append((text, inside.sum(), share, *_figures(rows, subgroup.held_back)))
    return pd.DataFrame(regions, columns=["region", "rows", "share", *_FIGURES])


def largest_gaps(rules: RuleModel, rule_numbers: Array, rows: AuditedRows) -> pd.DataFrame:
    """Return `Audit.largest_gaps`, given the number of each row's rule."""
    sizes = np.abs(rows.gaps)
    largest = np.argsort(-sizes, kind="stable")[:_LISTED_ROWS]
    largest = largest[sizes[largest] > number_noise(rules)]
    columns = {
        "number": rule_numbers[largest],
        "label": rows.rule_answers[largest],
        "network_label": rows.decisions[largest],
        "gap": rows.gaps[largest],
    }
    return pd.DataFrame(columns, index=rows.names[largest].rename("row"))


def shared_biases(
    rules: RuleModel, table: pd.DataFrame, rule_of_row: Array, rows: AuditedRows, true_numbers: Array
) -> pd.DataFrame:
    """Return `Audit.shared_errors`: the rules in which the network misses the truth one way, and the rule does too."""
    known = np.flatnonzero(~np.isnan(true_numbers))
    errors = rows.decisions - true_numbers
    least_bias = max(_NOTABLE_BIAS * Mean.of(np.abs(errors[known]), rows.weights[known]).value, number_noise(rules))
    rows_by_rule = pd.Series(known).groupby(rule_of_row[known]).indices
    # Two-sided, with Bonferroni's correction.
    z = -special.ndtri(SIGNIFICANCE_LEVEL / 2 / len(rows_by_rule))

    flagged = {}
    for position, places in rows_by_rule.items():
        own = known[places]
        of_network = Mean.of(errors[own], rows.weights[own])
        of_rule = of_network.value + Mean.of(rows.gaps[own], rows.weights[own]).value
        low, high = of_network.interval(z)
        is_too_high = low > 0 and min(of_network.value, of_rule) > least_bias
        is_too_low = high < 0 and max(of_network.value, of_rule) < -least_bias
        if is_too_high or is_too_low:
            flagged[position] = (len(own), of_rule, of_network.value, *of_network.interval())
    names = ["rows", "error", "network_error", "low", "high"]
    found = _beside_rules(table, list(flagged), list(flagged.values()), names)
    return found.sort_values("network_error", key=np.abs, ascending=False, kind="stable")


def _figures(rows: AuditedRows, chosen: Array) -> tuple[float, float, float, float, str]:
    """Return the `_FIGURES` of some rows."""
    gaps = rows.gaps[chosen]
    size = Mean.of(np.abs(gaps), rows.weights[chosen])
    low, high = size.interval()
    bias = Mean.of(gaps, rows.weights[chosen]).value
    direction = "both ways"
    if abs(bias) > _ONE_SIDED_SHARE * size.value:
        direction = "too high" if bias > 0 else "too low"
    return size.value, max(low, 0.0), high, bias, direction


def _beside_rules(table: pd.DataFrame, positions: list[Any], measured: list[Any], names: list[str]) -> pd.DataFrame:
    """Return the rules at some positions of a table, each with what was measured for it."""
    chosen = table.iloc[positions]
    return pd.concat([chosen, pd.DataFrame(measured, index=chosen.index, columns=names)], axis="columns")
