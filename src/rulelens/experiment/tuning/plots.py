"""The figures and the table of trials that are logged with a search."""

import warnings
from pathlib import Path

import numpy as np
import optuna
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from optuna.trial import FrozenTrial, TrialState

from rulelens._core.matrix import Array

_FIGURE_INCHES = (7, 4)
_DOTS_PER_INCH = 120


def save_plots(study: optuna.Study, folder: Path) -> None:
    """Write ``history.png``, ``trials.csv`` and, if the trials' accuracies differ, ``importance.png``."""
    complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    pruned = study.get_trials(deepcopy=False, states=[TrialState.PRUNED])
    _history_figure(complete, pruned).savefig(folder / "history.png", dpi=_DOTS_PER_INCH)

    table = study.trials_dataframe(attrs=("number", "state", "value", "params"))
    table.to_csv(folder / "trials.csv", index=False)

    if np.ptp(_accuracies(complete)) > 0:
        _importance_figure(study, len(complete)).savefig(folder / "importance.png", dpi=_DOTS_PER_INCH)


def _accuracies(trials: list[FrozenTrial]) -> Array:
    return np.array([trial.value for trial in trials], float)


def _history_figure(complete: list[FrozenTrial], pruned: list[FrozenTrial]) -> Figure:
    """Plot each trial's accuracy in the order of the trials."""
    complete_numbers = [trial.number for trial in complete]
    pruned_numbers = [trial.number for trial in pruned]
    accuracies = _accuracies(complete)
    best_so_far = np.maximum.accumulate(accuracies)

    figure = Figure(figsize=_FIGURE_INCHES, layout="constrained")
    axes = figure.add_subplot(title="Search history", xlabel="trial", ylabel="accuracy on the search's own folds")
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
