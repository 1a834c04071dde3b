"""The plots of the methods' curves: their mean over the data sets, and a small one for each data set."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rulelens.experiment.analysis.plotting import (
    Styles,
    fidelity_label,
    figure_with_legend,
    limit_fidelity_axis,
    set_size_axis,
)
from rulelens.experiment.analysis.studies import EqualLength

# In inches.
_AXES_SIZE = (5.6, 3.2)
_PANEL_SIZE = (2.1, 1.6)
_PANEL_COLUMNS = 3
_PANEL_TITLE_CHARACTERS = 36
# The room beside the range of the area, as a share of it.
_LENGTH_MARGIN = 0.03
# More lengths than this would crowd a panel's axis.
_MAX_LENGTH_TICKS = 6
_LENGTH_LABEL = "length (logarithmic scale)"


def mean_figure(equal_length: EqualLength, styles: Styles) -> Figure:
    """Draw each method's curve as its mean over the data sets."""
    curves = equal_length.curves
    by_task = list(curves.mean_curves.values())
    lengths = np.unique(np.concatenate([steps.index for steps in by_task]))
    mean = sum(steps.reindex(lengths, method="ffill") for steps in by_task) / len(by_task)

    figure, (axes,) = figure_with_legend(equal_length.finding.comparison.methods, styles, _AXES_SIZE)
    _draw(axes, mean, curves.baselines.mean(), equal_length, styles)
    axes.set_xlabel(_LENGTH_LABEL)
    axes.set_ylabel(fidelity_label(equal_length.finding.measure))
    return figure


def panel_figure(equal_length: EqualLength, styles: Styles) -> Figure:
    """Draw the methods' curves on each data set."""
    by_task = equal_length.curves.mean_curves
    baselines = equal_length.curves.baselines
    columns = min(len(by_task), _PANEL_COLUMNS)
    methods = equal_length.finding.comparison.methods
    figure, panels = figure_with_legend(methods, styles, _PANEL_SIZE, len(by_task), columns)
    for axes, (task, steps) in zip(panels, by_task.items(), strict=True):
        _draw(axes, steps, baselines[task], equal_length, styles)
        # A file's name may hold control characters, which SVG forbids.
        title = "".join(character if character.isprintable() else " " for character in task)
        # A fixed position spares Matplotlib a slow search for one.
        axes.set_title(textwrap.fill(title, _PANEL_TITLE_CHARACTERS), fontsize="medium", y=1, pad=3)
    for axes in panels[::columns]:
        axes.set_ylabel(fidelity_label(equal_length.finding.measure))
    for axes in panels[-columns:]:
        axes.set_xlabel(_LENGTH_LABEL)
    for axes in panels:
        _pin_empty_labels(axes)
    return figure


def _draw(axes: Axes, steps: pd.DataFrame, baseline: float, equal_length: EqualLength, styles: Styles) -> None:
    """Draw step functions over the range of the area, with markers at the lengths that the table shows."""
    curves = equal_length.curves
    factor = equal_length.finding.measure.scale.factor
    # At a single length there is no range, so the steps that lead up to it are shown.
    shortest = curves.shortest if curves.shortest < curves.longest else 1
    longest = max(curves.longest, shortest + 1)
    inner_lengths = steps.index[(shortest < steps.index) & (steps.index < longest)]
    lengths = inner_lengths.union([shortest, *curves.lengths, longest])
    heights = factor * steps.reindex(lengths, method="ffill")
    is_marked = lengths.isin(curves.lengths)

    # The best method is drawn last, so that it lies on top.
    for method in reversed(equal_length.finding.comparison.methods):
        axes.step(np.log10(lengths), heights[method], where="post", markevery=is_marked, **styles[method])
    lowest = heights.min(axis=None)
    if lowest < factor * baseline or np.isclose(lowest, factor * baseline):
        axes.axhline(factor * baseline, color="0.4", linestyle=":", linewidth=1, zorder=3)
    limit_fidelity_axis(axes)

    low, high = np.log10([shortest, longest])
    margin = _LENGTH_MARGIN * (high - low)
    ticks = sorted({shortest, *curves.lengths, longest})
    has_own_ticks = len(curves.lengths) > 1 and len(ticks) <= _MAX_LENGTH_TICKS
    set_size_axis(axes, low - margin, high + margin, ticks if has_own_ticks else ())


def _pin_empty_labels(axes: Axes) -> None:
    """Spare Matplotlib laying out the ticks a second time, only to place a label that has no text."""
    for axis in (axes.xaxis, axes.yaxis):
        if not axis.get_label_text():
            axis.set_label_coords(0, 0)
