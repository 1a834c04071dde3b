"""How SQL turns a database's cells into values, as `Schema.encode` does, and which cells it must refuse."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

from rulelens.exports.sql.literals import constants, number, string, strings
from rulelens.schema import Feature, Spelling
from rulelens.schema.columns import groups_with_points, is_whole_with_points
from rulelens.schema.matching import NOT_A_CATEGORY, NOT_A_NUMBER, CategoryMatcher, folded, number_in, trimmed

_PADDING = " \t\N{NO-BREAK SPACE}"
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


def read_column(column: str, feature: Feature, spelling: Spelling, needs_missing: bool) -> SqlColumn:
    """Return how to read a feature from a database.

    Parameters
    ----------
    column : the SQL expression that names the feature's column
    feature, spelling : from the rules' schema
    needs_missing : whether any test treats a missing category otherwise than an unseen one
    """
    if feature.kind != "category":
        return _number_column(column, feature, spelling)
    if _holds_number_codes(feature):
        categories = [[constant] for constant in constants(feature.categories)]
        return _number_column(column, feature, spelling)._replace(categories=categories)
    return _text_column(column, feature, spelling, needs_missing)


def absence_tests(name: str, column: str, feature: Feature, spelling: Spelling) -> list[str]:
    """Return what shows, beside a column's other faults, that SQLite has read an absent column's name as a text."""
    is_read_as_number = feature.kind != "category" or _holds_number_codes(feature)
    if is_read_as_number and number_in(name) is None and name.strip().lower() not in _number_markers(spelling):
        return []
    if not is_read_as_number and folded(name) not in {folded(str(category)) for category in feature.categories}:
        return [f"CAST({column} AS TEXT) = {string(name)}"]
    # The name is also a real value. Backticks always name a column, but only SQLite knows them. The other engines
    # skip this line, because their comments nest; it opens enough of them that none in the name can end the last.
    backticked = "`" + name.replace("`", "``") + "`"
    marks = re.findall(r"/\*|\*/", name)
    opened = 1 + name.count("*")
    still_open = opened + marks.count("/*") - marks.count("*/")
    return [f"FALSE {'/* ' * opened}/* SQLite only */ OR TYPEOF({backticked}) = '' --{' */' * still_open}\n"]


def _holds_number_codes(feature: Feature) -> bool:
    """Return whether a feature's categories are all numbers that a float64 holds exactly."""
    are_numbers = not any(isinstance(category, str | bool) for category in feature.categories)
    return bool(feature.categories) and are_numbers and max(map(abs, feature.categories)) <= _LARGEST_EXACT


def _number_markers(spelling: Spelling) -> list[str]:
    """Return, in lower case, the texts that mark a missing number."""
    words = [marker for marker in spelling.missing if number_in(marker) is None]
    return list(dict.fromkeys(["", *(form for word in words for form in _lower_cased(word)), *NOT_A_NUMBER]))


def _number_column(column: str, feature: Feature, spelling: Spelling) -> SqlColumn:
    # Without the cast, DuckDB would compare a FLOAT column in float32.
    cast = f"CAST({column} AS DOUBLE PRECISION)"
    # The other engines refuse to cast a text that is no number. SQLite makes 0 of it, which then differs from the
    # text; so does a whole number that is too long for a float.
    is_text = f"{column} <> {cast} AND ABS({cast}) < {_LARGEST_EXACT}"
    text = f"LOWER(TRIM(CAST({column} AS TEXT)))"
    is_no_marker = f"{text} NOT IN {strings(_number_markers(spelling))}"
    faults = [f"{is_text} AND {is_no_marker}"]
    if is_whole_with_points(feature, spelling):
        faults.append(f"{text} LIKE '%.%' AND {text} NOT LIKE '%.0' AND {is_no_marker}")
    elif groups_with_points(feature, spelling):
        faults.append(f"{text} LIKE '%.__0' AND {is_no_marker}")

    # DuckDB and PostgreSQL rank NaN above every number.
    value = f"NULLIF({cast}, 'NaN')"
    for marker in spelling.missing_numbers:
        value = f"NULLIF({value}, {number(marker)})"
    return SqlColumn(f"CASE WHEN {is_text} THEN NULL ELSE {value} END", faults, [])


def _text_column(column: str, feature: Feature, spelling: Spelling, needs_missing: bool) -> SqlColumn:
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
    if needs_missing or matcher.missing is not None:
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
