"""Slides that come as a PDF or as pictures, with a file of times."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rulelens._core.progress import progress
from rulelens.errors import InputError
from rulelens.lectures.ocr import as_text, read_words
from rulelens.lectures.programs import run
from rulelens.lectures.recording import MAX_WIDTH
from rulelens.lectures.slides import Slide
from rulelens.lectures.times import read_times


def read_deck(files: Sequence[Path], times: Path, language: str) -> list[Slide]:
    """Return a slide for each time that a page of the deck was shown.

    Parameters
    ----------
    files
        One PDF, or a picture for each page.
    times
        The file that says when each page was shown.
    language
        Tesseract's language packs.
    """
    is_pdf = files[0].suffix.lower() == ".pdf"
    page_count = _pdf_page_count(files[0]) if is_pdf else len(files)
    showings = read_times(times, page_count)

    texts: dict[int, str] = {}
    slides = []
    with progress("slides", len(showings), "slide") as bar:
        for start, page in showings:
            if page not in texts:
                grey = _render_pdf_page(files[0], page) if is_pdf else _load_picture(files[page])
                texts[page] = as_text(read_words(grey, language))
            slides.append(Slide(start, texts[page]))
            bar.update()
    return slides


def _pdf_page_count(pdf: Path) -> int:
    # The title is printed before the count, and could hold such a line itself.
    counts = re.findall(rb"^Pages: +(\d+)", run("pdfinfo", pdf), re.MULTILINE)
    return int(counts[-1])


def _render_pdf_page(pdf: Path, index: int) -> np.ndarray:
    number = str(index + 1)
    picture = run("pdftoppm", "-f", number, "-l", number, "-gray", "-scale-to", str(MAX_WIDTH), pdf)
    return np.asarray(Image.open(io.BytesIO(picture)))


def _load_picture(path: Path) -> np.ndarray:
    """Return a picture upright and in grey, with white behind its transparent parts."""
    try:
        with Image.open(path) as file:
            file.thumbnail((MAX_WIDTH, MAX_WIDTH))
            picture = ImageOps.exif_transpose(file).convert("RGBA")
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path.name} is not a readable picture: {error}") from error
    white = Image.new("RGBA", picture.size, "white")
    return np.asarray(Image.alpha_composite(white, picture).convert("L"))
