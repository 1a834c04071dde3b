"""SQL that turns a database's cells into values as `Schema.encode` does, and that finds the cells it cannot read."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import NamedTuple

from rulelens._core.decimals import LARGEST_EXACT_INTEGER
from rulelens.exports.spellings import ASCII_TO_LOWER, PADDING, cells_that_mean, usual_spellings
from rulelens.exports.sql.syntax import check_distinct_as_text, constants, joined, number, string, string_list
from rulelens.schema import Feature, Spelling
from rulelens.schema.columns import CategoryColumn, groups_with_points, is_whole_with_points
from rulelens.schema.matching import NOT_A_CATEGORY, NOT_A_NUMBER, CategoryMatcher, folded, number_in, trimmed

# What is left of a number once these are trimmed is nothing, or the "e" of its exponent.
_NUMERALS = "+-.0123456789"


class SqlColumn(NamedTuple):
    """A database column as the rules read it.

    Attributes
    ----------
    value : str
        The expression for a cell's value, which is NULL if the value is missing.
    error_tests : list of str
        Conditions, of which any is true if the cell cannot be read.
    categories : list of list of str
        For each category, the constants that ``value`` may equal.
    """

    value: str
    error_tests: list[str]
    categories: list[list[str]]


class _TextNormaliser(NamedTuple):
    """A way to normalise text before comparing it.

    Attributes
    ----------
    template : str
        The SQL, with ``{}`` in place of the text.
    results : callable
        Returns what the SQL makes of a text. There may be several results, since the engines differ.
    """

    template: str
    results: Callable[[str], list[str]]

    def all_results(self, texts: Iterable[str]) -> list[str]:
        """Return the distinct results for any of the texts."""
        return _distinct(chain.from_iterable(map(self.results, texts)))


def _trimmed_lower_forms(text: str) -> list[str]:
    """Return what ``LOWER(TRIM(text))`` may give. SQLite lowers only ASCII letters, and the other engines all."""
    text = text.strip(PADDING)
    letter_by_letter = "".join(letter.lower()[0] for letter in text)
    return [text.lower(), letter_by_letter, text.translate(ASCII_TO_LOWER)]


_TRIM_AND_LOWER = _TextNormaliser(f"LOWER(TRIM({{}}, '{PADDING}'))", _trimmed_lower_forms)
_TRIM = _TextNormaliser(f"TRIM({{}}, '{PADDING}')", lambda text: [text.strip(PADDING)])
_UNCHANGED = _TextNormaliser("{}", lambda text: [text])

# For each function with which a `CategoryMatcher` normalises text: its counterpart in SQL, and the stricter ones.
_NORMALISERS: dict[Callable[[str], str], list[_TextNormaliser]] = {
    folded: [_TRIM_AND_LOWER, _TRIM, _UNCHANGED],
    trimmed: [_TRIM, _UNCHANGED],
    str: [_UNCHANGED],
}


def read_column(column: str, feature: Feature, spelling: Spelling, needs_missing: bool) -> SqlColumn:
    """Return the SQL that reads a feature from a database.

    Parameters
    ----------
    column : str
        The SQL that names the feature's column.
    feature : Feature
        The feature.
    spelling : Spelling
        How the training data wrote its cells.
    needs_missing : bool
        Whether any test tells a missing category from an unseen one.
    """
    if feature.kind != "category":
        return _number_column(column, feature, spelling)
    if _has_numeric_categories(feature):
        categories = [[constant] for constant in constants(feature.categories)]
        return _number_column(column, feature, spelling)._replace(categories=categories)
    return _text_column(column, feature, spelling, needs_missing)


def read_flag(column: str, spelling: Spelling) -> SqlColumn:
    """Return the SQL that reads a dummy column as 1, 0 or NULL."""
    markers = _missing_number_markers(spelling)
    # Only as text can every engine read both a BOOLEAN column and a numeric one.
    cell = f"LOWER(TRIM(COALESCE(CAST({column} AS TEXT), '')))"
    is_unset = f"TRIM({cell}, '+-.0') IN ('', 'e', 'false')"
    value = f"CASE WHEN {cell} IN {string_list(markers)} THEN NULL\n    WHEN {is_unset} THEN 0 ELSE 1 END"
    words = [marker.strip(_NUMERALS) for marker in markers]
    readable = string_list(_distinct(["e", "false", "true", *words]))
    return SqlColumn(value, [f"TRIM({cell}, '{_NUMERALS}') NOT IN {readable}"], categories=[])


def read_dummies(flags: Mapping[str, str], feature: Feature) -> SqlColumn:
    """Return the SQL that finds a category, given the name of the `read_flag` of each of its dummy columns."""
    check_distinct_as_text(feature.categories)
    texts = [str(category) for category in feature.categories]
    unseen = string("?" + max(texts, key=len))  # It is longer than any category.
    result_of = dict(zip(feature.levels, map(string, texts), strict=True))
    set_count = joined(list(flags.values()), " + ")
    lines = [f"CASE COALESCE({set_count}, -1)", "WHEN -1 THEN NULL", f"WHEN 0 THEN {result_of.get('', unseen)}"]
    lines.append("WHEN 1 THEN CASE")
    lines += [f"  WHEN {flag} = 1 THEN {result_of.get(name, 'NULL')}" for name, flag in flags.items()]
    lines.append(f"END ELSE {unseen} END")
    return SqlColumn("\n    ".join(lines), error_tests=[], categories=[[string(text)] for text in texts])


def absent_column_tests(name: str, column: str, feature: Feature, spelling: Spelling) -> list[str]:
    """Return the further error tests that stop a query in SQLite if a column is absent.

    The other engines refuse an unknown name. SQLite reads ``"age"`` as the text ``age`` if there is no such column.

    Parameters
    ----------
    name : str
        The column's name in the database.
    column : str
        The same name as a quoted identifier.
    feature : Feature
        The feature that the column holds.
    spelling : Spelling
        How the training data wrote its cells.
    """
    if feature.kind != "category" or feature.levels or _has_numeric_categories(feature):
        is_marker = name.strip().lower() in _missing_number_markers(spelling)
        if number_in(name) is None and not is_marker:
            return []  # The test for a cell that is no number already catches the name.
    elif folded(name) not in {folded(str(category)) for category in feature.categories}:
        return [f"CAST({column} AS TEXT) = {string(name)}"]
    # The name is also a valid cell, so its value cannot show that the column is absent.
    return [_sqlite_only_reference(name)]


def _sqlite_only_reference(name: str) -> str:
    """Return a false condition that SQLite refuses to compile if the column is absent.

    A name in backticks is always a column, but only SQLite knows that syntax, so it is hidden from the other engines.
    Their block comments nest, while SQLite's end at the first ``*/``. They therefore stay in a comment until the end
    of the line, whose closing marks SQLite in turn skips as a ``--`` comment.
    """
    backticked = "`" + name.replace("`", "``") + "`"
    # The name may itself hold comment marks. It cannot close more comments than it has asterisks.
    opened_count = 1 + name.count("*")
    marks_in_name = re.findall(r"/\*|\*/", name)
    unclosed_count = opened_count + marks_in_name.count("/*") - marks_in_name.count("*/")
    openings = "/* " * opened_count
    closings = " */" * unclosed_count
    return f"FALSE {openings}/* SQLite only */ OR TYPEOF({backticked}) = '' --{closings}\n"


def _has_numeric_categories(feature: Feature) -> bool:
    """Say whether a feature's categories are all numbers that a float64 holds exactly."""
    if not feature.categories:
        return False
    if any(isinstance(category, str | bool) for category in feature.categories):
        return False
    return max(map(abs, feature.categories)) <= LARGEST_EXACT_INTEGER


def _missing_number_markers(spelling: Spelling) -> list[str]:
    """Return, in lower case, the texts that mark a missing number and are no numbers themselves."""
    words = [marker for marker in spelling.missing if number_in(marker) is None]
    return _distinct(["", *_TRIM_AND_LOWER.all_results(words), *NOT_A_NUMBER])


def _number_column(column: str, feature: Feature, spelling: Spelling) -> SqlColumn:
    # Without the cast, DuckDB would compare a FLOAT column in float32.
    as_float = f"CAST({column} AS DOUBLE PRECISION)"
    as_text = f"LOWER(TRIM(CAST({column} AS TEXT)))"
    # The other engines refuse to cast a text that is no number. SQLite makes 0 of it, which then differs from the
    # cell. A whole number that is too long for a float also differs from its cast, but is valid.
    is_text = f"{column} <> {as_float} AND ABS({as_float}) < {LARGEST_EXACT_INTEGER}"
    is_no_marker = f"{as_text} NOT IN {string_list(_missing_number_markers(spelling))}"
    error_tests = [f"{is_text} AND {is_no_marker}"]

    # If the training data wrote 8500 as 8.500, SQL would read such a cell as 8.5.
    if is_whole_with_points(feature, spelling):
        error_tests.append(f"{as_text} LIKE '%.%' AND {as_text} NOT LIKE '%.0' AND {is_no_marker}")
    elif groups_with_points(feature, spelling):
        error_tests.append(f"{as_text} LIKE '%.__0' AND {is_no_marker}")

    # DuckDB and PostgreSQL rank NaN above every number, so it must become NULL.
    value = f"NULLIF({as_float}, 'NaN')"
    for marker in spelling.missing_numbers:
        value = f"NULLIF({value}, {number(marker)})"
    return SqlColumn(f"CASE WHEN {is_text} THEN NULL ELSE {value} END", error_tests, categories=[])


def _text_column(column: str, feature: Feature, spelling: Spelling, needs_missing: bool) -> SqlColumn:
    check_distinct_as_text(feature.categories)
    matcher = CategoryColumn(feature, spelling).matcher
    normaliser, texts_by_category = _loosest_normaliser(feature, matcher)
    cell = f"CAST({column} AS TEXT)"
    value = normaliser.template.format(cell)
    if needs_missing or matcher.missing is not None:
        is_missing = _missing_category_test(cell, value, chain.from_iterable(texts_by_category), spelling)
        value = f"CASE WHEN {is_missing} THEN NULL ELSE {value} END"
    if matcher.missing is not None:
        substitute = texts_by_category[feature.categories.index(matcher.missing)][0]
        value = f"COALESCE({value}, {string(substitute)})"
    categories = [list(map(string, texts)) for texts in texts_by_category]
    return SqlColumn(value, error_tests=[], categories=categories)


def _loosest_normaliser(feature: Feature, matcher: CategoryMatcher) -> tuple[_TextNormaliser, list[list[str]]]:
    """Return the loosest normaliser that keeps the categories apart in every engine, and its texts for each one."""
    cells_by_category = [cells_that_mean(category, matcher) for category in feature.categories]
    for normaliser in _NORMALISERS[matcher.normalise]:
        texts_by_category = [normaliser.all_results(cells) for cells in cells_by_category]
        all_texts = list(chain.from_iterable(texts_by_category))
        if len(set(all_texts)) == len(all_texts):
            break
    return normaliser, texts_by_category


def _missing_category_test(cell: str, value: str, category_texts: Iterable[str], spelling: Spelling) -> str:
    """Write the test for a cell that marks a missing value. A marker such as ``NA`` does not, if it is a category."""
    words = list(NOT_A_CATEGORY)
    for marker in spelling.missing:
        words += usual_spellings(marker)
    markers = _TRIM_AND_LOWER.all_results(words)
    test = f"{_TRIM_AND_LOWER.template.format(cell)} IN {string_list(markers)}"

    marker_set = set(markers)
    exceptions = _distinct(text for text in category_texts if marker_set.intersection(_trimmed_lower_forms(text)))
    if exceptions:
        test += f" AND {value} NOT IN {string_list(exceptions)}"
    return test


def _distinct(texts: Iterable[str]) -> list[str]:
    """Drop repeats and keep the order, so that the export is the same in every process."""
    return list(dict.fromkeys(texts))
