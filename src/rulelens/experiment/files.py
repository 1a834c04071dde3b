"""Files that several processes share, and that a kill must not leave half written."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock


def digest(*parts: Any) -> str:
    """Return a short hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def lock(path: Path, wait: bool = True) -> FileLock:
    """Return the lock that guards a path; the system frees it when its holder dies."""
    return FileLock(path.parent / ".locks" / path.name, timeout=-1 if wait else 0)


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """Let ``write`` fill a draft, which then takes the place of ``path``."""
    draft = path.with_name(f".draft-{path.name}")
    for leftover in path.parent.glob(".draft-*"):
        if leftover.name.startswith(draft.name):  # Such as SQLite's journal of a killed attempt.
            leftover.unlink()
    write(draft)
    draft.replace(path)


def create_once(path: Path, write: Callable[[Path], object], wait: bool = True) -> Path:
    """Have exactly one of all the processes that ask for a file write it.

    Without ``wait``, raise `filelock.Timeout` if another process is writing it now.
    """
    if not path.exists():
        with lock(path, wait):
            if not path.exists():
                write_whole(path, write)
    return path
