"""The translation between architectures and the parameters of Optuna's trials."""

from dataclasses import replace
from typing import Any

import numpy as np
from optuna.trial import BaseTrial

from rulelens.experiment.config.job_settings import SearchSpace
from rulelens.networks.training.training_settings import Architecture


def suggest_architecture(trial: BaseTrial, space: SearchSpace) -> Architecture:
    """Ask a trial for an architecture within the search space."""
    depth = trial.suggest_int("depth", *space.depth)
    widths = [trial.suggest_int(_width_param(layer), *space.width, log=True) for layer in range(depth)]
    architecture = Architecture(
        hidden=widths,
        activation=str(trial.suggest_categorical("activation", space.activation)),
        dropout=trial.suggest_float("dropout", *space.dropout),
        learning_rate=trial.suggest_float("learning_rate", *space.learning_rate, log=True),
        weight_decay=trial.suggest_float("weight_decay", *space.weight_decay, log=True),
    )
    penalties: dict[str, Any] = {
        name: trial.suggest_float(name, low, high, log=True) for name, (low, high) in space.penalty_ranges.items()
    }
    return replace(architecture, **penalties)


def starting_params(space: SearchSpace) -> list[dict[str, Any]]:
    """Return the parameters of the trials to do first.

    There is one for each list of widths in ``space.start`` that the space allows. Its other settings are as near to
    the defaults as the space allows. The penalties rise from the first trial to the last, so that the search starts
    with the whole range in view.
    """
    architectures = [Architecture(widths) for widths in space.start]
    trials = [_nearest_params(architecture, space) for architecture in architectures if _fits(architecture, space)]
    for name, (low, high) in space.penalty_ranges.items():
        for params, strength in zip(trials, np.geomspace(low, high, len(trials)).tolist(), strict=True):
            params[name] = _clip(strength, low, high)
    return trials


def _fits(architecture: Architecture, space: SearchSpace) -> bool:
    """Return whether the space allows an architecture's depth and widths."""
    min_depth, max_depth = space.depth
    min_width, max_width = space.width
    if not min_depth <= len(architecture.hidden) <= max_depth:
        return False
    return all(min_width <= width <= max_width for width in architecture.hidden)


def _nearest_params(architecture: Architecture, space: SearchSpace) -> dict[str, Any]:
    params: dict[str, Any] = {"depth": len(architecture.hidden)}
    for layer, width in enumerate(architecture.hidden):
        params[_width_param(layer)] = width
    is_allowed = architecture.activation in space.activation
    params["activation"] = architecture.activation if is_allowed else space.activation[0]
    params["dropout"] = _clip(architecture.dropout, *space.dropout)
    params["learning_rate"] = _clip(architecture.learning_rate, *space.learning_rate)
    params["weight_decay"] = _clip(architecture.weight_decay, *space.weight_decay)
    return params


def _width_param(layer: int) -> str:
    return f"width_{layer + 1}"


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
