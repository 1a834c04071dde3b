"""Time `rulelens analyse` on a store of 10,000 runs.

One real job gives the template, so every run has a real run's parameters, metrics and tags. It is copied in SQL,
with made-up results, into a grid of 10 data sets, 10 methods, 5 seeds and as many architectures as it takes.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from itertools import count, islice
from pathlib import Path

import numpy as np


def rulelens(folder: str, *arguments: str) -> str:
    """Run a command on the folder's own store, and return what it prints."""
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    command = [sys.executable, "-m", "rulelens", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def multiply(database: Path, runs: int) -> None:
    """Replace the only run by that many."""
    rng = np.random.default_rng(0)
    grid = ((a, d, s, m) for a in count() for d in range(10) for s in range(5) for m in range(10))
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.row_factory = sqlite3.Row
        tables = ("runs", "params", "tags", "latest_metrics")
        template = {table: [dict(row) for row in connection.execute(f"SELECT * FROM {table}")] for table in tables}
        folds = json.loads(next(tag["value"] for tag in template["tags"] if tag["key"] == "rulelens.folds.0"))
        connection.execute("UPDATE runs SET lifecycle_stage = 'deleted'")
        for architecture, data, seed, method in islice(grid, runs):
            run_id, problem = uuid.uuid4().hex, f"{data}-{architecture}"
            results = {name: (v * rng.normal(0.9 - method / 100, 0.02, len(v))).tolist() for name, v in folds.items()}
            changed = {
                "dataset": f"set{data}",
                "architecture": f"{architecture + 1}0-30",
                "extractor": f"method{method}",
                "seed": seed,
                "rulelens.job": run_id,
                "rulelens.data": data,
                "rulelens.problem": problem,
                "rulelens.block": f"{problem}-{seed}",
                "rulelens.method": method,
                "rulelens.folds.0": json.dumps(results),
            }
            for table, rows in template.items():
                copies = [row | {"run_uuid": run_id} for row in rows]
                copies = [row | {"value": changed[row["key"]]} if row.get("key") in changed else row for row in copies]
                names = ", ".join(f":{name}" for name in rows[0])
                connection.executemany(f"INSERT INTO {table} VALUES ({names})", copies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="unused: the runs are made up")
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--keep", help="build the store in this folder, and leave it there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or scratch
        rulelens(folder, "run", "dataset=wine", "extractor=cart")
        multiply(Path(folder, "mlruns", "mlflow.db"), args.runs)
        start = time.perf_counter()
        scope = rulelens(folder, "analyse", "--out", "report").splitlines()[0]
        seconds = time.perf_counter() - start
        diagrams = len(list(Path(folder, "report", "figures").glob("*.svg")))
    print("| Work | Pictures | Seconds | Goal |\n|---|---|---|---|")
    print(f"| {scope} | {diagrams} | {seconds:.1f} | under 30 |")


if __name__ == "__main__":
    main()
