"""The cost of tracking on magic, and the gain from a second worker on letter. Each starts from an empty store."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import data_file, data_parser, job_options, print_header, print_row, run_command, timed

from rulelens.data.load import load
from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.cross_validation import score
from rulelens.experiment.jobs.extraction import run_job

FOLDS = 5
REPEATS = 5


def overhead_per_fold(path: Path) -> float:
    """Return the seconds that a job's config, hashes, cache, tracking and artifacts add to each of its folds."""
    overrides = ["extractor=cart", f"folds={FOLDS}"]
    with TemporaryDirectory() as home:
        options = job_options(path, Path(home))
        # A first job with another budget trains and caches the networks.
        first_job = compose_job([*overrides, "extractor.max_rules=8"], options)
        dataset = load(first_job.dataset)
        run_job(first_job, dataset)
        tracked = timed(lambda: run_job(compose_job(overrides, options), dataset))

        job = compose_job(overrides, options)
        context = JobContext(job, dataset)
        folds = [context.fold(index) for index in range(FOLDS)]
        all_rows = context.fold(None)

        def extract_untracked() -> None:
            for fold in folds:
                score(job, fold)
            job.make_extractor().fit_problem(all_rows.train)

        untracked = timed(extract_untracked)
    return (tracked.seconds - untracked.seconds) / FOLDS


def sweep_seconds(path: Path, seed_count: int, worker_count: int, **variables: str) -> float:
    """Time a sweep of three methods for each seed, with these further environment variables."""
    options = ["-m", "--data", str(path), "--target", "label", "-j", str(worker_count)]
    overrides = ["consistency_seeds=0", f"seed=range({seed_count})", "extractor=hypinv,trepan,ann_dt"]
    with TemporaryDirectory() as folder:
        return run_command(folder, ["run", *options, *overrides], **variables).seconds


@contextmanager
def busy_process() -> Iterator[None]:
    """Keep one more process at work while the block runs."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def _speed_up(two_workers: float, one_worker: float) -> str:
    return f"{one_worker / two_workers:.2f}x ({two_workers:.0f} s and {one_worker:.0f} s)"


def main() -> None:
    """Print the table."""
    parser = data_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=4, help="the sweep has three jobs for each seed")
    args = parser.parse_args()
    print_header("Figure", "Measured")

    magic = data_file(args.data, "magic")
    overhead = median(overhead_per_fold(magic) for _ in range(REPEATS))
    print_row("Tracking and orchestration, a fold", f"{overhead:.3f} s")

    letter = data_file(args.data, "letter")
    two_workers = sweep_seconds(letter, args.seeds, worker_count=2)
    one_core = sweep_seconds(letter, args.seeds, worker_count=1, OMP_NUM_THREADS="1")
    print_row("Two workers against one worker on one core", _speed_up(two_workers, one_core))
    all_cores = sweep_seconds(letter, args.seeds, worker_count=1)
    print_row("Two workers against one worker that may use all cores", _speed_up(two_workers, all_cores))
    with busy_process():
        beside_busy = sweep_seconds(letter, args.seeds, worker_count=2)
    print_row("Two workers alone against two beside a busy process", _speed_up(two_workers, beside_busy))


if __name__ == "__main__":
    main()
