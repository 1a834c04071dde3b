"""The figures and the tables that are logged with a search."""

import warnings
from pathlib import Path

import numpy as np
import optuna
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from optuna.trial import FrozenTrial, TrialState

from rulelens._core.matrix import Array
from rulelens.experiment.tuning.front import Front, Point

_FIGURE_INCHES = (7, 4)
_TWO_PANEL_INCHES = (11, 4.8)
_DOTS_PER_INCH = 120
_LABEL_OFFSET_POINTS = (5, 4)


def save_plots(study: optuna.Study, accuracy_name: str, folder: Path) -> None:
    """Write ``history.png``, ``trials.csv`` and, if the trials' accuracies differ, ``importance.png``."""
    complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    pruned = study.get_trials(deepcopy=False, states=[TrialState.PRUNED])
    _history_figure(complete, pruned, accuracy_name).savefig(folder / "history.png", dpi=_DOTS_PER_INCH)
    _save_trials(study, folder)
    if np.ptp(_accuracies(complete)) > 0:
        _importance_figure(study, len(complete)).savefig(folder / "importance.png", dpi=_DOTS_PER_INCH)


def save_front_plots(study: optuna.Study, front: Front, folder: Path) -> None:
    """Write ``front.png``, ``front.csv`` and ``trials.csv``."""
    complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    _front_figure(front, complete).savefig(folder / "front.png", dpi=_DOTS_PER_INCH)
    front.table().to_csv(folder / "front.csv", index=False)
    _save_trials(study, folder)


def _save_trials(study: optuna.Study, folder: Path) -> None:
    table = study.trials_dataframe(attrs=("number", "state", "value", "params"))
    table = table.rename(columns={"values_0": "search_accuracy", "values_1": "search_fidelity"})
    table.to_csv(folder / "trials.csv", index=False)


def _accuracies(trials: list[FrozenTrial]) -> Array:
    return np.array([trial.value for trial in trials], float)


def _history_figure(complete: list[FrozenTrial], pruned: list[FrozenTrial], accuracy_name: str) -> Figure:
    """Plot each trial's accuracy in the order of the trials."""
    complete_numbers = [trial.number for trial in complete]
    pruned_numbers = [trial.number for trial in pruned]
    accuracies = _accuracies(complete)
    best_so_far = np.maximum.accumulate(accuracies)

    figure = Figure(figsize=_FIGURE_INCHES, layout="constrained")
    axes = figure.add_subplot(
        title="Search history", xlabel="trial", ylabel=f"{accuracy_name} on the search's own folds"
    )
    axes.scatter(complete_numbers, accuracies, label="complete")
    axes.scatter(pruned_numbers, _accuracies(pruned), marker="x", color="grey", label="pruned")
    axes.step(complete_numbers, best_so_far, where="post", color="C1", label="best so far")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _importance_figure(study: optuna.Study, complete_count: int) -> Figure:
    """Plot how much each setting matters to the accuracy."""
    with warnings.catch_warnings(action="ignore"):  # Optuna warns of small studies.
        importances = optuna.importance.get_param_importances(study)

    figure = Figure(figsize=_FIGURE_INCHES, layout="constrained")
    title = f"Importance of each setting, from {complete_count} complete trials"
    axes = figure.add_subplot(title=title, xlabel="share")
    bars = axes.barh(list(importances), list(importances.values()))
    axes.bar_label(bars, fmt=" %.2f")
    axes.invert_yaxis()
    axes.margins(x=0.1)  # Room for the label of the longest bar.
    return figure


def _front_figure(front: Front, complete: list[FrozenTrial]) -> Figure:
    """Plot fidelity against accuracy: all trials as the search saw them, and its front on the held-out rows."""
    figure = Figure(figsize=_TWO_PANEL_INCHES, layout="constrained")
    figure.suptitle(f"The Pareto front, for {front.method} at length {front.length}")
    labels = {"xlabel": f"the network's {front.yardstick.name}", "ylabel": "the rules' fidelity"}
    in_search = figure.add_subplot(1, 2, 1, title="On the search's own folds", **labels)
    held_out = figure.add_subplot(1, 2, 2, title=f"On {front.row_count:,} held-out rows, with 95% intervals", **labels)

    in_search.scatter(*np.transpose([trial.values for trial in complete]), color="0.7", label="other trials")
    trials = [point.trial for point in front.points if point.trial is not None]
    in_search.plot(*np.transpose([trial.values for trial in trials]), "o-", label="the front, with trial numbers")
    for trial in trials:
        _label(in_search, str(trial.number), *trial.values)

    in_search.margins(0.08)  # Room for the labels.

    for point in front.points:
        _plot_held_out(held_out, point, "o", "C0")
    _plot_held_out(held_out, front.default, "s", "C1", legend=f"the default {front.default.option}")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _plot_held_out(axes: Axes, point: Point, marker: str, colour: str, legend: str | None = None) -> None:
    if point.rules is None:
        return
    accuracy = point.network.accuracy
    fidelity = point.rules.fidelity
    axes.hlines(fidelity, *point.network.interval, color=colour, alpha=0.25)
    axes.vlines(accuracy, *point.rules.interval, color=colour, alpha=0.25)
    axes.plot(accuracy, fidelity, marker, color=colour, label=legend)
    if point.trial is not None:
        _label(axes, str(point.trial.number), accuracy, fidelity)


def _label(axes: Axes, text: str, accuracy: float, fidelity: float) -> None:
    axes.annotate(text, (accuracy, fidelity), _LABEL_OFFSET_POINTS, textcoords="offset points", fontsize="small")
