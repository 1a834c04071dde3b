"""The plot of test fidelity against size, with a panel for each data set."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_OUR_COLOURS = ("#003f88", "#0a84d6")
# Each peer also has a marker of its own, so that the plot can be read without telling colours apart.
_PEER_COLOURS = ("#222222", "#e69f00", "#009e73", "#d55e00", "#999999", "#cc79a7")
_PEER_MARKERS = "s^Dvx+"
_MAX_PANELS_IN_A_ROW = 3
_PANEL_WIDTH = 3.6  # In inches, as are the next two.
_PANEL_HEIGHT = 2.6
_LEGEND_HEIGHT = 0.6


def save_panels(
    results: pd.DataFrame, size: str, ours: Sequence[str], peers: Sequence[str], path: Path, ticks: Sequence[int] = ()
) -> None:
    """Draw a line for each method in each set's panel, and save the picture.

    Parameters
    ----------
    results : DataFrame
        A row for each point, with the columns ``set``, ``method`` and ``fidelity``.
    size : str
        The column for the horizontal axis.
    ours, peers : sequence of str
        The methods. Ours get the thicker lines.
    path : Path
        The picture's file.
    ticks : sequence of int, optional
        The sizes to mark on the axis. The default is those that occur in the panel.
    """
    styles = _line_styles(ours, peers)
    set_count = results["set"].nunique()
    column_count = min(set_count, _MAX_PANELS_IN_A_ROW)
    row_count = math.ceil(set_count / column_count)
    figure = Figure(
        figsize=(_PANEL_WIDTH * _MAX_PANELS_IN_A_ROW, _PANEL_HEIGHT * row_count + _LEGEND_HEIGHT), layout="constrained"
    )
    for position, (name, points) in enumerate(results.groupby("set", sort=False)):
        panel = figure.add_subplot(row_count, column_count, position + 1, title=name, xscale="log")
        for method, style in styles.items():
            line = points[points["method"] == method].sort_values(size)
            panel.plot(line[size], 100 * line["fidelity"], label=method, **style)
        _tidy(panel, ticks or sorted(points[size].unique()))
        if position % column_count == 0:
            panel.set_ylabel("test fidelity, %")
        if position >= set_count - column_count:
            panel.set_xlabel(size)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(styles), frameon=False)
    figure.savefig(path, dpi=100)


def _line_styles(ours: Sequence[str], peers: Sequence[str]) -> dict[str, dict[str, object]]:
    styles: dict[str, dict[str, object]] = {}
    for index, method in enumerate(ours):
        # Our lines often coincide, and then the first stays on top.
        layer = 10 - index
        styles[method] = {"color": _OUR_COLOURS[index], "marker": "o", "linewidth": 2.4, "zorder": layer}
    for index, method in enumerate(peers):
        styles[method] = {"color": _PEER_COLOURS[index], "marker": _PEER_MARKERS[index], "linewidth": 1.1, "ms": 3.5}
    return styles


def _tidy(panel: Axes, ticks: Sequence[int]) -> None:
    panel.set_xticks(ticks, labels=ticks)
    panel.minorticks_off()
    panel.grid(alpha=0.25)
    panel.spines[["top", "right"]].set_visible(False)
