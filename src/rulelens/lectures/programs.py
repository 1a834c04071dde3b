"""Run the programs that ingestion relies on, and name the programs and packages that are missing."""

import os
import shutil
import subprocess
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

from rulelens.errors import InputError

# The Debian package that holds each program.
_DEBIAN_PACKAGES = {
    "ffmpeg": "ffmpeg",
    "ffprobe": "ffmpeg",
    "tesseract": "tesseract-ocr",
    "pdfinfo": "poppler-utils",
    "pdftoppm": "poppler-utils",
}
# The Python modules that the ``media`` extra installs.
_MEDIA_MODULES = ("langcodes", "natsort", "silero_vad", "transformers")


def run(*command: str | Path, stdin: bytes = b"") -> bytes:
    """Return what a program prints. If it fails, raise an `InputError` with the reason that it gives."""
    # Tesseract is faster on one thread, because its threads wait on each other for longer than they work.
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    finished = subprocess.run(command, input=stdin, capture_output=True, env=environment)
    if finished.returncode != 0:
        raise InputError(f"{command[0]} failed: {last_line(finished.stderr)}")
    return finished.stdout


def last_line(log: bytes) -> str:
    """Return the last line of a program's log, which is where it says why it failed."""
    lines = log.decode(errors="replace").strip().split("\n")
    return lines[-1].strip()


def require_extra() -> None:
    """Raise an `InputError` that names the missing Python packages of the ``media`` extra, if there are any."""
    missing = [name for name in _MEDIA_MODULES if find_spec(name) is None]
    if missing:
        raise InputError(
            f"missing Python packages: {', '.join(missing)}. In the rulelens source folder, run: pip install '.[media]'"
        )


def require_programs(programs: Collection[str], ocr_language: str) -> None:
    """Raise an `InputError` if programs or Tesseract's language packs are missing, with a command to install all."""
    packages_by_missing = {program: _DEBIAN_PACKAGES[program] for program in programs if not shutil.which(program)}
    installed_packs = [] if "tesseract" in packages_by_missing else _installed_language_packs()
    for pack in ocr_language.split("+"):
        if pack not in installed_packs:
            packages_by_missing[f"Tesseract's language pack {pack!r}"] = f"tesseract-ocr-{pack.replace('_', '-')}"
    if packages_by_missing:
        missing = ", ".join(packages_by_missing)
        packages = " ".join(dict.fromkeys(packages_by_missing.values()))
        raise InputError(f"missing: {missing}. On Debian or Ubuntu, run: sudo apt-get install {packages}")


def _installed_language_packs() -> list[str]:
    # The first line is a heading.
    return run("tesseract", "--list-langs").decode().splitlines()[1:]
