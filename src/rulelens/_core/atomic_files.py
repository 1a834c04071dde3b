"""Files that a failure or a kill must not leave half written, and that several processes may share."""

import errno
import glob
import hashlib
import json
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulelens.errors import InputError

if TYPE_CHECKING:
    from filelock import FileLock

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DRAFT = ".draft-"


def digest(*parts: Any) -> str:
    """Return a short hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def lock(path: Path, wait: bool = True) -> "FileLock":
    """Return the lock that guards a path; the system frees it when its holder dies."""
    from filelock import FileLock  # Loading and saving rules need not wait for it.

    return FileLock(path.parent / ".locks" / path.name, timeout=-1 if wait else 0)


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _cannot_write(path, error) from error


def _cannot_write(path: str | os.PathLike[str], error: OSError) -> InputError:
    return InputError(f"cannot write {os.fspath(path)}: {error.strerror}")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft that takes a file's place and permissions once the block ends well, so that a failure loses nothing.

    A link is followed, and a pipe or device is written directly.
    """
    target = Path(path)
    if target.exists() and not target.is_file():
        yield target
        return
    target = target.resolve()
    draft = target.with_name(f"{_DRAFT}{uuid.uuid4().hex[:8]}-{target.name}")
    with _naming(path):
        draft.touch(stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR if target.exists() else 0o666)
    try:
        yield draft
        # Otherwise a power cut can leave the new name on a file whose end was never written.
        with _naming(path), draft.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno not in FULL_DISK:
            raise
        raise _cannot_write(path, error) from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Replace a file with UTF-8 text."""
    with _naming(path), replacing(path) as draft:
        draft.write_bytes(text.encode())


def create_once(path: Path, write: Callable[[Path], object], wait: bool = True) -> Path:
    """Have exactly one of all the processes that ask for a file write it.

    Without ``wait``, raise `filelock.Timeout` if another process is writing it now.
    """
    if not path.exists():
        with lock(path, wait):
            if not path.exists():
                # What killed attempts left, with SQLite's journals.
                for leftover in path.parent.glob(f"{_DRAFT}*-{glob.escape(path.name)}*"):
                    leftover.unlink()
                with replacing(path) as draft:
                    write(draft)
    return path
