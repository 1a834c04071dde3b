"""The programs and packages that ingestion relies on, and how to call them."""

import os
import shutil
import subprocess
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

from rulelens.errors import InputError

DEBIAN_PACKAGES = {
    "ffmpeg": "ffmpeg",
    "ffprobe": "ffmpeg",
    "tesseract": "tesseract-ocr",
    "pdfinfo": "poppler-utils",
    "pdftoppm": "poppler-utils",
}


def run(*command: str | Path, feed: bytes = b"") -> bytes:
    """Return what a program prints, or raise its own account of why it failed."""
    # Tesseract's threads wait on each other for longer than they work.
    done = subprocess.run(command, input=feed, capture_output=True, env=os.environ | {"OMP_THREAD_LIMIT": "1"})
    if done.returncode:
        raise InputError(f"{command[0]} failed: {last_line(done.stderr)}")
    return done.stdout


def last_line(log: bytes) -> str:
    """Return the end of a program's log, which is where it gives its reason."""
    return log.decode(errors="replace").strip().rpartition("\n")[2].strip()


def require_extra() -> None:
    """Name the Python packages of the ``media`` extra that are missing."""
    if missing := [name for name in ("langcodes", "natsort", "silero_vad", "transformers") if not find_spec(name)]:
        raise InputError(
            f"missing Python packages: {', '.join(missing)}. In the rulelens source folder, run: pip install '.[media]'"
        )


def require_programs(programs: Collection[str], ocr_language: str) -> None:
    """Name every missing program and Tesseract language pack, with one command that installs them all."""
    missing = {program: DEBIAN_PACKAGES[program] for program in programs if not shutil.which(program)}
    installed = [] if "tesseract" in missing else run("tesseract", "--list-langs").decode().splitlines()[1:]
    for pack in ocr_language.split("+"):
        if pack not in installed:
            missing[f"Tesseract's language pack {pack!r}"] = f"tesseract-ocr-{pack.replace('_', '-')}"
    if missing:
        packages = " ".join(dict.fromkeys(missing.values()))
        raise InputError(f"missing: {', '.join(missing)}. On Debian or Ubuntu, run: sudo apt-get install {packages}")
