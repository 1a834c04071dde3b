"""The report's chart of fidelity against length."""

from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.exports.printout.curve import own_point
from rulelens.report.paths import descents, rule_classes
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.model import RuleModel
from rulelens.rules.size import condition_length

# More points or ticks than these would overlap.
_MAX_POINTS = 40
_MAX_LENGTH_TICKS = 10
# The fidelity axis has a tick at each tenth, and ends at 100%.
_TENTHS = 10


class ChartPoint(NamedTuple):
    """One size of rule set. ``x`` and ``y`` run from 0 at the lower left of the chart to 1 at its upper right."""

    x: float
    y: float
    length: int
    fidelity: float
    form: str
    is_own: bool  # Whether the point stands for the rules in the report.


class ChartTick(NamedTuple):
    """A labelled value, at a ``position`` from 0 to 1 along its axis."""

    position: float
    value: float


class FidelityChart(NamedTuple):
    """Fidelity against length, which is on a logarithmic axis.

    ``is_held_back`` says that the method measured the points on rows that it held back from its search.
    Otherwise they are from the training rows.
    """

    points: list[ChartPoint]
    length_ticks: list[ChartTick]
    fidelity_ticks: list[ChartTick]
    is_held_back: bool


def fidelity_chart(rules: RuleModel) -> FidelityChart | None:
    """Chart the method's own curve if it measured one, and otherwise any `truncation_curve` of classes."""
    curve = sorted(rules.record.curve, key=lambda point: point.length)
    is_held_back = len(curve) > 1
    if is_held_back:
        lengths = np.array([point.length for point in curve])
        fidelities = np.array([point.fidelity for point in curve])
        forms = np.array([point.form for point in curve])
        own = own_point(rules)
        is_own = np.array([point is own for point in curve])
    elif rules.support.is_known and rules.graph.score is None and not rules.gives_number:
        lengths, fidelities = truncation_curve(rules)
        forms = np.full(len(lengths), rules.form)
        is_own = np.zeros(len(lengths), bool)
    else:
        return None

    xs, length_ticks = _length_axis(lengths)
    ys, fidelity_ticks = _fidelity_axis(fidelities)
    shown = np.union1d(_thinned(len(lengths)), np.flatnonzero(is_own))
    columns = [column[shown].tolist() for column in (xs, ys, lengths, fidelities, forms, is_own)]
    return FidelityChart(list(map(ChartPoint, *columns)), length_ticks, fidelity_ticks, is_held_back)


def truncation_curve(rules: RuleModel) -> tuple[Array, Array]:
    """Measure the rule sets that keep only some leading rules, and give all other rows their commonest class.

    A list leads with its first rules, and a tree or DAG with those that decide the most rows.

    Returns
    -------
    lengths : array
        The length of each set, ascending. Of sets with equal lengths, only the one with the most rules is kept.
    fidelities : array
        The fidelity of each set on the training rows.
    """
    graph = rules.graph
    positions = rules.support.positions
    counts = rules.support.counts
    if graph.rules_are_paths:
        most_used_first = np.argsort(-counts.sum(axis=1), kind="stable")
        positions = positions[most_used_first]
        counts = counts[most_used_first]
        added_lengths = _lengths_added_by_paths(graph, positions)
    else:
        # The support leaves out the rules that no row reaches, but a list that is cut off after them holds them too.
        leaves = np.flatnonzero([isinstance(node, Leaf) for node in graph.nodes])
        added_lengths = np.diff(np.cumsum(_node_lengths(graph))[leaves[positions]], prepend=0)

    hits = counts[np.arange(len(counts)), rule_classes(graph, positions)]
    hits_of_earlier_rules = np.cumsum(hits) - hits
    remaining_rows_by_class = np.cumsum(counts[::-1], axis=0)[::-1]
    hits_of_default = remaining_rows_by_class.max(axis=1)
    fidelities = (hits_of_earlier_rules + hits_of_default) / counts.sum()
    lengths = np.cumsum(added_lengths) - added_lengths
    is_last_of_its_length = np.append(np.diff(lengths) > 0, True)
    return lengths[is_last_of_its_length], fidelities[is_last_of_its_length]


def _node_lengths(graph: Graph) -> Array:
    lengths = {condition: condition_length(condition) for condition in graph.conditions}
    return np.array([0 if isinstance(node, Leaf) else lengths[node.condition] for node in graph.nodes])


def _lengths_added_by_paths(graph: Graph, positions: Array) -> Array:
    """Return, for the path at each position, the length of the tests on it that are on none of the paths before it."""
    path_count = len(positions)
    first_path = np.full(len(graph.nodes), path_count)
    for nodes in descents(graph, positions):
        np.minimum.at(first_path, nodes, np.arange(path_count))
    return np.bincount(first_path, _node_lengths(graph), minlength=path_count + 1)[:path_count].astype(int)


def _thinned(count: int) -> Array:
    """Return the positions of the points to draw, which lie closer together at the start, as the axis does."""
    if count <= _MAX_POINTS:
        return np.arange(count)
    return np.geomspace(1, count, _MAX_POINTS).round().astype(int) - 1


def _length_axis(lengths: Array) -> tuple[Array, list[ChartTick]]:
    """Return the lengths' positions on an axis from 0 to a round number, and its ticks."""
    values = [0, 1]
    while values[-1] < lengths.max():
        # The round numbers are 1, 2, 5, 10, 20, 50 and so on.
        values.append(values[-1] * 5 // 2 if str(values[-1]).startswith("2") else values[-1] * 2)
    axis_end = np.log1p(values[-1])
    if len(values) > _MAX_LENGTH_TICKS:
        values = [value for value in values if str(value).startswith(("0", "1"))]
    ticks = [ChartTick(np.log1p(value) / axis_end, value) for value in values]
    return np.log1p(lengths) / axis_end, ticks


def _fidelity_axis(fidelities: Array) -> tuple[Array, list[ChartTick]]:
    """Return the fidelities' positions on an axis that starts at the tenth below the lowest one, and its ticks."""
    fidelities = np.maximum(fidelities, 0)  # R² has no floor.
    first_tenth = min(int(fidelities.min() * _TENTHS), _TENTHS - 1)
    span = _TENTHS - first_tenth
    ticks = [ChartTick((tenth - first_tenth) / span, tenth / _TENTHS) for tenth in range(first_tenth, _TENTHS + 1)]
    return (fidelities * _TENTHS - first_tenth) / span, ticks
