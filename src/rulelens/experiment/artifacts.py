"""The files of a run."""

import shutil
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from mlflow.exceptions import MlflowException

from rulelens.errors import InputError
from rulelens.experiment.bench import Bench
from rulelens.experiment.records import Folds
from rulelens.experiment.report import report
from rulelens.experiment.store import Store
from rulelens.rules.exports.spreadsheet import csv_text
from rulelens.rules.ruleset import RuleSet, load

_NOTE_LENGTH = 4500


def log_files(
    store: Store, run_id: str, bench: Bench, rules: RuleSet, folds: Folds, classes: pd.DataFrame, network: Path | None
) -> None:
    """Log the rules, the reports and the config, and show the report on the run's page."""
    text = report(bench, rules, folds)
    texts = {
        "report.txt": text,
        "rules.json": rules.to_json(),
        "rules.txt": rules.to_text(),
        "config.yaml": bench.job.to_yaml(),
        "folds.csv": pd.DataFrame(folds).rename_axis("fold").to_csv(),
        "classes.csv": csv_text(classes, index=True),
    }
    with TemporaryDirectory() as folder:
        for name, content in texts.items():
            Path(folder, name).write_text(content, encoding="utf-8")
        if network:
            shutil.copy(network, Path(folder, "network.safetensors"))
        store.client.log_artifacts(run_id, folder)
    # Indented, Markdown shows the user's names as they are.
    note = textwrap.indent(text, "    ")
    if len(note) > _NOTE_LENGTH:
        note = note[: note.rfind("\n", 0, _NOTE_LENGTH) + 1] + "    ... continued in the artifact report.txt"
    store.client.set_tag(run_id, "mlflow.note.content", note)


def fetch(store: Store, run_id: str, folder: Path, name: str = "") -> Path:
    """Copy one of a run's files, or all of them, into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return Path(store.client.download_artifacts(run_id, name, str(folder)))
    except MlflowException:
        raise InputError(f"the files of run {run_id} are gone; delete it in 'rulelens ui' to do it again") from None


def fetch_report(store: Store, run_id: str) -> str:
    """Return what a run printed."""
    with TemporaryDirectory() as folder:
        return fetch(store, run_id, Path(folder), "report.txt").read_text(encoding="utf-8")


def fetch_rules(store: Store, run_id: str) -> RuleSet:
    """Return a run's rules."""
    with TemporaryDirectory() as folder:
        return load(fetch(store, run_id, Path(folder), "rules.json"))
