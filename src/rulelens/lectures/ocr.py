"""Words on a slide, read by Tesseract."""

import io
from itertools import groupby
from typing import NamedTuple

import langcodes
import numpy as np
from PIL import Image
from scipy import ndimage

from rulelens.lectures.programs import run

# Tesseract names its packs by ISO 639-2 codes, apart from these.
PACKS = {"zh": "chi_sim", "nn": "nor", "tl": "fil"}
# Below this confidence, out of 100, a word is mostly the texture of a picture.
MIN_CONFIDENCE = 30


class PrintedWord(NamedTuple):
    """A word, the line that it belongs to, and its box (left, top, right, bottom) in shares of the slide's sides."""

    text: str
    line: tuple[str, ...]
    box: tuple[float, float, float, float]
    confidence: float


def language_pack(language: str) -> str:
    """Return Tesseract's name for the language with this two-letter code."""
    return PACKS.get(language) or langcodes.Language.get(language, normalize=False).to_alpha3()


def read_words(grey: np.ndarray, language: str) -> list[PrintedWord]:
    """Return the words of a grey picture in reading order."""
    height, width = grey.shape
    picture = io.BytesIO()
    Image.fromarray(_ink_on_white(grey)).save(picture, "PPM")
    table = run("tesseract", "-", "-", "-l", language, "-c", "tessedit_create_tsv=1", feed=picture.getvalue())
    words = []
    for row in table.decode().splitlines()[1:]:
        *place, left, top, across, down, confidence, text = row.split("\t")
        if float(confidence) >= MIN_CONFIDENCE and any(sign.isalnum() for sign in text):
            x, y = int(left), int(top)
            box = (x / width, y / height, (x + int(across)) / width, (y + int(down)) / height)
            words.append(PrintedWord(text, tuple(place[:5]), box, float(confidence)))
    return words


def as_text(words: list[PrintedWord]) -> str:
    """Join the words, keeping the slide's lines."""
    return "\n".join(" ".join(word.text for word in line) for _, line in groupby(words, lambda word: word.line))


def _ink_on_white(grey: np.ndarray) -> np.ndarray:
    """Take out the background, since Tesseract's one threshold for a page loses title bars and unevenly lit text."""
    height, width = grey.shape
    coarse = Image.fromarray(grey).resize((160, max(160 * height // width, 1)), Image.Resampling.NEAREST)
    background = Image.fromarray(ndimage.median_filter(coarse, 11)).resize((width, height), Image.Resampling.NEAREST)
    return np.asarray(255 - np.abs(grey.astype(np.int16) - np.asarray(background)), np.uint8)
