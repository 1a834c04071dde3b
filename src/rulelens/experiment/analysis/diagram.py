"""The critical-difference diagram, as shapes that the SVG and LaTeX templates both draw.

A large analysis has hundreds of diagrams, which would take Matplotlib most of a minute.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from matplotlib.ticker import MaxNLocator

from rulelens.evaluation.significance import Comparison
from rulelens.experiment.analysis.studies import Finding

_AXIS, _TOP, _ROW, _BAR, _CHARACTER = 340, 58, 19, 12, 7.2


class Line(NamedTuple):
    """A line that runs right or down from its first point."""

    x: float
    y: float
    width: float = 0
    height: float = 0
    heavy: bool = False


class Text(NamedTuple):
    """Text centred on ``y``."""

    x: float
    y: float
    text: str
    anchor: Literal["start", "middle", "end"] = "middle"


@dataclass
class Diagram:
    """Shapes in a box whose origin is at the top left."""

    width: float
    height: float
    lines: list[Line] = field(default_factory=list)
    dots: list[tuple[float, float]] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def letters(comparison: Comparison) -> dict[str, str]:
    """Give each method a letter per group that it is in; methods that share none differ significantly."""
    return {
        method: "".join(_letter(index) for index, group in enumerate(comparison.groups) if method in group)
        for method in comparison.methods
    }


def _letter(index: int) -> str:
    return f"{chr(ord('a') + index % 26)}{index // 26 or ''}"


def draw(finding: Finding) -> Diagram:
    """Place the methods on an axis, best on the left, with a bar through each group that the test cannot split."""
    comparison = finding.comparison
    methods, half = comparison.methods, math.ceil(len(comparison.methods) / 2)
    title, ticks, places, shown = _scale(finding)
    labels = [f"{method} ({shown[method]}) {mark}" for method, mark in letters(comparison).items()]
    left, right = (_CHARACTER * max(map(len, side)) + 22 for side in (labels[:half], labels[half:]))
    bars = [(index, group) for index, group in enumerate(comparison.groups) if len(group) > 1]
    first_row = _TOP + _BAR * len(bars) + 22
    diagram = Diagram(left + _AXIS + right, first_row + _ROW * (half - 1) + 12)

    first, last = next(iter(ticks)), next(reversed(ticks))
    step = _AXIS / (last - first)
    x = {method: left + (places[method] - first) * step for method in methods}
    diagram.lines.append(Line(left, _TOP, _AXIS))
    diagram.texts.append(Text(left - 20, _TOP - 14, "better", "end"))
    diagram.texts.append(Text(left + _AXIS, 9, title, "end"))
    for tick, label in ticks.items():
        diagram.lines.append(Line(left + (tick - first) * step, _TOP - 5, height=5))
        diagram.texts.append(Text(left + (tick - first) * step, _TOP - 14, label))
    # Where Friedman's test finds nothing, no gap counts, however wide.
    if comparison.rejects and (gap := comparison.statistics.get("critical_difference", math.inf)) <= last - first:
        diagram.lines += [Line(left, 24, gap * step), Line(left, 20, height=8), Line(left + gap * step, 20, height=8)]
        diagram.texts.append(Text(left, 9, f"CD = {gap:.2f}", "start"))
    for index, (method, label) in enumerate(zip(methods, labels, strict=True)):
        y = first_row + _ROW * (index if index < half else len(methods) - 1 - index)
        end = left - 12 if index < half else left + _AXIS + 12
        diagram.lines += [Line(x[method], _TOP, height=y - _TOP), Line(min(end, x[method]), y, abs(end - x[method]))]
        diagram.texts.append(Text(end - 4, y, label, "end") if index < half else Text(end + 4, y, label, "start"))
    for row, (index, group) in enumerate(bars, 1):
        y = _TOP + _BAR * row
        diagram.texts.append(Text(x[group[0]] - 7, y, _letter(index), "end"))
        diagram.lines.append(Line(x[group[0]], y, x[group[-1]] - x[group[0]], heavy=True))
        diagram.dots += [(x[method], y) for method in group]
    return diagram


def _scale(finding: Finding) -> tuple[str, dict[float, str], dict[str, float], dict[str, str]]:
    """Return the axis's title, its ticks from left to right, and each method's place and printed value."""
    positions, measure = finding.comparison.positions, finding.measure
    if finding.comparison.test != "corrected_t":
        title = "mean rank" if finding.comparison.test == "friedman" else "rank, weighted by the size of each win"
        count = len(positions)
        ticks = {float(n): str(n) for n in (*range(1, count, math.ceil(count / 14)), count)}
        return title, ticks, positions.to_dict(), positions.map("{:.2f}".format).to_dict()
    shown = positions.map(measure.show).to_dict()
    if not measure.is_share and positions.max() > 30 * positions.min() > 0:
        powers = positions.map(math.log10)
        steps = MaxNLocator(6, integer=True).tick_values(powers.min(), powers.max())
        return f"mean {measure.heading}", {step: f"{10**step:g}" for step in steps}, powers.to_dict(), shown
    places = positions * (-100 if measure.is_share else 1)
    margin = 0.5 * (places.min() == places.max())
    steps = MaxNLocator(6).tick_values(places.min() - margin, places.max() + margin)
    labels = {step: f"{(0 - step) if measure.is_share else step:g}" for step in steps}
    return f"mean {measure.heading}", labels, places.to_dict(), shown
