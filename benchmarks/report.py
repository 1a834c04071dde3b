"""Measure the time and size of the HTML report for 64 rules, and the time to explain a million rows.

Each report is made in a fresh process from a saved rules file, so its time includes loading the template.
"""

import argparse
import multiprocessing
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import rulelens


def report_cost(path: Path) -> tuple[float, int]:
    """Return the seconds and bytes of a first report."""
    rules = rulelens.load(path)
    start = time.perf_counter()
    page = rules.to_html()
    return time.perf_counter() - start, len(page.encode())


def measure(path: Path, methods: list[str], time_limit: float, home: Path) -> None:
    """Print a set's rows of the table."""
    from rulelens.experiment.config.composition import compose_job
    from rulelens.experiment.jobs.context import JobContext
    from rulelens.extractors import make_extractor

    options = {"dataset": {"path": str(path), "name": None, "target": "label"}, "tracking": {"home": str(home)}}
    bench = JobContext(compose_job([], options))
    for method in methods:
        rules = make_extractor(method, max_rules=64, time_limit=time_limit).fit_problem(bench.fold(0).train).rules_
        rules.save(home / "rules.json")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, size = pool.submit(report_cost, home / "rules.json").result()
        explaining = "-"
        if len(rules.schema) <= 20:
            rows = bench.dataset.rows(np.arange(1_000_000) % len(bench.dataset))
            start = time.perf_counter()
            rules.explain(rows)
            explaining = f"{time.perf_counter() - start:.2f}"
        print(
            f"| {bench.dataset.name} | {method} | {rules.size.rule_count} | {rules.size.term_count:,} "
            f"| {seconds:.2f} | {size / 1000:,.0f} | {explaining} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of .csv.gz files with a `label` column")
    parser.add_argument("--sets", nargs="+", default=["adult", "letter", "20newsgroups"])
    parser.add_argument("--methods", nargs="+", default=["distill", "cart", "hypinv"])
    parser.add_argument("--time-limit", type=float, default=10, help="seconds for each extraction")
    args = parser.parse_args()
    warnings.simplefilter("ignore", rulelens.RulesWarning)
    print("| Data set | Method | Rules | Terms | Report, s | Report, kB | Explaining 1M rows, s |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as home:
        for name in args.sets:
            measure(args.data.resolve() / f"{name}.csv.gz", args.methods, args.time_limit, Path(home))


if __name__ == "__main__":
    main()
