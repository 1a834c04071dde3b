"""Slides that come as a PDF or as pictures, with a file of times."""

import io
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from rulelens.errors import InputError
from rulelens.lectures.ocr import as_text, read_words
from rulelens.lectures.programs import run
from rulelens.lectures.recording import MAX_WIDTH
from rulelens.lectures.slides import Slide
from rulelens.lectures.times import read_times


def read_deck(files: Sequence[Path], times: Path, language: str) -> list[Slide]:
    """Return a slide for each showing of a page of the one PDF, or of one of the pictures."""
    pdf = files[0] if files[0].suffix.lower() == ".pdf" else None

    @cache
    def text(index: int) -> str:
        return as_text(read_words(_page(pdf, index + 1) if pdf else _picture(files[index]), language))

    showings = read_times(times, _page_count(pdf) if pdf else len(files))
    return [Slide(start, text(index)) for start, index in tqdm(showings, "slides", leave=False, disable=None)]


def _page_count(pdf: Path) -> int:
    return int(re.findall(rb"^Pages: +(\d+)", run("pdfinfo", pdf), re.MULTILINE)[-1])


def _page(pdf: Path, number: int) -> np.ndarray:
    page = run("pdftoppm", "-f", str(number), "-l", str(number), "-gray", "-scale-to", str(MAX_WIDTH), pdf)
    return np.asarray(Image.open(io.BytesIO(page)))


def _picture(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as file:
            file.thumbnail((MAX_WIDTH, MAX_WIDTH))
            picture = ImageOps.exif_transpose(file).convert("RGBA")
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path.name} is not a readable picture: {error}") from error
    return np.asarray(Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("L"))
