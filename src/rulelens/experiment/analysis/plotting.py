"""What the plots of fidelity against size share: their style, their axes, their legend and their files."""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from typing import Any, TypeAlias

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from rulelens.experiment.analysis.measures import Measure

# For each method, the keywords that give its line and its marker.
Styles: TypeAlias = dict[str, dict[str, Any]]

_STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # A dollar sign in a method's name is no formula.
    "svg.fonttype": "none",  # Text stays text.
    "svg.hashsalt": "rulelens",  # The same plot gets the same bytes.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
}
# For each file format, the metadata key of the date. It is left out, again so that the bytes repeat.
_DATE_KEYS = {"svg": "Date", "pdf": "CreationDate"}
# There are nine of these and ten colours, so that pairs of them repeat late.
_MARKERS = "osD^vP<X>"

# The layout, in inches. The legend stands to the right of the axes, and the figure grows to hold it.
_LEFT_MARGIN = 0.75
_TOP_MARGIN = 0.3
_BOTTOM_MARGIN = 0.55
_GAP_BETWEEN_AXES = 0.6
_LEGEND_CHARACTER_WIDTH = 0.075
_LEGEND_ROW_HEIGHT = 0.2
_LEGEND_PADDING = 0.75

# More powers of ten than this would crowd the size axis.
_MAX_SIZE_STEPS = 6
# The span of the size axis, in powers of ten, up to which 2 and 5 get ticks.
_MAX_SPAN_WITH_MINOR_TICKS = 2.5
# Below this span those are too far apart, and more sizes get one.
_MIN_SPAN_WITH_MINOR_TICKS = 1
# R² has no lower limit, and one wild value must not flatten all the others.
_LOWEST_PLOTTED_FIDELITY = -0.5
_ROOM_ABOVE_CURVES = 0.05


def method_styles(methods: Iterable[str]) -> Styles:
    """Give each method the colour and the marker that it has in all plots."""
    numbered = enumerate(zip(methods, cycle(_MARKERS)))
    return {
        method: {"color": f"C{number}", "marker": marker, "markeredgecolor": "white", "markersize": 7}
        for number, (method, marker) in numbered
    }


def picture_files(draw: Callable[[], Figure]) -> dict[str, bytes]:
    """Draw a figure in the common style, and return the contents of its ``svg`` and ``pdf`` files."""
    files = {}
    with mpl.rc_context(_STYLE):
        figure = draw()
        for file_format, date_key in _DATE_KEYS.items():
            buffer = io.BytesIO()
            figure.savefig(buffer, format=file_format, metadata={date_key: None})
            files[file_format] = buffer.getvalue()
    return files


def figure_with_legend(
    methods: Sequence[str], styles: Styles, axes_size: tuple[float, float], count: int = 1, columns: int = 1
) -> tuple[Figure, list[Axes]]:
    """Return a figure that lists these methods beside a grid of ``count`` axes, whose size is in inches."""
    rows = math.ceil(count / columns)
    axes_width, axes_height = axes_size
    grid_right = _LEFT_MARGIN + columns * (axes_width + _GAP_BETWEEN_AXES) - _GAP_BETWEEN_AXES
    grid_height = rows * (axes_height + _GAP_BETWEEN_AXES) - _GAP_BETWEEN_AXES
    width = grid_right + _LEGEND_CHARACTER_WIDTH * max(map(len, methods)) + _LEGEND_PADDING
    height = max(_TOP_MARGIN + grid_height + _BOTTOM_MARGIN, _LEGEND_ROW_HEIGHT * len(methods) + _LEGEND_PADDING)
    figure = Figure((width, height))
    # Matplotlib takes positions as shares of the figure, and gaps as shares of one axes.
    top = 1 - _TOP_MARGIN / height
    grid = figure.add_gridspec(
        rows,
        columns,
        left=_LEFT_MARGIN / width,
        right=grid_right / width,
        top=top,
        bottom=_BOTTOM_MARGIN / height,
        wspace=_GAP_BETWEEN_AXES / axes_width,
        hspace=_GAP_BETWEEN_AXES / axes_height,
    )
    handles = [Line2D([], [], **styles[method]) for method in methods]
    figure.legend(handles, methods, loc="upper left", bbox_to_anchor=(grid_right / width, top), frameon=False)
    return figure, [figure.add_subplot(grid[cell]) for cell in range(count)]


def set_size_axis(axes: Axes, low: float, high: float, ticks: Sequence[float] = ()) -> None:
    """Label a linear axis of logarithms, from ``low`` to ``high``, with plain numbers.

    Matplotlib's own logarithmic axis needs formulas. Without ``ticks``, round sizes get them.
    """
    if not ticks:
        powers = MaxNLocator(_MAX_SIZE_STEPS, integer=True).tick_values(np.floor(low), np.ceil(high))
        multiples: list[float] = [1, 2, 5] if high - low < _MAX_SPAN_WITH_MINOR_TICKS else [1]
        if high - low < _MIN_SPAN_WITH_MINOR_TICKS:
            multiples = [1, 1.5, 2, 3, 5, 7]
        round_sizes = np.outer(np.power(10.0, powers), multiples).ravel().tolist()
        # Matplotlib builds a tick even if it lies outside the axis, and that is slow.
        ticks = [size for size in round_sizes if low <= math.log10(size) <= high]
    axes.set_xticks(np.log10(ticks), [f"{tick:g}" for tick in ticks])
    axes.set_xlim(low, high)


def fidelity_label(fidelity: Measure) -> str:
    """Return the label of the fidelity axis."""
    return f"held-out fidelity ({fidelity.scale.unit})"


def limit_fidelity_axis(axes: Axes) -> None:
    """Let fidelities far below the trivial baseline leave the plot, unless all of them are there."""
    lowest, highest = axes.dataLim.intervaly
    if lowest < _LOWEST_PLOTTED_FIDELITY and highest > 0:
        axes.set_ylim(_LOWEST_PLOTTED_FIDELITY, highest + _ROOM_ABOVE_CURVES)
