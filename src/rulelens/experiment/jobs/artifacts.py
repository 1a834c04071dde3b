"""Copying a run's files out of the store."""

import csv
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.exceptions import MlflowException

from rulelens.errors import InputError
from rulelens.experiment.tracking import artifact_names
from rulelens.experiment.tracking.store import Store, failure_cause
from rulelens.ruleset import RuleSet, load

# The file of an analysis's figure or table. It starts with the number of its comparison where there are several, and
# a table may end with the length at which it compares.
_FIGURE_FILE = re.compile(r"(\d+-)?(?P<figure>.+?)(-at-\d+)?\.(svg|pdf|tex)")


def fetch(store: Store, run_id: str, folder: Path, name: str = "") -> Path:
    """Copy one of a run's files, or all of them, into a folder.

    Nothing there is replaced until all files have arrived. Files are then replaced one by one, so that whatever else
    the folder and its subfolders hold stays.

    Parameters
    ----------
    store : Store
        The store that holds the run.
    run_id : str
        The run.
    folder : Path
        Where the copies go. It is created if need be.
    name : str
        The artifact to copy. By default, all.

    Returns
    -------
    Path
        The copy of ``name``, or else the folder.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if not store.has_file(run_id, name):
        raise InputError(f"the files of run {run_id} are gone; give --force to do it again")
    try:
        with TemporaryDirectory(prefix=".draft-", dir=folder) as drafts:
            store.client.download_artifacts(run_id, name, drafts)
            if Path(drafts, artifact_names.FIGURES).is_dir():
                _remove_earlier_figures(folder)
            _move_files(Path(drafts), folder)
    except (MlflowException, OSError) as error:
        raise InputError(
            f"cannot copy the files of run {run_id} to {folder}: {failure_cause(error)}. The run is intact in the "
            "store; fix the cause and repeat the command"
        ) from None
    return folder / name


def fetch_text(store: Store, run_id: str, name: str) -> str:
    """Return the contents of one of a run's files."""
    with TemporaryDirectory() as folder:
        return fetch(store, run_id, Path(folder), name).read_text(encoding="utf-8")


def fetch_rules(store: Store, run_id: str) -> RuleSet:
    """Return a run's rules."""
    with TemporaryDirectory() as folder:
        return load(fetch(store, run_id, Path(folder), artifact_names.RULES))


def _move_files(source: Path, target: Path) -> None:
    """Move the files of a folder and its subfolders to the same places in another."""
    target.mkdir(exist_ok=True)
    for path in list(source.iterdir()):
        if path.is_dir():
            _move_files(path, target / path.name)
        else:
            path.replace(target / path.name)


def _remove_earlier_figures(folder: Path) -> None:
    """Remove an earlier analysis's figures and tables, since the next may not have the same measures."""
    tests_file = folder / artifact_names.TESTS
    if not tests_file.is_file():
        return
    with tests_file.open(encoding="utf-8", errors="replace", newline="") as file:
        drawn = {row.get("measure") for row in csv.DictReader(file)}
    drawn |= {artifact_names.TRADEOFF_FIGURE, artifact_names.CURVES_FIGURE, artifact_names.PANELS_FIGURE}
    for path in [*(folder / artifact_names.FIGURES).glob("*"), *(folder / artifact_names.TABLES).glob("*")]:
        match = _FIGURE_FILE.fullmatch(path.name)
        if match and match["figure"] in drawn:
            path.unlink()
