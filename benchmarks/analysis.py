"""Time `rulelens analyse` on a store of 10,000 runs.

One real job is the template, so every run has a real run's parameters, metrics and tags. Its copies get made-up
results, and fill a grid of 10 data sets, 5 seeds, 10 methods and as many architectures as it takes. They are written
straight into MLflow's tables, because its client would take far longer than the analysis.
"""

import itertools
import sqlite3
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pandas as pd
from harness import RULELENS_COMMAND, new_parser, print_header, print_row, timed

from rulelens.experiment.tracking import artifact_names

DATA_SET_COUNT = 10
SEED_COUNT = 5
METHOD_COUNT = 10
# The tables of MLflow that a search for runs reads.
RUN_TABLES = ("runs", "params", "tags", "latest_metrics")


class GridPoint(NamedTuple):
    """What one made-up run stands for."""

    architecture: int
    data_set: int
    seed: int
    method: int

    def params_and_tags(self, run_id: str) -> dict[str, Any]:
        """Return the values in which the run differs from the template."""
        problem = f"{self.data_set}-{self.architecture}"
        return {
            "dataset": f"set{self.data_set}",
            "architecture": f"{10 * (self.architecture + 1)}-30",
            "extractor": f"method{self.method}",
            "seed": self.seed,
            "rulelens.job": run_id,
            "rulelens.data": self.data_set,
            "rulelens.problem": problem,
            "rulelens.block": f"{problem}-{self.seed}",
            "rulelens.method": self.method,
        }


def endless_grid() -> Iterator[GridPoint]:
    """Yield every combination, for one architecture after another."""
    for architecture in itertools.count():
        for data_set, seed, method in itertools.product(range(DATA_SET_COUNT), range(SEED_COUNT), range(METHOD_COUNT)):
            yield GridPoint(architecture, data_set, seed, method)


def run_command(folder: Path, *arguments: str) -> str:
    """Run a rulelens command on the folder's own store, and return what it prints."""
    command = [*RULELENS_COMMAND, *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def folds_file(artifact_uri: str) -> Path:
    """Return the file that holds a run's results in each fold."""
    return Path(url2pathname(urlparse(artifact_uri).path), artifact_names.FOLDS)


def insert_copy(connection: sqlite3.Connection, template: dict[str, list[dict]], point: GridPoint) -> str:
    """Copy the template's rows in each table for a new run, and return that run's artifact URI."""
    run_id = uuid.uuid4().hex
    template_run = template["runs"][0]
    artifact_uri = template_run["artifact_uri"].replace(template_run["run_uuid"], run_id)
    changed = point.params_and_tags(run_id)
    for table, rows in template.items():
        copies = []
        for row in rows:
            # The insert names only the table's own columns, so the other tables ignore the URI.
            copy = row | {"run_uuid": run_id, "artifact_uri": artifact_uri}
            if row.get("key") in changed:
                copy["value"] = changed[row["key"]]
            copies.append(copy)
        placeholders = ", ".join(f":{column}" for column in rows[0])
        connection.executemany(f"INSERT INTO {table} VALUES ({placeholders})", copies)
    return artifact_uri


def fill_store(database: Path, run_count: int) -> None:
    """Replace the store's only run by this many copies."""
    rng = np.random.default_rng(0)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.row_factory = sqlite3.Row
        template = {table: list(map(dict, connection.execute(f"SELECT * FROM {table}"))) for table in RUN_TABLES}
        real_results = pd.read_csv(folds_file(template["runs"][0]["artifact_uri"]), index_col="fold")
        connection.execute("UPDATE runs SET lifecycle_stage = 'deleted'")
        for point in itertools.islice(endless_grid(), run_count):
            path = folds_file(insert_copy(connection, template, point))
            path.parent.mkdir(parents=True)
            # Each method scores a point below the one before it, so that the tests have differences to find.
            factors = rng.normal(0.9 - point.method / 100, 0.02, real_results.shape)
            (real_results * factors).to_csv(path)


def main() -> None:
    """Print the table."""
    parser = new_parser(__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--keep", metavar="FOLDER", help="build the store in this empty folder, and leave it there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(args.keep or scratch)
        if (folder / "mlruns").exists():
            parser.error(f"{folder} holds a store already")
        run_command(folder, "run", "dataset=wine", "extractor=cart")
        fill_store(folder / "mlruns" / "mlflow.db", args.runs)
        analysis = timed(run_command, folder, "analyse", "--out", "report")
        pictures = list((folder / "report" / "figures").glob("*.svg"))
    title = analysis.result.splitlines()[0]
    print_header("Work", "Pictures", "Seconds")
    print_row(title, len(pictures), f"{analysis.seconds:.1f}")


if __name__ == "__main__":
    main()
