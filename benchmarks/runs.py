"""The cost of tracking, and the gain from a second worker. Each starts from an empty store."""

import argparse
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from rulelens.data.load import load
from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.cross_validation import score
from rulelens.experiment.jobs.extraction import run_job

FOLDS = 5


def command_seconds(*arguments: str, threads: str | None = None) -> float:
    """Time ``rulelens run`` in a fresh folder."""
    limit = ["env", f"OMP_NUM_THREADS={threads}"] if threads else []
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [*limit, sys.executable, "-m", "rulelens", "run", *arguments]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def overhead_per_fold(path: Path) -> float:
    """Return what a job's config, hashes, cache, tracking and artifacts add to its bare extractions."""
    options = {"dataset": {"path": str(path), "name": None, "target": "label"}}
    settings = ["extractor=cart", f"folds={FOLDS}"]
    with TemporaryDirectory() as folder, chdir(folder):
        warm = compose_job([*settings, "extractor.max_rules=8"], options)
        run_job(warm, dataset := load(warm.dataset))
        start = time.perf_counter()
        run_job(job := compose_job(settings, options), dataset)
        tracked, bench = time.perf_counter() - start, JobContext(job, dataset)
        prepared = [bench.fold(index) for index in (*range(FOLDS), None)]
        start = time.perf_counter()
        for fold in prepared[:-1]:
            score(job, fold)
        job.make_extractor().fit_problem(prepared[-1].train)
        return (tracked - (time.perf_counter() - start)) / FOLDS


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="holds magic.csv.gz and letter.csv.gz")
    parser.add_argument("--seeds", type=int, default=4, help="the sweep has three jobs for each seed")
    args = parser.parse_args()
    data = args.data.resolve()
    print("| Figure | Measured | Goal |\n|---|---|---|")
    overhead = median(overhead_per_fold(data / "magic.csv.gz") for _ in range(5))
    print(f"| Tracking and orchestration | {overhead:.3f} s a fold | 0.3 s |", flush=True)
    sweep = ["-m", "--data", str(data / "letter.csv.gz"), "--target", "label", "consistency_seeds=0"]
    sweep += [f"seed=range({args.seeds})", "extractor=hypinv,trepan,ann_dt"]
    two = command_seconds(*sweep, "-j", "2")
    for label, threads in (("one worker on one core", "1"), ("one worker that may use all cores", None)):
        one = command_seconds(*sweep, "-j", "1", threads=threads)
        print(f"| Two workers against {label} | {one / two:.2f}x ({two:.0f} s and {one:.0f} s) | 1.7x |", flush=True)


if __name__ == "__main__":
    main()
