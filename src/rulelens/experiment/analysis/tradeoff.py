"""The plot of the methods' fidelity against their size."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rulelens.experiment.analysis.measures import Measure
from rulelens.experiment.analysis.plotting import Styles, fidelity_label, figure_with_legend, set_size_axis
from rulelens.experiment.analysis.studies import Study

_AXES_SIZE = (4.8, 2.9)  # In inches.
_SIZE_MARGIN = 0.15  # The room beside the outermost methods, in powers of ten.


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


def tradeoff_figure(points: pd.DataFrame, fidelity: Measure, size: Measure, styles: Styles) -> Figure:
    """Draw the result of `tradeoff`."""
    figure, (axes,) = figure_with_legend(list(points.index), styles, _AXES_SIZE)
    log_sizes = np.log10(points["size"])
    heights = fidelity.scale.factor * points["fidelity"]
    front = log_sizes[points["unbeaten"]].sort_values().index
    axes.step(log_sizes[front], heights[front], where="post", color="0.7", linewidth=1)
    for method in points.index:
        axes.plot(log_sizes[method], heights[method], **styles[method])
    set_size_axis(axes, log_sizes.min() - _SIZE_MARGIN, log_sizes.max() + _SIZE_MARGIN)
    axes.set_xlabel(f"{size.name} (logarithmic scale)")
    axes.set_ylabel(fidelity_label(fidelity))
    return figure


def _is_dominated(point: pd.Series, points: pd.DataFrame) -> bool:
    """Say whether another method is better on fidelity or size, and no worse on the other."""
    is_no_worse = (points["fidelity"] >= point["fidelity"]) & (points["size"] <= point["size"])
    is_better = (points["fidelity"] > point["fidelity"]) | (points["size"] < point["size"])
    return bool((is_no_worse & is_better).any())
