"""The words on a slide, read by Tesseract."""

import io
from itertools import groupby
from typing import NamedTuple

import langcodes
import numpy as np
from PIL import Image
from scipy import ndimage

from rulelens.lectures.programs import run

# Tesseract names its language packs by ISO 639-2 codes, apart from these.
_IRREGULAR_PACKS = {"zh": "chi_sim", "nn": "nor", "tl": "fil"}
# Below this confidence, out of 100, a word is mostly the texture of a picture.
_MIN_CONFIDENCE = 30
# The background is the median over a square of this many pixels, in a copy of the slide of this width.
# The square is then about 7% of the slide's width, so text does not fill it.
_BACKGROUND_WIDTH = 160
_BACKGROUND_WINDOW = 11
_WHITE = 255


class PrintedWord(NamedTuple):
    """A word on a slide.

    Attributes
    ----------
    text
        The word.
    line
        A key that the words of one line share.
    box
        Its left, top, right and bottom, as shares of the slide's width and height.
    confidence
        Tesseract's confidence in it, from 0 to 100.
    """

    text: str
    line: tuple[str, ...]
    box: tuple[float, float, float, float]
    confidence: float


def language_pack(language: str) -> str:
    """Return Tesseract's name for the language with this two-letter code."""
    if language in _IRREGULAR_PACKS:
        return _IRREGULAR_PACKS[language]
    return langcodes.Language.get(language, normalize=False).to_alpha3()


def read_words(grey: np.ndarray, language: str) -> list[PrintedWord]:
    """Return the words of a grey picture in reading order; ``language`` names Tesseract's packs."""
    height, width = grey.shape
    picture = io.BytesIO()
    Image.fromarray(_without_background(grey)).save(picture, "PPM")
    table = run("tesseract", "-", "-", "-l", language, "-c", "tessedit_create_tsv=1", stdin=picture.getvalue())

    words = []
    for row in table.decode().splitlines()[1:]:
        # The line is given by its level, page, block, paragraph and number.
        *line, _word_number, left, top, word_width, word_height, confidence, text = row.split("\t")
        if float(confidence) < _MIN_CONFIDENCE or not any(sign.isalnum() for sign in text):
            continue
        right = int(left) + int(word_width)
        bottom = int(top) + int(word_height)
        box = (int(left) / width, int(top) / height, right / width, bottom / height)
        words.append(PrintedWord(text, tuple(line), box, float(confidence)))
    return words


def as_text(words: list[PrintedWord]) -> str:
    """Join the words, keeping the slide's lines."""
    lines = []
    for _, line_words in groupby(words, key=lambda word: word.line):
        lines.append(" ".join(word.text for word in line_words))
    return "\n".join(lines)


def _without_background(grey: np.ndarray) -> np.ndarray:
    """Return a slide as dark text on white, whatever its colours.

    Tesseract uses one threshold for a whole page, which loses title bars and unevenly lit text.
    """
    height, width = grey.shape
    coarse_height = max(_BACKGROUND_WIDTH * height // width, 1)
    coarse = Image.fromarray(grey).resize((_BACKGROUND_WIDTH, coarse_height), Image.Resampling.NEAREST)
    coarse_background = Image.fromarray(ndimage.median_filter(coarse, _BACKGROUND_WINDOW))
    background = np.asarray(coarse_background.resize((width, height), Image.Resampling.NEAREST))
    contrast = np.abs(grey.astype(np.int16) - background)
    return np.asarray(_WHITE - contrast, np.uint8)
