"""The files of a run."""

import shutil
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from mlflow.exceptions import MlflowException

from rulelens._core.safe_csv import csv_text
from rulelens.errors import InputError
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.summary import report
from rulelens.experiment.serving import save_model
from rulelens.experiment.tracking.records import Folds
from rulelens.experiment.tracking.store import Store, failure_cause
from rulelens.ruleset import RuleSet, load

_NOTE_LENGTH = 4500
_ESTIMATES = {"val_fidelity": "Fidelity", "val_accuracy": "Accuracy", "network_val_accuracy": "Network accuracy"}


def log_files(
    store: Store,
    run_id: str,
    bench: JobContext,
    rules: RuleSet,
    folds: Folds,
    classes: pd.DataFrame,
    network: Path | None,
) -> None:
    """Log the rules, the reports, the config and a model to serve, and show the report on the run's page."""
    job, text = bench.job, report(bench, rules, folds)
    texts = {
        "report.txt": text,
        "rules.json": rules.to_json(),
        "rules.txt": rules.to_text(),
        "config.yaml": job.to_yaml(),
        "folds.csv": pd.DataFrame(folds).rename_axis("fold").to_csv(),
        "classes.csv": csv_text(classes, index=True),
    }
    with TemporaryDirectory() as folder:
        for name, content in texts.items():
            Path(folder, name).write_text(content, encoding="utf-8")
        if job.final_fit:
            estimates = {label: folds[name] for name, label in _ESTIMATES.items() if name in folds}
            Path(folder, "rules.html").write_text(rules.to_html(title=job.title, estimates=estimates), encoding="utf-8")
            save_model(rules, Path(folder, "model"))
        if network:
            shutil.copy(network, Path(folder, "network.safetensors"))
        store.client.log_artifacts(run_id, folder)
    # Indented, Markdown shows the user's names as they are; unwrapped, a long rule would widen the whole page.
    wrapper = textwrap.TextWrapper(100, initial_indent=" " * 4, subsequent_indent=" " * 10, break_on_hyphens=False)
    note = "\n".join(map(wrapper.fill, text.splitlines()))
    if len(note) > _NOTE_LENGTH:
        note = note[: note.rfind("\n", 0, _NOTE_LENGTH) + 1] + "    ... continued in the artifact report.txt"
    store.client.set_tag(run_id, "mlflow.note.content", note)


def fetch(store: Store, run_id: str, folder: Path, name: str = "") -> Path:
    """Copy one of a run's files, or all of them, into a folder. Nothing there is replaced until all have arrived."""
    folder.mkdir(parents=True, exist_ok=True)
    if not store.has_file(run_id, name):
        raise InputError(f"the files of run {run_id} are gone; give --force to do it again")
    try:
        with TemporaryDirectory(prefix=".draft-", dir=folder) as drafts:
            store.client.download_artifacts(run_id, name, drafts)
            for draft in Path(drafts).iterdir():
                target = folder / draft.name
                if draft.is_dir() and target.is_dir():
                    shutil.rmtree(target)
                draft.replace(target)
    except (MlflowException, OSError) as error:
        raise InputError(
            f"cannot copy the files of run {run_id} to {folder}: {failure_cause(error)}. The run is intact in the "
            "store, and the same command copies them once that is mended"
        ) from None
    return folder / name


def fetch_report(store: Store, run_id: str) -> str:
    """Return what a run printed."""
    with TemporaryDirectory() as folder:
        return fetch(store, run_id, Path(folder), "report.txt").read_text(encoding="utf-8")


def fetch_rules(store: Store, run_id: str) -> RuleSet:
    """Return a run's rules."""
    with TemporaryDirectory() as folder:
        return load(fetch(store, run_id, Path(folder), "rules.json"))
