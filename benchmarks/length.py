"""Test fidelity against length, for distill beside CART, a greedy points score, FIGS and RIPPER.

Each table in the folder is tried at four lengths, up to a screen. The networks and the peers' results, with their
times, are cached, so a second run repeats only distill.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import pandas as pd
from harness import (
    Task,
    cache,
    data_file,
    data_parser,
    error_ratio,
    load_task,
    print_header,
    print_row,
    set_names,
    timed,
)
from plots import save_panels
from short_peers import PEERS, ShortOutcome

from rulelens.rules.budgets import screen_length

OURS = {"distill": {}, "distill, max_terms=1": {"max_terms": 1}}
# The lengths that are tried are a screen divided by each of these.
SCREEN_DIVISORS = (8, 4, 2, 1)
# A set with fewer training rows has few test rows, so its figures are means over several splits.
SMALL_SET_ROWS = 2000
SMALL_SET_SPLITS = 3
# Without --all-rows, the slow peers learn from at most this many rows.
ROW_LIMITS = {"points score": 8000, "FIGS": 5000, "RIPPER": 3000}
BEST_PEER = "the best peer"
DEFAULT_PLOT = Path(__file__).parents[1] / "docs" / "images" / "length.png"


def table_names(folder: Path) -> list[str]:
    """Return the folder's data sets, without those of text."""
    return [name for name in set_names(folder) if "text" not in pd.read_csv(data_file(folder, name), nrows=0)]


def run_ours(task: Task, method: str, max_length: int, seed: int) -> tuple[ShortOutcome, float]:
    """Return the outcome of one of `OURS`, and its seconds."""
    run = timed(task.extract, "distill", max_length=max_length, seed=seed, **OURS[method])
    rules = run.result
    return ShortOutcome(task.fidelity_of(rules), rules.size.length), run.seconds


@cache.cache
def run_peer(
    folder: Path, name: str, split: int, peer: str, max_length: int, row_limit: int | None
) -> tuple[ShortOutcome | None, float]:
    """Return a peer's outcome, or None if it does not apply, and its seconds."""
    task = load_task(folder, name, split)
    # The training rows are shuffled already, so the first ones are a fair sample.
    sample = task._replace(train=task.train.iloc[:row_limit])
    run = timed(PEERS[peer], sample, max_length)
    return run.result, run.seconds


def measure(
    folder: Path, name: str, split: int, max_length: int, seed: int, row_limits: dict[str, int]
) -> Iterator[dict[str, Any]]:
    """Yield a record for each method that applies, on one split and at one length."""
    task = load_task(folder, name, split)
    for method in [*OURS, *PEERS]:
        if method in OURS:
            outcome, seconds = run_ours(task, method, max_length, seed)
        else:
            outcome, seconds = run_peer(folder, name, split, method, max_length, row_limits.get(method))
        if outcome is None:
            continue
        if outcome.length > max_length:
            raise SystemExit(f"{method} has the length {outcome.length} on {name}, but may have only {max_length}")
        yield {"method": method, "fidelity": outcome.fidelity, "seconds": seconds, "test_rows": len(task.test)}


def measure_set(folder: Path, name: str, seed: int, row_limits: dict[str, int]) -> Iterator[pd.DataFrame]:
    """Print a row for each length, and yield its figures: for each method, the means over the splits."""
    task = load_task(folder, name)
    split_count = SMALL_SET_SPLITS if len(task.train) < SMALL_SET_ROWS else 1
    for divisor in SCREEN_DIVISORS:
        max_length = screen_length(task.class_count) // divisor
        records = []
        for split in range(split_count):
            records += measure(folder, name, split, max_length, seed, row_limits)
        by_method = pd.DataFrame(records).groupby("method", sort=False)
        figures = by_method.agg({"fidelity": "mean", "seconds": "mean", "test_rows": "sum"})
        print_row(name, max_length, *(_cell(figures, method) for method in [*OURS, *PEERS]))
        yield figures.reset_index().assign(set=name, length=max_length)


def _cell(figures: pd.DataFrame, method: str) -> str:
    if method not in figures.index:
        return "-"
    return f"{100 * figures.loc[method, 'fidelity']:.1f}"


def print_ratios(results: pd.DataFrame) -> None:
    """Print for each peer the geometric mean of its errors divided by ours, over the sets and lengths that it has."""
    fidelities = results.pivot(index=["set", "length"], columns="method", values="fidelity")
    test_rows = results.groupby(["set", "length"])["test_rows"].first()
    peers = [peer for peer in PEERS if peer in fidelities]
    fidelities[BEST_PEER] = fidelities[peers].max(axis=1)

    print_header("Error ratio against", *OURS)
    for peer in [*peers, BEST_PEER]:
        cases = fidelities[peer].dropna().index
        cells = []
        for method in OURS:
            ratios = [error_ratio(fidelities[peer][case], fidelities[method][case], test_rows[case]) for case in cases]
            loss_count = sum(ratio < 1 for ratio in ratios)
            cells.append(f"{geometric_mean(ratios):.2f}x, behind in {loss_count} of {len(ratios)}")
        print_row(peer, *cells)


def print_times(results: pd.DataFrame, row_limits: dict[str, int]) -> None:
    """Print each method's seconds for one fit."""
    print_header("Method", "Most rows", "Seconds, geometric mean", "Seconds, longest")
    for method, seconds in results.groupby("method", sort=False)["seconds"]:
        row_limit = f"{row_limits[method]:,}" if method in row_limits else "all"
        print_row(method, row_limit, f"{geometric_mean(seconds):.2f}", f"{seconds.max():.1f}")


def main() -> None:
    """Print the tables and save the plot."""
    parser = data_parser(__doc__, sets=())
    parser.add_argument("--seed", type=int, default=0, help="distill's seed; the splits and networks stay the same")
    parser.add_argument("--plot", type=Path, default=DEFAULT_PLOT)
    parser.add_argument("--all-rows", action="store_true", help="give the slow peers all training rows too")
    args = parser.parse_args()
    row_limits = {} if args.all_rows else ROW_LIMITS
    names = args.sets or table_names(args.data)
    if not names:
        parser.error(f"{args.data} holds no table")

    # Loads distill's kernels, so that no time includes that.
    for method in OURS:
        run_ours(load_task(args.data, "digits"), method, max_length=20, seed=args.seed)

    print_header("Test fidelity, %", "Length", *OURS, *PEERS)
    parts = []
    for name in names:
        parts += measure_set(args.data, name, args.seed, row_limits)
    results = pd.concat(parts, ignore_index=True)
    print_ratios(results)
    print_times(results, row_limits)
    save_panels(results, "length", list(OURS), list(PEERS), args.plot)


if __name__ == "__main__":
    main()
