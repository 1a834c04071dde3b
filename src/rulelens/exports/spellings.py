"""The ways in which a cell may spell a category, for exports that cannot match cells with `CategoryMatcher`."""

import unicodedata
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from rulelens._core.decimals import LARGEST_EXACT_INTEGER, number_text
from rulelens.schema.matching import CategoryMatcher, number_in, range_in

# The characters that are trimmed from both ends of a category.
PADDING = " \t\N{NO-BREAK SPACE}"
ASCII_TO_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


def cells_that_mean(category: Any, matcher: CategoryMatcher) -> list[str]:
    """Return those of a category's usual spellings that `predict` reads as this category."""
    return [cell for cell in usual_spellings(category) if matcher.match(cell) == category]


def usual_spellings(value: Any) -> list[str]:
    """Return a value as it is written, in other letter cases, and in other spellings of its number or range."""
    text = str(value)
    spellings = [text, text.strip(), text.lower(), text.upper(), text.capitalize(), text.title()]
    spellings += [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]
    as_number = int(value) if isinstance(value, bool) else number_in(value)
    if as_number is not None and abs(as_number) <= LARGEST_EXACT_INTEGER:
        with_point = repr(float(as_number))
        spellings += [with_point.removesuffix(".0"), with_point]
    bounds = range_in(value)
    if bounds is not None:
        # pandas writes the same interval with whole numbers or with floats, depending on the rest of its column.
        for write in number_text, repr:
            spellings.append(f"{text[0]}{write(bounds.low)}, {write(bounds.high)}{text[-1]}")
    return spellings
