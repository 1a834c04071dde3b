"""The history and importance plots of a study."""

import warnings
from pathlib import Path

import numpy as np
import optuna
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from optuna.trial import TrialState


def save_plots(study: optuna.Study, folder: Path) -> None:
    """Write ``history.png``, ``trials.csv`` and, if the trials' accuracies differ, ``importance.png``."""
    complete, pruned = (study.get_trials(False, [state]) for state in (TrialState.COMPLETE, TrialState.PRUNED))
    numbers, values = [trial.number for trial in complete], np.array([trial.value for trial in complete], float)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(title="Search history", xlabel="trial", ylabel="accuracy on the search's own folds")
    axes.scatter(numbers, values, label="complete")
    reached = np.array([trial.value for trial in pruned], float)
    axes.scatter([trial.number for trial in pruned], reached, marker="x", color="grey", label="pruned")
    axes.step(numbers, np.maximum.accumulate(values), where="post", color="C1", label="best so far")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(folder / "history.png", dpi=120)
    study.trials_dataframe(("number", "state", "value", "params")).to_csv(folder / "trials.csv", index=False)
    if np.ptp(values) == 0:
        return
    with warnings.catch_warnings(action="ignore"):  # Optuna warns of small studies.
        importances = optuna.importance.get_param_importances(study)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(title=f"Importance of each setting, from {len(values)} complete trials", xlabel="share")
    axes.bar_label(axes.barh(list(importances), list(importances.values())), fmt=" %.2f")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    figure.savefig(folder / "importance.png", dpi=120)
