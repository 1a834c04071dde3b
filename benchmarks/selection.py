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

import numpy as np
from sklearn.base import clone

import rulelens
from rulelens.evaluation.metrics import evaluate_problem
from rulelens.evaluation.race import deal
from rulelens.evaluation.selection import candidates
from rulelens.experiment.bench import Bench
from rulelens.experiment.composition import compose_job


def measure(path: Path, home: str, max_rules: int, folds: int, seed: int) -> str:
    """Return a set's row of the table."""
    options = {"dataset": {"path": str(path), "name": None, "target": "label"}, "tracking": {"home": home}}
    bench = Bench(compose_job([f"seed={seed}"], options))
    fold, rows = bench.fold(0), bench.dataset.rows(bench.splits[0][0])
    train, test = fold.train, fold.validation
    assert test is not None
    parts = deal(train.labels, max(folds, 1), seed)
    fidelities, once, validating = {}, 0.0, 0.0
    for name, extractor in candidates(None, max_rules=max_rules, seed=seed).items():
        with suppress(rulelens.NotApplicableError):
            clone(extractor).set_params(time_limit=0.5).fit_problem(train.take(np.flatnonzero(parts == 0)[:50]))
            start = time.perf_counter()  # After that warm-up, so that no side pays for loading kernels.
            fidelities[name] = evaluate_problem(extractor.fit_problem(train).rules_, test).fidelity
            once += (middle := time.perf_counter()) - start
            for part in range(folds):
                rules = extractor.fit_problem(train.take(np.flatnonzero(parts != part))).rules_
                evaluate_problem(rules, train.take(np.flatnonzero(parts == part)))
            validating += time.perf_counter() - middle
    start = time.perf_counter()
    chosen = rulelens.select(train.network, rows, max_rules=max_rules, seed=seed)
    seconds = time.perf_counter() - start
    fidelity, best = evaluate_problem(chosen.rules, test).fidelity, max(fidelities, key=fidelities.__getitem__)
    every = f"{once + validating:.1f} | {seconds / (once + validating):.2f}" if folds else "- | -"
    return (
        f"| {bench.dataset.name} | {len(test):,} | {chosen.evidence.index[0]} | {chosen.fidelity:.1%} | {fidelity:.1%} "
        f"| {best} {fidelities[best]:.1%} | {100 * (fidelities[best] - fidelity):.1f} | {seconds:.1f} | {once:.1f} "
        f"| {every} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of .csv.gz files with a `label` column")
    parser.add_argument("--sets", nargs="*", help="file names without the extension (default: all)")
    parser.add_argument("--max-rules", type=int, default=32)
    parser.add_argument("--folds", type=int, default=5, help="0 skips the slow cross-validation of every candidate")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(
        "| Set | Test rows | Chosen | Its estimate | Its fidelity | Best in hindsight | Points behind (goal 1) "
        "| select (s) | One fit of each (s) | Every candidate (s) | Share (goal 0.33) |\n" + "|---" * 11 + "|"
    )
    with tempfile.TemporaryDirectory() as home:
        for path in sorted(args.data.resolve().glob("*.csv.gz")):
            if not args.sets or path.name.split(".")[0] in args.sets:
                print(measure(path, home, args.max_rules, args.folds, args.seed), flush=True)


if __name__ == "__main__":
    main()
