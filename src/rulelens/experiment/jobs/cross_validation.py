"""Extracting rules in one fold, and measuring them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from statistics import fmean

import numpy as np
import pandas as pd

from rulelens._core.gaps import r_squared
from rulelens.data.preparation.folds import majority_by_group
from rulelens.evaluation.agreement import Agreement
from rulelens.evaluation.metrics import NO_LABEL, Evaluation, evaluate_problem, true_indices
from rulelens.evaluation.overlap import overlap
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.jobs.context import Fold
from rulelens.experiment.tracking.fold_results import Folds
from rulelens.networks.problem import Problem
from rulelens.ruleset import RuleSet

# The attributes of ``rules.size`` that each fold records.
_SIZE_MEASURES = ("length", "rule_count", "index_count", "rule_len", "rule_index", "term_count")


@dataclass(frozen=True)
class FoldScore:
    """One fold's rules and how good they are.

    Attributes
    ----------
    rules : RuleSet
        The rules from the fold's training rows.
    measures : dict
        The measures that apply to this job, by name.
    details : dict
        The figures that the method reports about its own work.
    validation : Evaluation
        The evaluation on the validation rows.
    """

    rules: RuleSet
    measures: dict[str, float]
    details: dict[str, float]
    validation: Evaluation


def score(job: Job, fold: Fold) -> FoldScore:
    """Extract rules on a fold's training rows, and measure them on those and on its validation rows."""
    assert fold.validation is not None
    extractor = job.make_extractor()
    queries_per_fit = fold.train.queries_left / (1 + job.consistency_seeds)
    start = time.perf_counter()
    # Without a fit on all rows, a fold's rules are saved, and so must be complete.
    rules = extractor.fit_problem(fold.train.with_queries(queries_per_fit), is_trial=job.final_fit).rules_
    seconds = time.perf_counter() - start

    on_training = evaluate_problem(rules, fold.train, fold.train_y)
    on_validation = evaluate_problem(rules, fold.validation, fold.validation_y)
    measures = {
        **_held_out_measures(on_validation),
        **_group_accuracies(rules, fold),
        **_likeness_of_seeds(job, rules, fold.train, fold.validation, queries_per_fit),
        "fidelity": on_training.fidelity,
        "accuracy": on_training.accuracy,
        **{name: getattr(rules.size, name) for name in _SIZE_MEASURES},
        "terms_read": on_validation.terms_read,
        "extract_seconds": seconds,
        "train_rows": len(fold.train),
        "val_rows": len(fold.validation),
    }
    applicable = {name: value for name, value in measures.items() if value is not None}
    return FoldScore(rules, applicable, extractor.details_, on_validation)


def as_one_fold(evaluation: Evaluation) -> Folds:
    """Return an evaluation's measures and the rules' length, as a run with this one fold would hold them."""
    measures = _held_out_measures(evaluation) | {"length": evaluation.size.length}
    return {name: [value] for name, value in measures.items()}


def pooled_agreement(evaluations: Sequence[Evaluation]) -> Agreement | None:
    """Return the figures for each class on the rows of all evaluations together, or None if they are of a number."""
    if evaluations[0].gives_number:
        return None
    return Agreement.pooled(evaluation.confusion for evaluation in evaluations)


def _held_out_measures(evaluation: Evaluation) -> dict[str, float]:
    """Return the measures that apply to an evaluation, under their names in a run."""
    measures = {
        "val_fidelity": evaluation.fidelity,
        "val_accuracy": evaluation.accuracy,
        "network_val_accuracy": evaluation.network_accuracy,
    }
    if evaluation.gives_number:
        measures |= {
            "val_mean_gap": evaluation.mean_gap,
            "val_p95_gap": evaluation.p95_gap,
            "val_mean_error": evaluation.mean_error,
            "val_p95_error": evaluation.p95_error,
            "network_val_mean_error": evaluation.network_mean_error,
            "network_val_p95_error": evaluation.network_p95_error,
        }
    else:
        measures["baseline_fidelity"] = evaluation.baseline_fidelity
        measures["worst_class_fidelity"] = float(evaluation.per_class["fidelity"].min())
    return {name: value for name, value in measures.items() if value is not None}


def _likeness_of_seeds(
    job: Job, rules: RuleSet, train: Problem, validation: Problem, queries_per_fit: float
) -> dict[str, float]:
    """Extract rules with further seeds, and return how alike two of them are in their answers and in their tests."""
    if job.consistency_seeds == 0:
        return {}
    rule_sets = [rules]
    for offset in range(1, job.consistency_seeds + 1):
        extractor = job.make_extractor(job.seed + offset)
        rule_sets.append(extractor.fit_problem(train.with_queries(queries_per_fit), is_trial=True).rules_)
    answers = [rule_set.decisions(validation.rows) for rule_set in rule_sets]
    if rules.gives_number:  # R² is not symmetric, so each seed is compared with each other in both directions.
        closeness = [r_squared(one, other, validation.weights) for one, other in permutations(answers, 2)]
    else:
        closeness = [np.average(one == other, weights=validation.weights) for one, other in combinations(answers, 2)]
    return {
        "consistency": fmean(closeness),
        "overlap": fmean(overlap(one, other, train.rows) for one, other in combinations(rule_sets, 2)),
    }


def _group_accuracies(rules: RuleSet, fold: Fold) -> dict[str, float]:
    """Return the accuracies when each group gets the class that most of its rows get."""
    groups = fold.validation_groups
    validation = fold.validation
    if groups is None or validation is None or fold.validation_y is None or rules.gives_number:
        return {}
    row_truth = true_indices(rules.classes_, fold.validation_y, len(validation))
    # The vote needs indices from 0, but a class that the model lacks has a negative one.
    weights = validation.weights
    group_truth = majority_by_group(row_truth - NO_LABEL, groups, weights) + NO_LABEL
    rule_votes = majority_by_group(rules.decide(validation.rows), groups, weights)
    network_votes = majority_by_group(validation.labels, groups, weights)
    # A group counts as much as its average row, since without weights a large group counts no more than a small one.
    group_weights = None if weights is None else pd.Series(weights).groupby(groups).mean()
    return {
        "group_val_accuracy": float(np.average(rule_votes == group_truth, weights=group_weights)),
        "network_group_val_accuracy": float(np.average(network_votes == group_truth, weights=group_weights)),
    }
