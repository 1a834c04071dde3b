"""How SQL turns a database's cells into values, as `Schema.encode` does, and which cells it must refuse."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

from rulelens.rules.exports.sql_literals import constants, number, string, strings
from rulelens.schema import Feature, Spelling
from rulelens.schema.columns import groups_with_points
from rulelens.schema.matching import NOT_A_CATEGORY, NOT_A_NUMBER, CategoryMatcher, folded, number_in, trimmed

_PADDING = " \t\N{NO-BREAK SPACE}"
_DIGITS = "'0123456789'"
_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_LARGEST_EXACT = 2**53  # Of the whole numbers in a float64.


class SqlColumn(NamedTuple):
    """A column as the rules read it.

    Attributes
    ----------
    value : the expression for a cell's value, which is NULL where that is missing
    faults : tests, any of which is true where the cell cannot be read
    categories : for each category, the constants that ``value`` may equal
    """

    value: str
    faults: list[str]
    categories: list[list[str]]


class _Comparison(NamedTuple):
    """A way to compare text: its SQL, and the texts that the engines make of a cell with it."""

    template: str
    results: Callable[[str], list[str]]


def _lower_cased(text: str) -> list[str]:
    """Return what ``LOWER(TRIM(text))`` gives. SQLite lowers only ASCII letters, and the other engines all."""
    text = text.strip(_PADDING)
    letter_by_letter = "".join(letter.lower()[0] for letter in text)
    return [text.lower(), letter_by_letter, text.translate(_ASCII_LOWER)]


# From the loosest to the strictest, by the function of `CategoryMatcher` that each stands for.
_COMPARISONS: dict[Callable[[str], str], _Comparison] = {
    folded: _Comparison(f"LOWER(TRIM({{}}, '{_PADDING}'))", _lower_cased),
    trimmed: _Comparison(f"TRIM({{}}, '{_PADDING}')", lambda text: [text.strip(_PADDING)]),
    str: _Comparison("{}", lambda text: [text]),
}


def read_column(column: str, feature: Feature, spelling: Spelling) -> SqlColumn:
    """Return how to read a feature from the column that the SQL expression ``column`` names."""
    if feature.kind != "category":
        return _number_column(column, feature, spelling)
    if feature.categories and all(map(_is_exact_number, feature.categories)):
        categories = [[constant] for constant in constants(feature.categories)]
        return _number_column(column, feature, spelling)._replace(categories=categories)
    return _text_column(column, feature, spelling)


def absence_test(name: str, column: str, feature: Feature) -> str:
    """Return a test that is true where SQLite has read the name of an absent column as a text."""
    if folded(name) not in {folded(str(category)) for category in feature.categories}:
        return f"CAST({column} AS TEXT) = {string(name)}"
    # The name is also a real value. Backticks always name a column, but only SQLite knows them. The other engines
    # skip this line, because their comments nest; it opens enough of them that none in the name can end the last.
    backticked = "`" + name.replace("`", "``") + "`"
    marks = re.findall(r"/\*|\*/", name)
    opened = 1 + name.count("*")
    still_open = opened + marks.count("/*") - marks.count("*/")
    return f"FALSE {'/* ' * opened}/* SQLite only */ OR TYPEOF({backticked}) = '' --{' */' * still_open}\n"


def _is_exact_number(category: Any) -> bool:
    return not isinstance(category, str | bool) and abs(category) <= _LARGEST_EXACT


def _number_column(column: str, feature: Feature, spelling: Spelling) -> SqlColumn:
    text = f"LOWER(TRIM(CAST({column} AS TEXT)))"
    words = [marker for marker in spelling.missing if number_in(marker) is None]
    markers = strings(dict.fromkeys(["", *(form for word in words for form in _lower_cased(word)), *NOT_A_NUMBER]))
    # Without the cast, DuckDB would compare a FLOAT column in float32.
    value = f"CAST({column} AS DOUBLE PRECISION)"
    for marker in spelling.missing_numbers:
        value = f"NULLIF({value}, {number(marker)})"

    # SQLite casts any text to a number, so take away a sign, digits, a point and digits, and see what is left.
    rest = f"LTRIM(LTRIM(TRIM(LTRIM({text}, '+-'), {_DIGITS}), '.'), {_DIGITS})"
    is_stray = f"{rest} NOT IN ('', 'e', 'e+', 'e-') OR TRIM({text}, '+-.e') = ''"
    faults = [f"({is_stray}) AND {text} NOT IN {markers}"]
    if groups_with_points(feature, spelling):
        is_grouped = f"{text} LIKE '%.__0'"
        if feature.kind == "integer":
            is_grouped = f"{text} LIKE '%.%' AND {text} NOT LIKE '%.0'"
        faults.append(f"{is_grouped} AND {text} NOT IN {markers}")
    return SqlColumn(f"CASE WHEN {text} IN {markers} THEN NULL ELSE {value} END", faults, [])


def _text_column(column: str, feature: Feature, spelling: Spelling) -> SqlColumn:
    constants(feature.categories)  # Refuses categories that are the same as text.
    matcher = CategoryMatcher(feature.categories, spelling.missing, feature.has_missing)
    levels = list(_COMPARISONS)
    for level in levels[levels.index(matcher.normalise) :]:
        comparison = _COMPARISONS[level]
        texts = [_texts_of(category, matcher, comparison) for category in feature.categories]
        uses = Counter(text for own in texts for text in own)
        if all(count == 1 for count in uses.values()):
            break

    cell = f"CAST({column} AS TEXT)"
    value = comparison.template.format(cell)
    words = [*NOT_A_CATEGORY, *(form for marker in spelling.missing for form in _spellings(marker))]
    markers = dict.fromkeys(text for word in words for text in _lower_cased(word))
    is_marker = f"{_COMPARISONS[folded].template.format(cell)} IN {strings(markers)}"
    if kept := [text for text in uses if not markers.keys().isdisjoint(_lower_cased(text))]:
        is_marker += f" AND {value} NOT IN {strings(kept)}"
    value = f"CASE WHEN {is_marker} THEN NULL ELSE {value} END"
    if matcher.missing is not None:
        stand_in = texts[feature.categories.index(matcher.missing)][0]
        value = f"COALESCE({value}, {string(stand_in)})"
    return SqlColumn(value, [], [list(map(string, own)) for own in texts])


def _texts_of(category: Any, matcher: CategoryMatcher, comparison: _Comparison) -> list[str]:
    """Return what a comparison makes of the usual ways to write a category."""
    cells = [cell for cell in _spellings(category) if matcher.match(cell) == category]
    return list(dict.fromkeys(text for cell in cells for text in comparison.results(cell)))


def _spellings(value: Any) -> Sequence[str]:
    """Return a value as it is written, in other letter cases, and as an engine writes the number that it spells."""
    text = str(value)
    cells = [text, text.strip(), text.lower(), text.upper(), text.capitalize(), text.title()]
    cells += [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]
    spelled = int(value) if isinstance(value, bool) else number_in(value)
    if spelled is not None and abs(spelled) <= _LARGEST_EXACT:
        cells += [repr(float(spelled)).removesuffix(".0"), repr(float(spelled))]
    return cells
