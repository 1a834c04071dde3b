"""Compare `rulelens.select` with trying every candidate.

Each set's network (100-30) is trained on 80% of the rows, and all figures are test fidelities on the rest. The best
in hindsight is the candidate whose rules, fitted on all training rows, score highest on those very test rows.
"Every candidate" is the time to cross-validate each one and fit it on all training rows, as a sweep does.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import rulelens
from rulelens._core.splitting import stratified_parts
from rulelens.evaluation.metrics import evaluate_problem
from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.jobs.context import JobContext
from rulelens.method_selection.selector import candidates


def measure(bench: JobContext, split: int, max_rules: int, folds: int, seed: int) -> dict[str, Any]:
    """Return the test fidelity of each candidate and of the choice on one split, and the times."""
    fold, rows = bench.fold(split), bench.dataset.rows(bench.splits[split][0])
    train, test = fold.train, fold.validation
    assert test is not None
    parts = stratified_parts(train.labels, max(folds, 1), seed)
    found = {"rows": len(test), "once": 0.0, "every": 0.0}
    for name, extractor in candidates(None, max_rules=max_rules, seed=seed).items():
        with suppress(rulelens.NotApplicableError):
            clone(extractor).set_params(time_limit=0.5).fit_problem(train.take(np.arange(0, len(train), 20)))
            start = time.perf_counter()  # After that warm-up, so that no side pays for loading kernels.
            found[f"fidelity {name}"] = evaluate_problem(extractor.fit_problem(train).rules_, test).fidelity
            found["once"] += time.perf_counter() - start
            for part in range(folds):
                rules = extractor.fit_problem(train.take(np.flatnonzero(parts != part))).rules_
                evaluate_problem(rules, train.take(np.flatnonzero(parts == part)))
            found["every"] += time.perf_counter() - start
    start = time.perf_counter()
    chosen = rulelens.select(train.network, rows, max_rules=max_rules, seed=seed)
    found |= {"seconds": time.perf_counter() - start, "estimate": chosen.fidelity}
    return found | {"actual": evaluate_problem(chosen.rules, test).fidelity, "chosen": chosen.evidence.index[0]}


def summarise(splits: pd.DataFrame, validated: bool) -> str:
    """Return the cells of a set's row, as means over its splits."""
    mean = splits.mean(numeric_only=True)
    best = mean.filter(like="fidelity ").idxmax()
    every = f"{mean['every']:.1f} | {mean['seconds'] / mean['every']:.2f}" if validated else "- | -"
    return (
        f"{splits['rows'].sum():,} | {', '.join(splits['chosen'].unique())} | {mean['estimate']:.1%} "
        f"| {mean['actual']:.1%} | {best.split()[1]} {mean[best]:.1%} | {100 * (mean[best] - mean['actual']):.1f} "
        f"| {mean['seconds']:.1f} | {mean['once']:.1f} | {every}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of .csv.gz files with a `label` column")
    parser.add_argument("--sets", nargs="*", help="file names without the extension (default: all)")
    parser.add_argument("--max-rules", type=int, default=32)
    parser.add_argument("--folds", type=int, default=5, help="0 skips the slow cross-validation of every candidate")
    parser.add_argument("--splits", type=int, default=1, choices=range(1, 6), help="with 5, every row is tested once")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(
        "| Set | Test rows | Chosen | Its estimate | Its fidelity | Best in hindsight | Points behind (goal 1) "
        "| select (s) | One fit of each (s) | Every candidate (s) | Share (goal 0.33) |\n" + "|---" * 11 + "|"
    )
    with tempfile.TemporaryDirectory() as home:
        for path in sorted(args.data.resolve().glob("*.csv.gz")):
            if not args.sets or path.name.split(".")[0] in args.sets:
                options = {"dataset": {"path": str(path), "name": None, "target": "label"}, "tracking": {"home": home}}
                bench = JobContext(compose_job([f"seed={args.seed}"], options))
                splits = [measure(bench, n, args.max_rules, args.folds, args.seed) for n in range(args.splits)]
                print(f"| {bench.dataset.name} | {summarise(pd.DataFrame(splits), args.folds > 0)} |", flush=True)


if __name__ == "__main__":
    main()
