"""The table of the regions in which marked rows, such as disagreements, concentrate."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, Matrix
from rulelens.auditing.rates import Rate
from rulelens.auditing.subgroups import Subgroup, concentrations
from rulelens.exports.wording import rule_text
from rulelens.rules.conditions import mentions
from rulelens.rules.model import RuleModel

# Regions may also be described by the rules' own tests: so many at most, and only those that are short enough to read.
_MAX_OWN_TESTS = 200
_MAX_TERMS_IN_OWN_TEST = 8


def region_table(
    rules: RuleModel, matrix: Matrix, marked: Array, weights: Array, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the regions in which marked rows are commoner than overall, in the columns of `Audit.regions`."""
    regions = []
    for text, subgroup in named_subgroups(rules, matrix, marked, weights, rng):
        inside = subgroup.inside
        share = Rate.of(inside[marked], weights[marked]).share
        rate = Rate.of(marked[subgroup.held_back], weights[subgroup.held_back])
        regions.append((text, inside.sum(), marked[inside].sum(), share, rate.share, *rate.interval()))
    return pd.DataFrame(regions, columns=["region", "rows", "disagreements", "share", "rate", "low", "high"])


def named_subgroups(
    rules: RuleModel, matrix: Matrix, losses: Array, weights: Array, rng: np.random.Generator
) -> Iterator[tuple[str, Subgroup]]:
    """Yield the `concentrations` of some losses, each after its text."""
    short_tests = [test for test in rules.graph.conditions if len(mentions(test)) <= _MAX_TERMS_IN_OWN_TEST]
    for subgroup in concentrations(losses, matrix, rules.schema, short_tests[:_MAX_OWN_TESTS], rng, weights):
        yield rule_text(subgroup.literals, rules.schema), subgroup
