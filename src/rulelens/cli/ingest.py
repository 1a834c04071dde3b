"""``rulelens ingest``: recorded lectures to a table with a row for each slide."""

import argparse
import sys
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from rulelens._core.atomic_files import write_text
from rulelens._core.safe_csv import csv_text
from rulelens.errors import InputError
from rulelens.lectures.programs import require_extra

# The smaller models lose much of the speech in languages other than English.
DEFAULT_MODEL = "openai/whisper-large-v3-turbo"


def main(argv: list[str]) -> int:
    """Write the table, and return 1 if some lectures had to be left out of it."""
    args = _parser().parse_args(argv)
    require_extra()
    from rulelens.lectures.ingest import COLUMNS, Ingestion

    _check_out(args.out, ",".join(COLUMNS))
    kept = args.out.with_name(f".{args.out.name}.lectures")
    ingestion = Ingestion(args.folder, kept, args.language, args.model, args.ocr_language)
    rows, done = [], 0
    for outcome in tqdm(ingestion, unit="lecture", leave=False, disable=None):
        state = f"{len(outcome.rows)} slides{', read before' * outcome.reused}" if outcome.rows else "left out"
        tqdm.write("\n  ".join([f"{outcome.name}: {state}", *outcome.notes]), sys.stderr)
        rows += outcome.rows
        done += bool(outcome.rows)
    if not rows:
        raise InputError(f"no lecture could be read, so {args.out} was not written")
    write_text(args.out, csv_text(pd.DataFrame(rows)))
    print(f"Wrote {len(rows)} slides from {done} of {len(ingestion)} lectures to {args.out}")
    return int(done < len(ingestion))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rulelens ingest",
        description="Cut recorded lectures at their slide changes, and write each slide's text and speech as a row.",
        epilog="A lecture can also be a folder with a PDF or slide pictures, an audio file and times.txt. Subtitles "
        "(SRT, VTT) beside a recording replace speech recognition. Repeat the command to resume.",
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="holds CLASS/LECTURE.mp4, or another video format")
    parser.add_argument("--out", type=Path, default="lectures.csv", help="the table (default: %(default)s)")
    parser.add_argument("--language", required=True, help="the language of the lectures, such as cs or en")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="Whisper, by name or folder (default: %(default)s)")
    parser.add_argument(
        "--ocr-language", help="Tesseract's packs for the slides, such as ces+eng (default: --language)"
    )
    return parser


def _check_out(out: Path, header: str) -> None:
    """Refuse now what could not be written, or should not be overwritten, hours later."""
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"--out must name a .csv file, not {out}")
    if out.exists():
        with out.open("rb") as file:
            if file.readline(200).strip() not in (b"", header.encode()):
                raise InputError(f"{out} exists and is not a table of lectures; move it, or choose another --out")
