"""The time and size of the HTML report for 64 rules, and the time to explain a million rows.

Each report is made in a fresh process from a saved rules file, so its time includes loading the template. It shows
what the network relies on, which is measured beforehand and timed apart.
"""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from harness import data_file, data_parser, job_options, print_header, print_row, timed

import rulelens
from rulelens.evaluation.reliance import Reliance, reliance

SETS = ("adult", "letter", "20newsgroups")
RULE_COUNT = 64
PROBED_ROWS = 4000
EXPLAINED_ROWS = 1_000_000
# A million rows of a wider table would take too much memory.
MAX_EXPLAINED_FEATURES = 20


def report_cost(path: Path, found: Reliance) -> tuple[float, int]:
    """Return the seconds and the bytes of this process's first report."""
    page, seconds, _ = timed(rulelens.load(path).to_html, reliance=found)
    return seconds, len(page.encode())


def measure(path: Path, methods: list[str], time_limit: float, home: Path) -> None:
    """Print a set's rows of the table."""
    # Imported here, so that the fresh process, which imports this file, starts without them.
    from rulelens.experiment.config.composition import compose_job
    from rulelens.experiment.jobs.context import JobContext
    from rulelens.extractors import make_extractor

    context = JobContext(compose_job([], job_options(path, home)))
    dataset = context.dataset
    for method in methods:
        extractor = make_extractor(method, max_rules=RULE_COUNT, time_limit=time_limit)
        problem = context.fold(0).train
        rules = extractor.fit_problem(problem).rules_
        probed_rows = dataset.rows(np.arange(min(len(dataset), PROBED_ROWS)))
        found, reliance_seconds, _ = timed(reliance, rules, problem.network, probed_rows)
        rules.save(home / "rules.json")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            report_seconds, report_bytes = fresh_process.submit(report_cost, home / "rules.json", found).result()

        explaining = "-"
        if len(rules.schema) <= MAX_EXPLAINED_FEATURES:
            rows = dataset.rows(np.arange(EXPLAINED_ROWS) % len(dataset))
            explaining = f"{timed(rules.explain, rows).seconds:.2f}"
        print_row(
            dataset.name,
            method,
            rules.size.rule_count,
            f"{rules.size.term_count:,}",
            f"{reliance_seconds:.2f}",
            f"{report_seconds:.2f}",
            f"{report_bytes / 1000:,.0f}",
            explaining,
        )


def main() -> None:
    """Print the table."""
    parser = data_parser(__doc__, SETS)
    parser.add_argument("--methods", nargs="+", default=["distill", "cart", "hypinv"])
    parser.add_argument("--time-limit", type=float, default=10, help="seconds for each extraction")
    args = parser.parse_args()
    print_header(
        "Data set", "Method", "Rules", "Terms", "Reliance, s", "Report, s", "Report, kB", "Explaining 1M rows, s"
    )
    with tempfile.TemporaryDirectory() as home:
        for name in args.sets:
            measure(data_file(args.data, name), args.methods, args.time_limit, Path(home))


if __name__ == "__main__":
    main()
