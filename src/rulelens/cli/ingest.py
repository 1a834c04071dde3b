"""``rulelens ingest``: turn recorded lectures into a table with a row for each slide."""

import argparse
import sys
from pathlib import Path

from rulelens._core.atomic_files import write_text
from rulelens.errors import InputError

# The smaller models lose much of the speech in languages other than English.
DEFAULT_MODEL = "openai/whisper-large-v3-turbo"
# More than the table's header takes. The limit keeps a huge first line of some other file from being read.
_MAX_HEADER_BYTES = 200


def main(argv: list[str]) -> int:
    """Write the table, and return 1 if some lectures had to be left out of it."""
    args = _parser().parse_args(argv)

    from rulelens.lectures.programs import require_extra

    # The modules below fail to import without the optional packages, so these are checked first.
    require_extra()

    import pandas as pd
    from tqdm import tqdm

    from rulelens._core.safe_csv import csv_text
    from rulelens.lectures.ingest import COLUMNS, Ingestion

    _check_out(args.out, header=",".join(COLUMNS))
    cache_folder = args.out.with_name(f".{args.out.name}.lectures")
    ingestion = Ingestion(args.folder, cache_folder, args.language, args.model, args.ocr_language)

    rows = []
    lectures_read = 0
    # With disable=None, the bar shows only on a terminal.
    for lecture in tqdm(ingestion, unit="lecture", leave=False, disable=None):
        heading = f"{lecture.name}: {_status(len(lecture.rows), lecture.reused)}"
        tqdm.write("\n  ".join([heading, *lecture.notes]), sys.stderr)
        if lecture.rows:
            rows += lecture.rows
            lectures_read += 1
    if not rows:
        raise InputError(f"no lecture could be read, so {args.out} was not written")

    write_text(args.out, csv_text(pd.DataFrame(rows)))
    print(f"Wrote {len(rows)} slides from {lectures_read} of {len(ingestion)} lectures to {args.out}")
    return 1 if lectures_read < len(ingestion) else 0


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


def _status(slide_count: int, reused: bool) -> str:
    if slide_count == 0:
        return "left out"
    if reused:
        return f"{slide_count} slides, read before"
    return f"{slide_count} slides"


def _check_out(out: Path, header: str) -> None:
    """Refuse a file that cannot be written or should not be overwritten, before hours of work are done."""
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise InputError(f"--out must name a .csv file, not {out}")
    if not out.exists():
        return
    with out.open("rb") as file:
        first_line = file.readline(_MAX_HEADER_BYTES).strip()
    if first_line and first_line != header.encode():
        raise InputError(f"{out} exists and is not a table of lectures; move it, or choose another --out")
