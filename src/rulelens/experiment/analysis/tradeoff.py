"""The plot of fidelity against size."""

import io
from itertools import cycle

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rulelens.experiment.analysis.studies import Study

_STYLE = {"text.parse_math": False, "svg.hashsalt": "rulelens", "svg.fonttype": "none", "font.size": 9}


def tradeoff(study: Study) -> pd.DataFrame:
    """Return each method's mean fidelity and typical term count, and whether no other is better on both."""
    means = {finding.measure.name: finding.means for finding in study.findings}
    if not {"val_fidelity", "term_count"} <= means.keys():
        return pd.DataFrame()
    fidelity, terms = means["val_fidelity"].align(means["term_count"], join="inner")
    # The geometric mean, since sizes differ between data sets by orders of magnitude.
    points = pd.DataFrame({"fidelity": fidelity.mean(), "terms": np.exp(np.log(terms.clip(lower=1)).mean())}).dropna()
    gains = points.to_numpy() * [1, -1]
    points["unbeaten"] = [not ((gains >= gain).all(axis=1) & (gains > gain).any(axis=1)).any() for gain in gains]
    return points.sort_values("fidelity", ascending=False, kind="stable")


def plot(points: pd.DataFrame) -> dict[str, bytes]:
    """Draw the result of `tradeoff`, and return the picture as ``svg`` and ``pdf``."""
    with mpl.rc_context(_STYLE):
        legend = 0.075 * max(map(len, points.index)) + 0.7
        width, height = 5.6 + legend, max(3.6, 0.2 * len(points) + 0.7)
        figure = Figure((width, height))
        axes = figure.add_axes((0.7 / width, 0.5 / height, 4.8 / width, 1 - 0.65 / height))
        x, y = np.log10(points["terms"]), 100 * points["fidelity"]
        front = x[points["unbeaten"]].sort_values().index
        axes.step(x[front], y[front], where="post", color="0.7", linewidth=1)
        marks = [
            axes.plot(x[method], y[method], marker, color=f"C{index}", markersize=7, markeredgecolor="white")[0]
            for index, (method, marker) in enumerate(zip(points.index, cycle("osD^vP<X>"), strict=False))
        ]
        low, high = x.min() - 0.15, x.max() + 0.15
        powers = MaxNLocator(6, integer=True).tick_values(np.floor(low), np.ceil(high))
        ticks = np.outer(np.power(10.0, powers), [1, 2, 5] if high - low < 3 else [1]).ravel()
        axes.set_xticks(np.log10(ticks), [f"{tick:g}" for tick in ticks])
        axes.set(xlim=(low, high), xlabel="terms (logarithmic scale)", ylabel="validation fidelity (%)")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
        figure.legend(marks, points.index, loc="upper left", bbox_to_anchor=(5.55 / width, 0.98), frameon=False)
        pictures = {}
        for kind, stamp in (("svg", "Date"), ("pdf", "CreationDate")):
            figure.savefig(buffer := io.BytesIO(), format=kind, metadata={stamp: None})
            pictures[kind] = buffer.getvalue()
    return pictures
