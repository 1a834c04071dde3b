"""Cross-validating an extractor."""

import time
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np
import pandas as pd

from rulelens.data.preparation.folds import majority
from rulelens.evaluation.metrics import NO_LABEL, Evaluation, evaluate_problem, true_indices
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.jobs.context import Fold
from rulelens.ruleset import RuleSet

SIZES = ("rule_count", "index_count", "rule_len", "rule_index", "term_count")


@dataclass(frozen=True)
class Score:
    """One fold's rules, their measures, the method's own figures, and the evaluation on the validation rows."""

    rules: RuleSet
    measures: dict[str, float]
    details: dict[str, float]
    validation: Evaluation


def score(job: Job, fold: Fold) -> Score:
    """Extract rules on a fold's training rows, and measure them on both of its parts."""
    assert fold.validation is not None
    extractor, start = job.make_extractor(), time.perf_counter()
    rules = extractor.fit_problem(fold.train).rules_
    seconds = time.perf_counter() - start
    fitted = evaluate_problem(rules, fold.train, fold.train_y)
    held = evaluate_problem(rules, fold.validation, fold.validation_y)
    measures = {
        "val_fidelity": held.fidelity,
        "val_accuracy": held.accuracy,
        "network_val_accuracy": held.network_accuracy,
        **_votes(rules, fold),
        "worst_class_fidelity": float(held.per_class["fidelity"].min()),
        "consistency": _consistency(job, fold, rules),
        "fidelity": fitted.fidelity,
        "accuracy": fitted.accuracy,
        **{name: getattr(rules.size, name) for name in SIZES},
        "terms_read": held.terms_read,
        "extract_seconds": seconds,
        "train_rows": len(fold.train),
        "val_rows": len(fold.validation),
    }
    return Score(rules, {k: v for k, v in measures.items() if v is not None}, extractor.details_, held)


def _consistency(job: Job, fold: Fold, rules: RuleSet) -> float | None:
    """Return the mean agreement on the validation rows between rules from different seeds."""
    assert fold.validation is not None
    seeds = range(job.seed + 1, job.seed + 1 + job.consistency_seeds)
    others = [job.make_extractor(seed).fit_problem(fold.train).rules_ for seed in seeds]
    answers = [each.decide(fold.validation.rows) for each in (rules, *others)]
    return fmean(np.mean(one == other) for one, other in combinations(answers, 2)) if others else None


def _votes(rules: RuleSet, fold: Fold) -> dict[str, float]:
    """Return the accuracies when each group gets the class that most of its rows get."""
    groups, rows = fold.validation_groups, fold.validation
    if groups is None or rows is None or fold.validation_y is None:
        return {}
    # Shifted, since a class that the model lacks has a negative index.
    truth = majority(true_indices(rules.classes_, fold.validation_y, len(rows)) - NO_LABEL, groups) + NO_LABEL
    answers = {"group_val_accuracy": rules.decide(rows.rows), "network_group_val_accuracy": rows.labels}
    return {name: float(np.mean(majority(answer, groups) == truth)) for name, answer in answers.items()}


def by_class(scores: list[Score]) -> pd.DataFrame:
    """Return, for each class, the validation rows that the networks give it and the rules' fidelity on them."""
    confusion = pd.concat([each.validation.confusion for each in scores]).groupby(level=0, sort=False).sum()
    rows = confusion.sum(axis=1)
    hits = [confusion.loc[label, label] for label in confusion.index]
    return pd.DataFrame({"val_rows": rows, "val_fidelity": hits / rows}).rename_axis("label")
