"""The critical-difference diagram, as shapes that the SVG and LaTeX templates both draw.

The diagram is from Demšar, "Statistical comparisons of classifiers over multiple data sets" (2006). We add a letter
to each bar and a dot for each of its methods, and also draw the outcome of tests that have no critical difference.

A large analysis has hundreds of diagrams, which would take Matplotlib most of a minute.
"""

import math
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import Literal, NamedTuple

import pandas as pd
from matplotlib.ticker import MaxNLocator

from rulelens.evaluation.significance import Comparison
from rulelens.experiment.analysis.measures import Measure
from rulelens.experiment.analysis.studies import MeasureFinding

# All lengths are in pixels. From the top down come the title, the critical difference, the axis, the bars and the
# methods' labels.
_TITLE_Y = 9
_CRITICAL_DIFFERENCE_Y = 24
_TICK_LABEL_Y = 44
_AXIS_Y = 58
_BAR_SPACING = 12
_GAP_ABOVE_LABELS = 22
_LABEL_SPACING = 19
_BOTTOM_MARGIN = 12

_AXIS_LENGTH = 340
_TICK_LENGTH = 5
_END_MARK_LENGTH = 8  # Of the marks at both ends of the critical difference.
_CHARACTER_WIDTH = 7.2  # An estimate, from which the room for labels is worked out.
_LABEL_MARGIN = 22  # What each side needs beyond its longest label.
_POINTER_OVERHANG = 12  # How far the line from a method to its label reaches past the axis.
_LABEL_GAP = 4  # Between that line and the label.
_LETTER_GAP = 7  # Between a bar and its letter.
_DIRECTION_GAP = 20  # Between the axis and the word "better".

# More ticks than these would crowd the axis.
_MAX_RANK_STEPS = 14
_MAX_VALUE_STEPS = 6
# Costs get a logarithmic axis if the largest is more than this many times the smallest.
_LOGARITHMIC_RATIO = 30


class DiagramLine(NamedTuple):
    """A line that runs right or down from its first point."""

    x: float
    y: float
    width: float = 0
    height: float = 0
    heavy: bool = False


class DiagramText(NamedTuple):
    """Text that is centred on ``y``, and whose start, middle or end is at ``x``."""

    x: float
    y: float
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"


@dataclass
class Diagram:
    """Shapes in a box whose origin is at the top left."""

    width: float
    height: float
    lines: list[DiagramLine] = field(default_factory=list)
    dots: list[tuple[float, float]] = field(default_factory=list)
    texts: list[DiagramText] = field(default_factory=list)


class _MethodScale(NamedTuple):
    """The scale on which the methods are placed. Its coordinates rise from the best method to the worst.

    Attributes
    ----------
    title : str
        What the axis shows.
    ticks : dict
        The label of each tick, by ascending coordinate.
    coordinates : dict
        Each method's coordinate.
    values : dict
        Each method's value as it is printed.
    """

    title: str
    ticks: dict[float, str]
    coordinates: dict[str, float]
    values: dict[str, str]


class _PlacedAxis(NamedTuple):
    """The axis in the diagram. It starts at ``left``, and runs from the coordinate ``first`` to ``last``."""

    left: float
    first: float
    last: float

    @property
    def right(self) -> float:
        return self.left + _AXIS_LENGTH

    def pixels(self, distance: float) -> float:
        return distance * (_AXIS_LENGTH / (self.last - self.first))

    def x(self, coordinate: float) -> float:
        return self.left + self.pixels(coordinate - self.first)


def group_letters(comparison: Comparison) -> dict[str, str]:
    """Give each method a letter for each group that it is in. Methods that share no letter differ significantly."""
    letters = dict.fromkeys(comparison.methods, "")
    for index, group in enumerate(comparison.groups):
        for method in group:
            letters[method] += _letter(index)
    return letters


def draw(finding: MeasureFinding) -> Diagram:
    """Place the methods on an axis, best on the left, with a bar through each group that the test cannot split."""
    comparison = finding.comparison
    methods = comparison.methods
    scale = _scale(finding)
    letters = group_letters(comparison)
    labels = {method: f"{method} ({scale.values[method]}) {letters[method]}" for method in methods}
    bars = {_letter(index): group for index, group in enumerate(comparison.groups) if len(group) > 1}

    # The better half of the methods is labelled on the left, and the rest on the right.
    left_count = math.ceil(len(methods) / 2)
    left_width = _label_width([labels[method] for method in methods[:left_count]])
    right_width = _label_width([labels[method] for method in methods[left_count:]])
    first_label_y = _AXIS_Y + _BAR_SPACING * len(bars) + _GAP_ABOVE_LABELS
    last_label_y = first_label_y + _LABEL_SPACING * (left_count - 1)
    diagram = Diagram(width=left_width + _AXIS_LENGTH + right_width, height=last_label_y + _BOTTOM_MARGIN)
    axis = _PlacedAxis(left_width, first=min(scale.ticks), last=max(scale.ticks))
    method_xs = {method: axis.x(scale.coordinates[method]) for method in methods}

    _add_axis(diagram, axis, scale)
    _add_critical_difference(diagram, axis, comparison)
    for index, method in enumerate(methods):
        is_on_left = index < left_count
        # On each side the outermost method has the top row, so that no lines cross.
        row = index if is_on_left else len(methods) - 1 - index
        y = first_label_y + _LABEL_SPACING * row
        _add_label(diagram, axis, labels[method], method_xs[method], y, is_on_left)
    for row, (letter, group) in enumerate(bars.items(), start=1):
        _add_bar(diagram, letter, [method_xs[method] for method in group], y=_AXIS_Y + _BAR_SPACING * row)
    return diagram


def _letter(index: int) -> str:
    """Name the groups a to z, then a1 to z1, and so on."""
    repeat, position = divmod(index, len(ascii_lowercase))
    letter = ascii_lowercase[position]
    return f"{letter}{repeat}" if repeat else letter


def _label_width(labels: list[str]) -> float:
    return _CHARACTER_WIDTH * max(map(len, labels)) + _LABEL_MARGIN


def _add_axis(diagram: Diagram, axis: _PlacedAxis, scale: _MethodScale) -> None:
    diagram.lines.append(DiagramLine(axis.left, _AXIS_Y, width=_AXIS_LENGTH))
    diagram.texts.append(DiagramText(axis.left - _DIRECTION_GAP, _TICK_LABEL_Y, "better", "end"))
    diagram.texts.append(DiagramText(axis.right, _TITLE_Y, scale.title, "end"))
    for coordinate, label in scale.ticks.items():
        x = axis.x(coordinate)
        diagram.lines.append(DiagramLine(x, _AXIS_Y - _TICK_LENGTH, height=_TICK_LENGTH))
        diagram.texts.append(DiagramText(x, _TICK_LABEL_Y, label))


def _add_critical_difference(diagram: Diagram, axis: _PlacedAxis, comparison: Comparison) -> None:
    difference = comparison.statistics.get("critical_difference")
    # If Friedman's test finds nothing, no difference counts, however wide.
    if difference is None or not comparison.rejects:
        return
    if difference > axis.last - axis.first:
        return
    width = axis.pixels(difference)
    diagram.lines.append(DiagramLine(axis.left, _CRITICAL_DIFFERENCE_Y, width=width))
    for x in (axis.left, axis.left + width):
        diagram.lines.append(DiagramLine(x, _CRITICAL_DIFFERENCE_Y - _END_MARK_LENGTH // 2, height=_END_MARK_LENGTH))
    diagram.texts.append(DiagramText(axis.left, _TITLE_Y, f"CD = {difference:.2f}", "start"))


def _add_label(diagram: Diagram, axis: _PlacedAxis, label: str, x: float, y: float, is_on_left: bool) -> None:
    """Draw a line down from a method's place on the axis, and from there sideways to its label."""
    if is_on_left:
        end_x = axis.left - _POINTER_OVERHANG
        diagram.texts.append(DiagramText(end_x - _LABEL_GAP, y, label, "end"))
    else:
        end_x = axis.right + _POINTER_OVERHANG
        diagram.texts.append(DiagramText(end_x + _LABEL_GAP, y, label, "start"))
    diagram.lines.append(DiagramLine(x, _AXIS_Y, height=y - _AXIS_Y))
    diagram.lines.append(DiagramLine(min(x, end_x), y, width=abs(end_x - x)))


def _add_bar(diagram: Diagram, letter: str, method_xs: list[float], y: float) -> None:
    left = method_xs[0]
    diagram.texts.append(DiagramText(left - _LETTER_GAP, y, letter, "end"))
    diagram.lines.append(DiagramLine(left, y, width=method_xs[-1] - left, heavy=True))
    diagram.dots += [(x, y) for x in method_xs]


def _scale(finding: MeasureFinding) -> _MethodScale:
    """Return the scale that the test judges: ranks, or for the t-test the measure itself."""
    positions = finding.comparison.positions
    if finding.comparison.test == "friedman":
        return _rank_scale("mean rank", positions)
    if finding.comparison.test == "wilcoxon":
        return _rank_scale("rank, weighted by the size of each win", positions)
    return _mean_scale(finding.measure, positions)


def _rank_scale(title: str, ranks: pd.Series) -> _MethodScale:
    last_rank = len(ranks)
    step = math.ceil(last_rank / _MAX_RANK_STEPS)
    ticks = {float(rank): str(rank) for rank in [*range(1, last_rank, step), last_rank]}
    values = {method: f"{rank:.2f}" for method, rank in ranks.items()}
    return _MethodScale(title, ticks, ranks.to_dict(), values)


def _mean_scale(measure: Measure, means: pd.Series) -> _MethodScale:
    if measure.scale.higher_is_better:
        # The values are negated to bring the best method to the left.
        coordinates = -measure.scale.factor * means
        ticks = {tick: f"{0 - tick:g}" for tick in _linear_ticks(coordinates)}  # Unlike -tick, this never gives -0.
    elif means.min() > 0 and means.max() > _LOGARITHMIC_RATIO * means.min():
        coordinates = means.map(math.log10)
        powers = MaxNLocator(_MAX_VALUE_STEPS, integer=True).tick_values(coordinates.min(), coordinates.max())
        ticks = {power: f"{10**power:g}" for power in powers}
    else:
        coordinates = means
        ticks = {tick: f"{tick:g}" for tick in _linear_ticks(coordinates)}
    values = means.map(measure.show).to_dict()
    return _MethodScale(f"mean {measure.heading}", ticks, coordinates.to_dict(), values)


def _linear_ticks(coordinates: pd.Series) -> list[float]:
    low = coordinates.min()
    high = coordinates.max()
    if low == high:  # An axis must have a length even if all methods tie.
        low -= 0.5
        high += 0.5
    return list(MaxNLocator(_MAX_VALUE_STEPS).tick_values(low, high))
