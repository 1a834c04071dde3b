"""What ``--out`` may replace: the files of an earlier rulelens command, and never the user's own."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rulelens.errors import InputError, quote_some
from rulelens.experiment.tracking import artifact_names

# The files that together show that rulelens wrote a folder, for each kind of run.
_EXTRACTION_MARKERS = (artifact_names.RULES, artifact_names.FOLDS)
_SELECTION_MARKERS = (artifact_names.RULES, artifact_names.EVIDENCE)
_ANALYSIS_MARKERS = (artifact_names.ANALYSIS_PAGE, artifact_names.PAIRS)
# The rules are what --out is for, so these are replaced whoever wrote them.
_ALWAYS_REPLACED = {artifact_names.RULES, artifact_names.RULES_TEXT, artifact_names.RULES_PAGE}
# File endings that promise something other than plain text.
_OTHER_FORMATS = {
    *(".xlsx", ".xls", ".ods", ".parquet", ".pq", ".tsv", ".json", ".jsonl", ".gz", ".zip"),
    *(".png", ".jpg", ".jpeg", ".pdf", ".docx"),
}


def check_file(out: Path | None, inputs: Sequence[Path | None], writes: str, allowed: Collection[str] = ()) -> None:
    """Refuse an output file that is also an input, or whose ending promises a format that the command does not write.

    Parameters
    ----------
    out : Path or None
        The value of ``--out``.
    inputs : sequence of Path or None
        The files that the command reads.
    writes : str
        The formats that the command writes, for the message.
    allowed : collection of str
        Endings, such as ``".parquet"``, that this command does write.
    """
    if out is None:
        return
    for path in inputs:
        if path and path.exists() and out.exists() and out.samefile(path):
            raise InputError(f"--out would overwrite the input {out}")
    ending = out.suffix.lower()
    if ending in _OTHER_FORMATS and ending not in allowed:
        raise InputError(f"cannot write a {out.suffix} file; this writes {writes}")


def prepare_analysis(folder: str | None) -> None:
    """Create the folder for an analysis, which may replace an earlier analysis and nothing else."""
    if not folder:
        return
    path = Path(folder).expanduser()
    path.mkdir(parents=True, exist_ok=True)
    if not _holds_all(path, _ANALYSIS_MARKERS):
        _refuse_existing(path, artifact_names.ANALYSIS_FILES)


@contextmanager
def replacing_rules(folder: Path | None, final_fit: bool = False, selection: bool = False) -> Iterator[None]:
    """Prepare the folder into which the block copies a run's files. Afterwards, remove those of the earlier rules.

    Parameters
    ----------
    folder : Path or None
        The value of ``--out``. With None, nothing is done.
    final_fit : bool
        Whether the run is an extraction with a fit on all rows, which has more files.
    selection : bool
        Whether the run is a selection of a method.
    """
    if folder is None:
        yield
        return
    new_files = _files_of_run(final_fit, selection)
    earlier_files = _files_of_earlier_run(folder)
    folder.mkdir(parents=True, exist_ok=True)
    replaceable = earlier_files | _ALWAYS_REPLACED
    _refuse_existing(folder, [name for name in new_files if name not in replaceable])
    yield
    if artifact_names.CLASSES in earlier_files and _holds_rules_of_number(folder):
        (folder / artifact_names.CLASSES).unlink(missing_ok=True)
    # The network is never removed, since --model may name it.
    for name in earlier_files - {*new_files, artifact_names.NETWORK}:
        if name == artifact_names.MODEL:
            _remove_model(folder / name)
        elif (folder / name).is_file():
            (folder / name).unlink()


def _files_of_run(final_fit: bool, selection: bool) -> Sequence[str]:
    if selection:
        return artifact_names.SELECTION_FILES
    if final_fit:
        return (*artifact_names.EXTRACTION_FILES, *artifact_names.FINAL_FIT_FILES)
    return artifact_names.EXTRACTION_FILES


def _files_of_earlier_run(folder: Path) -> set[str]:
    """Return the names under which an earlier extraction or selection may have left files in a folder."""
    names: set[str] = set()
    if _holds_all(folder, _EXTRACTION_MARKERS):
        names.update(artifact_names.EXTRACTION_FILES, artifact_names.FINAL_FIT_FILES)
    if _holds_all(folder, _SELECTION_MARKERS):
        names.update(artifact_names.SELECTION_FILES)
        names.add(artifact_names.NETWORK)  # The selection kept that of an extraction before it.
    holds_our_model = (folder / artifact_names.MODEL / artifact_names.MODEL_RULES).exists()
    if not holds_our_model:
        names.discard(artifact_names.MODEL)
    return names


def _holds_rules_of_number(folder: Path) -> bool:
    from rulelens.ruleset import load  # It imports pandas, which --help need not wait for.

    return load(folder / artifact_names.RULES).gives_number


def _remove_model(model: Path) -> None:
    """Remove the files of a served model, and its folders unless the user has put other files there."""
    for name in artifact_names.MODEL_FILES:
        (model / name).unlink(missing_ok=True)
    data_folder = (model / artifact_names.MODEL_RULES).parent
    for folder in (data_folder, model):
        with suppress(OSError):
            folder.rmdir()


def _holds_all(folder: Path, names: Sequence[str]) -> bool:
    return all((folder / name).exists() for name in names)


def _refuse_existing(folder: Path, names: Sequence[str]) -> None:
    existing = [name for name in names if (folder / name).exists()]
    if existing:
        raise InputError(f"{folder} holds {quote_some(existing)}, which would be replaced; choose another --out")
