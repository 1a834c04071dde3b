"""Which words, phrases and character n-grams a text holds.

The Python export holds a copy of this module, so it may import only from the standard library, and its comments
and docstrings appear in users' files.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable

RARE = "<rare>"  # The term that stands for all terms outside a vocabulary.
NUMBER = "<number>"  # The term that replaces a word with digits.
SPACE = "␣"  # In character n-grams, the start or end of a word.
DIGITS = "№"  # In character n-grams, a number. No text holds this sign, since NFKC normalisation spells it out.
BREAK = ""  # Among a text's words, it stands for punctuation or a symbol, which no phrase crosses.
PHRASE_LENGTHS = (2, 3)  # In words.
NGRAM_LENGTHS = (2, 3)  # Besides single characters.

# Python's \w leaves out combining accents, and the vowel signs of Hebrew, Arabic and the Indic scripts.
_COMBINING_MARKS = r"\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W_]|[{_COMBINING_MARKS}])"
# A word goes on after an apostrophe (cat's), and after a point or comma between digits (1,999.5).
_JOINER = r"(?:'|(?<=\d)[.,](?=\d))"
# A word, with the hyphen that joins it to the next one; or else one character that is no part of a word.
WORD_OR_BREAK = re.compile(rf"({_LETTER}+(?:{_JOINER}{_LETTER}+)*)(?:-(?={_LETTER}))?|\S")
_DIGIT_RUN = re.compile(r"\d+(?:[.,]\d+)*")
_ACCENT = re.compile("[\u0300-\u036f]")


def normalised(text: str) -> str:
    """Return text in lower case, with one form of each letter and of the apostrophe."""
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def words_and_breaks(text: str, numbers: str = "keep") -> list[str]:
    """Return a text's words in order, with a `BREAK` wherever more than spaces or one hyphen part two of them.

    ``numbers`` says whether to "keep", "replace" or "delete" the words that hold digits.
    """
    words = WORD_OR_BREAK.findall(normalised(text))
    if numbers == "keep":
        return words
    substitute = NUMBER if numbers == "replace" else BREAK
    return [substitute if _DIGIT_RUN.search(word) else word for word in words]


def words_in(text: str, numbers: str = "keep") -> list[str]:
    """Return a text's words in order."""
    return [word for word in words_and_breaks(text, numbers) if word != BREAK]


def phrases_in(text: str, numbers: str = "keep") -> list[str]:
    """Return each run of two or three words that have only spaces or a hyphen between them, such as "not good"."""
    words = words_and_breaks(text, numbers)
    phrases = []
    for length in PHRASE_LENGTHS:
        runs = (words[start : start + length] for start in range(len(words) - length + 1))
        phrases += [" ".join(run) for run in runs if BREAK not in run]
    return phrases


def ngrams_in(text: str, numbers: str = "keep") -> list[str]:
    """Return the 1-, 2- and 3-grams of each run of characters between spaces."""
    ngrams: list[str] = []
    for chunk in map(normalised, text.split()):
        if numbers == "delete" and _DIGIT_RUN.search(chunk):
            continue
        characters = _DIGIT_RUN.sub(DIGITS, chunk) if numbers == "replace" else chunk
        ngrams += characters
        padded = SPACE + characters + SPACE
        for length in NGRAM_LENGTHS:
            starts = range(len(padded) - length + 1)
            ngrams += [padded[start : start + length] for start in starts]
    return ngrams


def without_accents(word: str) -> str:
    """Return a word without the accents on its letters."""
    if word.isascii():
        return word
    decomposed = unicodedata.normalize("NFD", word)
    return _ACCENT.sub("", decomposed)


def count_terms(
    text: str, unit: str = "word", numbers: str = "keep", stem: Callable[[str], str] | None = None
) -> Counter[str]:
    """Count the words, stems or n-grams of a text. Its phrases are found by `phrases_in`.

    Parameters
    ----------
    text : the text
    unit : "word", or "characters" for n-grams
    numbers : "keep", "replace" or "delete"
    stem : a function from a word to its stem, if stems are counted
    """
    forms = words_in(text, numbers) if unit == "word" else ngrams_in(text, numbers)
    if stem is None:
        return Counter(forms)
    return Counter(without_accents(stem(form)) for form in forms)
