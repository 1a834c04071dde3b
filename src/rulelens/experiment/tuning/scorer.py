"""Training an architecture's networks and measuring them: on a search's own folds, and on the rows that it held out."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np
import optuna

from rulelens._core.matrix import Array, Matrix
from rulelens.data.dataset import Dataset, at_rows
from rulelens.experiment.config.job_settings import TuningJob
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.tuning.measures import NetworkFigures, RuleFigures, measure_network, measure_rules
from rulelens.experiment.tuning.rows import TuningSplit
from rulelens.networks.problem import Problem
from rulelens.networks.training.trainer import train
from rulelens.networks.training.training_settings import Architecture
from rulelens.schema import Schema

# A network with a lower R² hardly beats giving the mean.
_LEAST_USEFUL_R_SQUARED = 0.01


class _EncodedFold(NamedTuple):
    """One fold of the search: the positions of its rows, and the rows encoded by features of its training rows."""

    schema: Schema
    train: Array
    train_rows: Matrix
    validation: Array
    validation_rows: Matrix


@dataclass(frozen=True)
class Scorer:
    """Measures architectures for one search. With ``tuning.length`` it measures each network's rules too.

    Attributes
    ----------
    job : TuningJob
        The settings. Its extractor keeps to the length.
    dataset : Dataset
        The data that ``job`` names.
    split : TuningSplit
        The search's folds, and the rows that it holds out.
    """

    job: TuningJob
    dataset: Dataset
    split: TuningSplit

    def on_folds(self, architecture: Architecture, trial: optuna.Trial) -> dict[str, list[float]]:
        """Return a trial's ``accuracy`` and perhaps its ``fidelity`` in each fold, as far as it gets unpruned."""
        if self.job.tuning.length is None:
            return self._accuracies(architecture, trial)
        return self._accuracies_and_fidelities(architecture)

    def on_held_out_rows(self, architecture: Architecture) -> tuple[NetworkFigures, RuleFigures | None]:
        """Train on all searched rows, and return the figures on the held-out rows."""
        # As in the trials, the network gives its most probable class.
        job = replace(self.job, architecture=architecture, threshold=None)
        fold = JobContext(job, self.dataset).on_rows(self.split.searched, self.split.held_out)
        assert fold.validation is not None
        return self._measure(fold.train, fold.validation, self.split.held_out)

    def _accuracies(self, architecture: Architecture, trial: optuna.Trial) -> dict[str, list[float]]:
        """Stop after any fold at which the trial is behind the median one."""
        accuracies: list[float] = []
        for fold in self._folds:
            if accuracies and trial.should_prune():
                break
            network, _ = self._on_fold(architecture, fold)
            accuracies.append(network.accuracy)
            trial.report(fmean(accuracies), step=len(accuracies))
        return {"accuracy": accuracies}

    def _accuracies_and_fidelities(self, architecture: Architecture) -> dict[str, list[float]]:
        """Stop only at a network that has learnt nothing, since a trial that is behind in one may lead in the other."""
        accuracies = []
        fidelities = []
        for fold in self._folds:
            network, rules = self._on_fold(architecture, fold)
            accuracies.append(network.accuracy)
            if rules is None:
                break
            fidelities.append(rules.fidelity)
        return {"accuracy": accuracies, "fidelity": fidelities}

    @cached_property
    def _folds(self) -> list[_EncodedFold]:
        context = JobContext(self.job, self.dataset)
        folds = []
        for training, validation in self.split.folds:
            schema, train_rows = context.features(training)
            folds.append(_EncodedFold(schema, training, train_rows, validation, context.encode(schema, validation)))
        return folds

    def _on_fold(self, architecture: Architecture, fold: _EncodedFold) -> tuple[NetworkFigures, RuleFigures | None]:
        dataset = self.dataset
        weights = at_rows(dataset.weights, fold.train)
        network = train(
            fold.schema,
            fold.train_rows,
            dataset.y[fold.train],
            dataset.classes,
            architecture,
            self.job.training,
            self.job.seed,
            weights,
            dataset.gives_number,
        )
        training = Problem(network, fold.train_rows, weights=weights)
        validation = Problem(network, fold.validation_rows, weights=at_rows(dataset.weights, fold.validation))
        return self._measure(training, validation, fold.validation)

    def _measure(
        self, training: Problem, validation: Problem, validation_rows: Array
    ) -> tuple[NetworkFigures, RuleFigures | None]:
        network = measure_network(validation, self.dataset, validation_rows)
        if self.job.tuning.length is None or _has_learnt_nothing(training, network):
            return network, None
        labels = self.dataset.require_labels()[validation_rows]
        return network, measure_rules(self.job.make_extractor(), training, validation, labels)


def _has_learnt_nothing(training: Problem, figures: NetworkFigures) -> bool:
    """Return whether a network has in effect one answer, as after a strong penalty. Any rules could follow that."""
    is_constant = bool(np.ptp(training.decisions) == 0)
    return is_constant or (training.gives_number and figures.accuracy < _LEAST_USEFUL_R_SQUARED)
