"""What ``--out`` may replace."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rulelens.errors import InputError, quote_some

# The first two names of each kind show that rulelens wrote the folder.
_SELECTION = ("rules.json", "evidence.csv", "rules.txt", "report.txt", "trials.json")
_RUN = ("rules.json", "folds.csv", "rules.txt", "report.txt", "classes.csv", "config.yaml")
_FINAL_FIT = ("rules.html", "model")
_ANALYSIS = ("report.html", "pairs.csv", "report.tex", "summary.csv", "folds.csv", "ranks.csv", "tests.csv")
# Never deleted, since --model may name it.
_NETWORK = "network.safetensors"
_OTHER_FORMATS = {
    *(".xlsx", ".xls", ".ods", ".parquet", ".pq", ".tsv", ".json", ".jsonl", ".gz", ".zip"),
    *(".png", ".jpg", ".jpeg", ".pdf", ".docx"),
}


def check_file(out: Path | None, inputs: Sequence[Path | None], writes: str, allowed: Collection[str] = ()) -> None:
    """Refuse a file that is an input, or whose ending promises a format that the command does not write."""
    if out is None:
        return
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"--out would overwrite the input {out}")
    if out.suffix.lower() in _OTHER_FORMATS.difference(allowed):
        raise InputError(f"cannot write a {out.suffix} file; this writes {writes}")


def prepare_analysis(folder: str | None) -> None:
    """Create the folder for an analysis, which may replace an earlier one and nothing else."""
    if folder:
        path = Path(folder).expanduser()
        _prepare(path, _ANALYSIS, _found(path, _ANALYSIS))


@contextmanager
def replacing_rules(folder: Path | None, final_fit: bool = False, selection: bool = False) -> Iterator[None]:
    """Create the folder for a run or selection; once that is written, remove what describes the earlier rules."""
    if folder is None:
        yield
        return
    names = _SELECTION if selection else (*_RUN, *_FINAL_FIT, _NETWORK) if final_fit else _RUN
    earlier = _found(folder, (*_RUN, *_FINAL_FIT, _NETWORK)) | _found(folder, (*_SELECTION, _NETWORK))
    if not (folder / "model" / "data" / "rules.json").exists():
        earlier.discard("model")
    _prepare(folder, [name for name in names if not name.startswith("rules.")], earlier)
    yield
    for name in earlier - {*names, _NETWORK}:
        if (path := folder / name).is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _found(folder: Path, names: Sequence[str]) -> set[str]:
    return set(names) if all((folder / name).exists() for name in names[:2]) else set()


def _prepare(folder: Path, names: Sequence[str], earlier: Collection[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if taken := [name for name in names if name not in earlier and (folder / name).exists()]:
        raise InputError(f"{folder} holds {quote_some(taken)}, which would be replaced; choose another --out")
