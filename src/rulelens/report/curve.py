"""The report's chart of fidelity against the number of rules."""

from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.report.shares import rule_classes
from rulelens.rules.model import RuleModel

# More points or ticks than these would overlap.
_MAX_POINTS = 40
_MAX_SIZE_TICKS = 9
# The fidelity axis has a tick at each tenth, and ends at 100%.
_TENTHS = 10


class ChartPoint(NamedTuple):
    """One size of rule set. ``x`` and ``y`` run from 0 at the lower left of the chart to 1 at its upper right."""

    x: float
    y: float
    rule_count: int
    fidelity: float


class ChartTick(NamedTuple):
    """A labelled value, at a ``position`` from 0 to 1 along its axis."""

    position: float
    value: float


class FidelityChart(NamedTuple):
    """Fidelity against the number of rules, which is on a logarithmic axis.

    ``is_held_back`` says that the method measured the points on rows that it held back from its search.
    Otherwise they are from the training rows.
    """

    points: list[ChartPoint]
    size_ticks: list[ChartTick]
    fidelity_ticks: list[ChartTick]
    is_held_back: bool


def fidelity_chart(rules: RuleModel) -> FidelityChart:
    """Chart the method's own curve if it measured one, and otherwise the `truncation_curve`."""
    own_curve = rules.curve.sort_values("rule_count")
    is_held_back = len(own_curve) > 1
    if is_held_back:
        sizes = own_curve["rule_count"].to_numpy()
        fidelities = own_curve["fidelity"].to_numpy()
    else:
        sizes, fidelities = truncation_curve(rules)
    if len(sizes) > _MAX_POINTS:
        kept_numbers = np.geomspace(1, len(sizes), _MAX_POINTS).round().astype(int)
        kept = np.unique(kept_numbers) - 1
        sizes = sizes[kept]
        fidelities = fidelities[kept]

    xs, size_ticks = _size_axis(sizes)
    ys, fidelity_ticks = _fidelity_axis(fidelities)
    points = list(map(ChartPoint, xs.tolist(), ys.tolist(), sizes.tolist(), fidelities.tolist()))
    return FidelityChart(points, size_ticks, fidelity_ticks, is_held_back)


def truncation_curve(rules: RuleModel) -> tuple[Array, Array]:
    """Measure the rule sets that keep only some leading rules, and give all other rows their commonest class.

    A list leads with its first rules, and a tree or DAG with those that decide the most rows.

    Returns
    -------
    sizes : array
        The number of rules in each set, the default rule included.
    fidelities : array
        The fidelity of each set on the training rows.
    """
    positions = rules.support.positions
    counts = rules.support.counts
    classes = rule_classes(rules.graph, positions)
    if rules.graph.shape == "list":
        # The support leaves out the rules that no row reaches, but a list that is cut off after them holds them too.
        kept_counts = np.concatenate([[0], positions[:-1] + 1])
    else:
        most_used_first = np.argsort(-counts.sum(axis=1), kind="stable")
        counts = counts[most_used_first]
        classes = classes[most_used_first]
        kept_counts = np.arange(len(counts))

    hits = counts[np.arange(len(counts)), classes]
    hits_of_earlier_rules = np.cumsum(hits) - hits
    remaining_rows_by_class = np.cumsum(counts[::-1], axis=0)[::-1]
    hits_of_default = remaining_rows_by_class.max(axis=1)
    return kept_counts + 1, (hits_of_earlier_rules + hits_of_default) / counts.sum()


def _size_axis(sizes: Array) -> tuple[Array, list[ChartTick]]:
    """Return the sizes' positions on an axis from 1 to a power of two, and its ticks."""
    last_power = max(int(np.ceil(np.log2(sizes.max()))), 1)
    tick_step = last_power // _MAX_SIZE_TICKS + 1
    ticks = [ChartTick(power / last_power, 2**power) for power in range(0, last_power + 1, tick_step)]
    return np.log2(sizes) / last_power, ticks


def _fidelity_axis(fidelities: Array) -> tuple[Array, list[ChartTick]]:
    """Return the fidelities' positions on an axis that starts at the tenth below the lowest one, and its ticks."""
    first_tenth = min(int(fidelities.min() * _TENTHS), _TENTHS - 1)
    span = _TENTHS - first_tenth
    ticks = [ChartTick((tenth - first_tenth) / span, tenth / _TENTHS) for tenth in range(first_tenth, _TENTHS + 1)]
    return (fidelities * _TENTHS - first_tenth) / span, ticks
