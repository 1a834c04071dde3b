"""Compare `rulelens.select` with trying every candidate.

Each set's network (100-30) is trained on 80% of the rows, and all figures are test fidelities on the rest. The best
in hindsight is the candidate whose rules, fitted on all training rows, score highest on those very test rows.
"Every candidate" is the time to cross-validate each one and fit it on all training rows, as a sweep does.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import data_file, data_parser, job_options, print_header, print_row, set_names, timed
from sklearn.base import clone

import rulelens
from rulelens._core.splitting import stratified_parts
from rulelens.evaluation.metrics import evaluate_problem
from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.jobs.context import Fold, JobContext
from rulelens.extractors.base import Extractor
from rulelens.method_selection.candidates import candidates
from rulelens.networks.problem import Problem

# A short fit on every twentieth row comes first, so that no side pays for loading kernels.
WARM_UP_STRIDE = 20
WARM_UP_SECONDS = 0.5


def cross_validate(extractor: Extractor, problem: Problem, fold_count: int, seed: int) -> None:
    """Do the work of a cross-validation. Only its time is of interest."""
    if fold_count == 0:
        return
    fold_of_row = stratified_parts(problem.labels, fold_count, seed)
    for fold in range(fold_count):
        train = problem.take(np.flatnonzero(fold_of_row != fold))
        validation = problem.take(np.flatnonzero(fold_of_row == fold))
        evaluate_problem(extractor.fit_problem(train).rules_, validation)


def try_every_candidate(split: Fold, max_rules: int, fold_count: int, seed: int) -> list[dict[str, Any]]:
    """Return the test fidelity and the seconds of each candidate that applies."""
    warm_up_rows = split.train.take(np.arange(0, len(split.train), WARM_UP_STRIDE))
    records = []
    for name, extractor in candidates(None, len(split.train.classes), max_rules=max_rules, seed=seed).items():
        try:
            clone(extractor).set_params(time_limit=WARM_UP_SECONDS).fit_problem(warm_up_rows)
            fit = timed(extractor.fit_problem, split.train)
            fidelity = evaluate_problem(extractor.rules_, split.validation).fidelity
            validation = timed(cross_validate, extractor, split.train, fold_count, seed)
        except rulelens.NotApplicableError:
            continue
        all_seconds = fit.seconds + validation.seconds
        records.append({"name": name, "fidelity": fidelity, "fit_seconds": fit.seconds, "all_seconds": all_seconds})
    return records


def run_select(context: JobContext, index: int, max_rules: int, seed: int) -> dict[str, Any]:
    """Return what `select` chooses on one split, how well it does, and its seconds."""
    split = context.fold(index)
    train_rows, test_rows = context.splits[index]
    X = context.dataset.rows(train_rows)
    selection, seconds, _ = timed(rulelens.select, split.train.network, X, max_rules=max_rules, seed=seed)
    return {
        "test_rows": len(test_rows),
        "chosen": selection.evidence.index[0],
        "estimate": selection.fidelity,
        "fidelity": evaluate_problem(selection.rules, split.validation).fidelity,
        "seconds": seconds,
    }


def print_set(context: JobContext, split_count: int, max_rules: int, fold_count: int, seed: int) -> None:
    """Print a set's row, whose figures are means over its splits."""
    trial_records = []
    choice_records = []
    for index in range(split_count):
        trial_records += try_every_candidate(context.fold(index), max_rules, fold_count, seed)
        choice_records.append(run_select(context, index, max_rules, seed))
    trials = pd.DataFrame(trial_records).groupby("name", sort=False).mean()
    choices = pd.DataFrame(choice_records)
    choice = choices.mean(numeric_only=True)

    best_fidelity = trials["fidelity"].max()
    every_candidate = ["-", "-"]
    if fold_count > 0:
        all_seconds = trials["all_seconds"].sum()
        every_candidate = [f"{all_seconds:.1f}", f"{choice['seconds'] / all_seconds:.2f}"]
    print_row(
        context.dataset.name,
        f"{choices['test_rows'].sum():,}",
        ", ".join(choices["chosen"].unique()),
        f"{choice['estimate']:.1%}",
        f"{choice['fidelity']:.1%}",
        f"{trials['fidelity'].idxmax()} {best_fidelity:.1%}",
        f"{100 * (best_fidelity - choice['fidelity']):.1f}",
        f"{choice['seconds']:.1f}",
        f"{trials['fit_seconds'].sum():.1f}",
        *every_candidate,
    )


def main() -> None:
    """Print the table."""
    parser = data_parser(__doc__, sets=())
    parser.add_argument("--max-rules", type=int, default=32)
    parser.add_argument("--folds", type=int, default=5, help="0 skips the slow cross-validation of every candidate")
    parser.add_argument("--splits", type=int, default=1, choices=range(1, 6), help="with 5, every row is tested once")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print_header(
        *("Set", "Test rows", "Chosen", "Its estimate", "Its fidelity", "Best in hindsight", "Points behind"),
        *("select (s)", "One fit of each (s)", "Every candidate (s)", "Share"),
    )
    with tempfile.TemporaryDirectory() as home:
        for name in args.sets or set_names(args.data):
            job = compose_job([f"seed={args.seed}"], job_options(data_file(args.data, name), Path(home)))
            print_set(JobContext(job), args.splits, args.max_rules, args.folds, args.seed)


if __name__ == "__main__":
    main()
