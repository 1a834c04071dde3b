"""The plot of the methods' fidelity against their size."""

import io
from itertools import cycle

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from rulelens.experiment.analysis.studies import Study

_STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # A dollar sign in a method's name is no formula.
    "svg.fonttype": "none",  # Text stays text.
    "svg.hashsalt": "rulelens",  # The same plot gets the same bytes.
}
# For each file format, the metadata key of the date. It is left out, again so that the bytes repeat.
_DATE_KEYS = {"svg": "Date", "pdf": "CreationDate"}
# There are nine of these and ten colours, so that pairs of them repeat late.
_MARKERS = "osD^vP<X>"

# The layout, in inches. The legend stands to the right of the axes, and the figure grows to hold it.
_AXES_LEFT = 0.7
_AXES_WIDTH = 4.8
_AXES_BOTTOM = 0.5
_VERTICAL_MARGINS = 0.65
_LEGEND_LEFT = 5.55
_WIDTH_WITHOUT_LEGEND = 5.6
_MIN_HEIGHT = 3.6
_LEGEND_CHARACTER_WIDTH = 0.075
_LEGEND_ROW_HEIGHT = 0.2
_LEGEND_PADDING = 0.7

# The size axis, in powers of ten: the room beside the outermost methods, and the span up to which 2 and 5 get ticks.
_SIZE_MARGIN = 0.15
_MAX_SPAN_WITH_MINOR_TICKS = 3
_MAX_SIZE_STEPS = 6


def tradeoff(study: Study) -> pd.DataFrame:
    """Return the points of the plot.

    Returns
    -------
    DataFrame
        For each method, most faithful first: its mean validation ``fidelity``, its typical ``size`` by the measure of
        `Study.size_finding`, and whether it is ``unbeaten``, which means on the Pareto front. It is empty if the study
        lacks either measure.
    """
    fidelity_finding = study.finding("val_fidelity")
    size_finding = study.size_finding
    if fidelity_finding is None or size_finding is None:
        return pd.DataFrame()
    fidelities, sizes = fidelity_finding.means.align(size_finding.means, join="inner")
    # Sizes differ between data sets by orders of magnitude, so the geometric mean is taken.
    log_sizes = np.log(sizes.clip(lower=1))
    points = pd.DataFrame({"fidelity": fidelities.mean(), "size": np.exp(log_sizes.mean())}).dropna()
    points["unbeaten"] = [not _is_dominated(point, points) for _, point in points.iterrows()]
    return points.sort_values("fidelity", ascending=False, kind="stable")


def plot(points: pd.DataFrame, size_name: str) -> dict[str, bytes]:
    """Draw the result of `tradeoff`, and return the contents of its ``svg`` and ``pdf`` files."""
    with mpl.rc_context(_STYLE):
        figure = _figure(points, size_name)
        return {file_format: _file_contents(figure, file_format) for file_format in _DATE_KEYS}


def _is_dominated(point: pd.Series, points: pd.DataFrame) -> bool:
    """Say whether another method is better on fidelity or size, and no worse on the other."""
    is_no_worse = (points["fidelity"] >= point["fidelity"]) & (points["size"] <= point["size"])
    is_better = (points["fidelity"] > point["fidelity"]) | (points["size"] < point["size"])
    return bool((is_no_worse & is_better).any())


def _figure(points: pd.DataFrame, size_name: str) -> Figure:
    longest_name = max(map(len, points.index))
    legend_width = _LEGEND_CHARACTER_WIDTH * longest_name + _LEGEND_PADDING
    legend_height = _LEGEND_ROW_HEIGHT * len(points) + _LEGEND_PADDING
    width = _WIDTH_WITHOUT_LEGEND + legend_width
    height = max(_MIN_HEIGHT, legend_height)
    figure = Figure((width, height))
    # Matplotlib takes positions as shares of the figure.
    axes_box = (_AXES_LEFT / width, _AXES_BOTTOM / height, _AXES_WIDTH / width, 1 - _VERTICAL_MARGINS / height)
    axes = figure.add_axes(axes_box)

    log_sizes = np.log10(points["size"])
    percentages = 100 * points["fidelity"]
    front = log_sizes[points["unbeaten"]].sort_values().index
    axes.step(log_sizes[front], percentages[front], where="post", color="0.7", linewidth=1)
    markers = _add_markers(axes, log_sizes, percentages)
    _set_size_axis(axes, log_sizes)
    axes.set_xlabel(f"{size_name} (logarithmic scale)")
    axes.set_ylabel("validation fidelity (%)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    figure.legend(markers, points.index, loc="upper left", bbox_to_anchor=(_LEGEND_LEFT / width, 0.98), frameon=False)
    return figure


def _add_markers(axes: Axes, xs: pd.Series, ys: pd.Series) -> list[Line2D]:
    shapes = cycle(_MARKERS)
    markers = []
    for index, (x, y) in enumerate(zip(xs, ys, strict=True)):
        markers += axes.plot(x, y, next(shapes), color=f"C{index}", markersize=7, markeredgecolor="white")
    return markers


def _set_size_axis(axes: Axes, log_sizes: pd.Series) -> None:
    """Label a linear axis of logarithms with plain numbers. Matplotlib's own logarithmic axis needs formulas."""
    low = log_sizes.min() - _SIZE_MARGIN
    high = log_sizes.max() + _SIZE_MARGIN
    powers = MaxNLocator(_MAX_SIZE_STEPS, integer=True).tick_values(np.floor(low), np.ceil(high))
    multiples = [1, 2, 5] if high - low < _MAX_SPAN_WITH_MINOR_TICKS else [1]
    ticks = np.outer(np.power(10.0, powers), multiples).ravel()
    axes.set_xticks(np.log10(ticks), [f"{tick:g}" for tick in ticks])
    axes.set_xlim(low, high)


def _file_contents(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, metadata={_DATE_KEYS[file_format]: None})
    return buffer.getvalue()
