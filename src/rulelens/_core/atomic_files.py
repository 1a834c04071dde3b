"""Writing files so that a failure never leaves one half written, and so that processes can share them.

A file is first written as a draft beside its target, and renamed once it is complete.
"""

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

# The error numbers for a full disk, an exhausted quota and a file beyond the size limit.
FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_DRAFT_PREFIX = ".draft-"
_LOCK_FOLDER = ".locks"
_NEW_FILE_MODE = 0o666  # What `open` gives a new file, before the umask.
_DIGEST_LENGTH = 20  # In hexadecimal digits. Digests name stored files and runs, so this must not change.
_WAIT_FOR_EVER = -1  # As a timeout of `filelock`.


def digest(*parts: Any) -> str:
    """Return a short hash of JSON values, for use as a cache key or file name."""
    text = json.dumps(parts, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def lock(path: Path, wait: bool = True) -> "FileLock":
    """Return the lock that guards a path against other processes.

    Parameters
    ----------
    path : Path
        The file or folder to guard. It need not exist.
    wait : bool
        Whether to wait while another process holds the lock. If False, `filelock.Timeout` is raised.

    Returns
    -------
    filelock.FileLock
        For use in a ``with`` block. The system frees it when its holder dies.
    """
    # Imported here, because loading and saving rules take no lock and need not wait for the import.
    from filelock import FileLock

    timeout = _WAIT_FOR_EVER if wait else 0
    return FileLock(path.parent / _LOCK_FOLDER / path.name, timeout=timeout)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft to write to, which replaces a file if the ``with`` block ends without an error.

    Parameters
    ----------
    path : str or path
        The file to replace or create. It keeps its permissions. A link is followed.

    Yields
    ------
    Path
        The draft. A pipe or device cannot be replaced, so for one of those it is ``path`` itself.

    Raises
    ------
    InputError
        If the draft cannot be created, or the disk is full.
    """
    target = Path(path)
    if target.exists() and not target.is_file():
        yield target
        return

    target = target.resolve()
    with _write_errors_naming(path):
        draft = _create_draft(target)
    try:
        yield draft
        with _write_errors_naming(path):
            _flush_to_disk(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        # Any other error may concern another file that the caller's block uses.
        if error.errno not in FULL_DISK:
            raise
        raise _cannot_write(path, error) from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Replace a file with UTF-8 text, or raise `InputError` and leave the file as it was."""
    with _write_errors_naming(path), replacing(path) as draft:
        draft.write_bytes(text.encode())


def create_once(path: Path, write: Callable[[Path], object], wait: bool = True) -> Path:
    """Make sure that a file exists. Of all the processes that ask for it, only one writes it.

    Parameters
    ----------
    path : Path
        The file.
    write : callable
        Writes the contents to the path that it is given.
    wait : bool
        Whether to wait while another process writes the file. If False, `filelock.Timeout` is raised.

    Returns
    -------
    Path
        ``path``.
    """
    if path.exists():
        return path
    with lock(path, wait):
        # Another process may have written the file while this one waited.
        if not path.exists():
            _remove_abandoned_drafts(path)
            with replacing(path) as draft:
                write(draft)
    return path


def _create_draft(target: Path) -> Path:
    """Create an empty file beside the target, which nobody can read who cannot read the target."""
    unique_part = uuid.uuid4().hex[:8]
    draft = target.with_name(f"{_DRAFT_PREFIX}{unique_part}-{target.name}")
    mode = _NEW_FILE_MODE
    if target.exists():
        mode = stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR
    draft.touch(mode)
    return draft


def _flush_to_disk(draft: Path) -> None:
    # Without this, a power cut after the renaming can leave a file whose end was never written.
    with draft.open("r+b") as file:
        os.fsync(file.fileno())


def _remove_abandoned_drafts(target: Path) -> None:
    """Remove the drafts that killed processes left."""
    # The last asterisk also finds the journal that SQLite keeps beside a database.
    pattern = f"{_DRAFT_PREFIX}*-{glob.escape(target.name)}*"
    for draft in target.parent.glob(pattern):
        draft.unlink()


@contextmanager
def _write_errors_naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn an `OSError` into an `InputError` that names the user's path instead of the draft."""
    try:
        yield
    except OSError as error:
        raise _cannot_write(path, error) from error


def _cannot_write(path: str | os.PathLike[str], error: OSError) -> InputError:
    return InputError(f"cannot write {os.fspath(path)}: {error.strerror}")
