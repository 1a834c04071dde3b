"""What a search measures of a network: its accuracy and, if asked, how closely rules of one length follow it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulelens._core.gaps import r_squared
from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array
from rulelens._core.weights import effective_count
from rulelens.data.dataset import Dataset
from rulelens.evaluation.closeness import r_squared_interval
from rulelens.evaluation.metrics import evaluate_problem
from rulelens.exports.wording import percent, r_squared_text
from rulelens.extractors.base import Extractor
from rulelens.networks.problem import Problem


class Yardstick(NamedTuple):
    """How a network's answers are held against the target.

    Attributes
    ----------
    name : str
        What the figure is called.
    figure, interval : callable
        From the answers, the true ones and the rows' weights to the figure, and to its 95% interval.
    text : callable
        Writes a figure.
    """

    name: str
    figure: Callable[[Array, Array, Array | None], float]
    interval: Callable[[Array, Array, Array | None], tuple[float, float]]
    text: Callable[[float], str]


class NetworkFigures(NamedTuple):
    """A network's accuracy, or its R², on rows that it did not learn from, with a 95% interval."""

    accuracy: float
    interval: tuple[float, float]


class RuleFigures(NamedTuple):
    """How a network's rules do on rows that neither learnt from: their fidelity with a 95% interval, and accuracy."""

    fidelity: float
    interval: tuple[float, float]
    accuracy: float
    length: int


def yardstick_for(dataset: Dataset) -> Yardstick:
    """Return the measure of a data set's task."""
    if dataset.gives_number:
        return Yardstick("R²", r_squared, r_squared_interval, r_squared_text)
    return Yardstick("accuracy", _share_right, _share_right_interval, percent)


def measure_network(validation: Problem, dataset: Dataset, rows: Array) -> NetworkFigures:
    """Measure a network on its validation rows, which have the positions ``rows`` in the data set."""
    yardstick = yardstick_for(dataset)
    compared = (validation.decisions, dataset.y[rows], validation.weights)
    return NetworkFigures(yardstick.figure(*compared), yardstick.interval(*compared))


def measure_rules(extractor: Extractor, train: Problem, validation: Problem, labels: Array) -> RuleFigures:
    """Extract rules on a network's training rows, and measure them on its validation rows and their true labels."""
    rules = extractor.fit_problem(train, is_trial=True).rules_
    evaluation = evaluate_problem(rules, validation, labels)
    assert evaluation.accuracy is not None
    return RuleFigures(evaluation.fidelity, evaluation.fidelity_interval, evaluation.accuracy, rules.size.length)


def _share_right(answers: Array, expected: Array, weights: Array | None) -> float:
    return float(np.average(answers == expected, weights=weights))


def _share_right_interval(answers: Array, expected: Array, weights: Array | None) -> tuple[float, float]:
    sample_size = len(answers) if weights is None else effective_count(weights)
    return wilson_interval(_share_right(answers, expected, weights) * sample_size, sample_size)
