"""SQL that finds words and phrases in a column of raw text, exactly as `rulelens.schema.words` does.

An engine's own ideas of a letter and of lower case depend on its version and locale, so the SQL spells both out from
Python's tables. Only Unicode normalisation is left to the engine, since the standard fixes its result for good.
"""

import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from rulelens.errors import InputError
from rulelens.exports.sql.syntax import number, string
from rulelens.exports.words import Word
from rulelens.schema.words import NUMBER, RARE, WORD_OR_BREAK, normalised

ENGINES = ("duckdb", "postgresql", "sqlite")

# Parts the entries of a table that is written as one text. No character's normal form holds it.
_SEPARATOR = "§"
# The general categories of unassigned, private and surrogate code points.
_UNASSIGNED = ("Cn", "Co", "Cs")
_SIGMA = "\N{GREEK CAPITAL LETTER SIGMA}"
_FINAL_SIGMA = "\N{GREEK SMALL LETTER FINAL SIGMA}"
_WORD_COLUMNS_ADVICE = (
    "Use to_python(), or pass word_columns=True (--word-columns) for SQL that reads a column for each word, as "
    "rules.feature_values(X) and rulelens export --rows make them"
)


class _Dialect(NamedTuple):
    """How an engine normalises a text to NFKC, and how its regular expressions write a code point."""

    normalised: Callable[[str], str]
    escape: str


def check_matchable(words: Iterable[tuple[Word, bool]], engine: str | None) -> None:
    """Refuse words that an engine cannot find exactly. Each comes with whether more than its presence matters."""
    for word, is_measured in words:
        reason = _obstacle(word, is_measured)
        if reason:
            raise InputError(f"SQL cannot match these rules in raw text: {reason}. {_WORD_COLUMNS_ADVICE}")
    if engine is None:
        raise InputError(
            "the engines differ in how they match words in raw text; pass engine='duckdb' or engine='postgresql' "
            f"(--engine). SQLite cannot do it exactly. {_WORD_COLUMNS_ADVICE}"
        )
    if engine not in _DIALECTS:
        raise InputError(
            "SQLite cannot match words in raw text exactly: it has no regular expressions or Unicode normalisation, "
            f"and knows the case of ASCII letters only. DuckDB and PostgreSQL can. {_WORD_COLUMNS_ADVICE}"
        )


def _obstacle(word: Word, is_measured: bool) -> str:
    assert word.vocabulary is not None
    if word.vocabulary.analyser.language:
        return "they test stems, and no engine is sure to have the same stemmer"
    if word.is_ngram:
        return "they test character n-grams, and only words and phrases are matched"
    if word.term == RARE or NUMBER in word.term:
        return f"they test {word.term}, and only words and phrases that are spelt out are matched"
    if is_measured and word.measure == "ratio":
        return "TF-IDF needs the count of a text's most frequent word, and only the rules' own words are matched"
    if is_measured and word.measure == "count" and word.is_phrase:
        return "they count a phrase, whose occurrences may overlap"
    return ""


def spaced_words(column: str, words: Sequence[Word], engine: str) -> str:
    """Return SQL for a text's words with a space around each, and a further space wherever a phrase must end.

    Parameters
    ----------
    column : str
        The SQL that names the text column.
    words : sequence of Word
        The words that will be sought. Only their letters are put in lower case.
    engine : {"duckdb", "postgresql"}
        The engine.
    """
    dialect = _DIALECTS[engine]
    alphabet = set("".join(word.term for word in words))
    text = dialect.normalised(f"COALESCE(CAST({column} AS TEXT), '')")
    lowered = _lowered(text, alphabet, dialect)
    # The closing mark uses up any spaces at the end, and leaves one after the last word.
    replaced = f"REGEXP_REPLACE({lowered} || '!',\n    {string(_token_pattern(dialect))}, ' \\1', 'g')"
    return f"REPLACE({replaced}, '-', ' ')"


def word_value(spaced: str, word: Word, is_measured: bool) -> str:
    """Return SQL for a word's feature, given the name of the `spaced_words`."""
    sought = string(f" {word.term} ")
    if not is_measured or word.measure == "has":
        return f"CASE WHEN STRPOS({spaced}, {sought}) > 0 THEN {number(word.weight)} ELSE 0 END"
    # With the spaces doubled, two occurrences in a row do not share one.
    parts = f"STRING_TO_ARRAY(REPLACE({spaced}, ' ', '  '), {sought})"
    return f"CAST(ARRAY_LENGTH({parts}, 1) - 1 AS DOUBLE PRECISION) * {number(word.weight)}"


@cache
def _token_pattern(dialect: _Dialect) -> str:
    """Return a pattern for spaces and then either words joined by hyphens, which it captures, or another character."""
    characters = _assigned_characters()
    letters = _class_members("".join(WORD_OR_BREAK.findall(" ".join(characters))), dialect)
    digit = f"[{_class_members(filter(str.isdecimal, characters), dialect)}]"
    spaces = _class_members(filter(str.isspace, characters), dialect)
    # DuckDB cannot look behind, so a point or comma between digits is taken together with the digit before it.
    unit = f"(?:{digit}(?:[.,]{digit})*|[{letters}])"
    return f"[{spaces}]*(?:({unit}(?:['-]?{unit})*)|[^{spaces}])"


def _lowered(text: str, alphabet: set[str], dialect: _Dialect) -> str:
    """Return SQL that finishes `normalised` for the characters that it would turn into those of an alphabet."""
    if alphabet & {_FINAL_SIGMA, _SIGMA.lower()}:
        text = f"REGEXP_REPLACE({text},\n    {string(_final_sigma_pattern(dialect))}, '\\1{_FINAL_SIGMA}\\2', 'g')"
    replacements = {}
    for character, lower in _lower_forms().items():
        # The apostrophe also decides where other words end.
        if alphabet.issuperset(lower) or lower == "'":
            replacements[character] = lower
    for character in [character for character, lower in replacements.items() if len(lower) > 1]:
        text = f"REPLACE({text}, {string(character)}, {string(replacements.pop(character))})"
    return f"TRANSLATE({text},\n    {string(''.join(replacements))}, {string(''.join(replacements.values()))})"


@cache
def _lower_forms() -> dict[str, str]:
    """Return what `normalised` makes of each character that NFKC keeps, where that is something else."""
    kept = (character for character in _assigned_characters() if unicodedata.is_normalized("NFKC", character))
    return {character: lower for character in kept if (lower := normalised(character)) != character}


@cache
def _final_sigma_pattern(dialect: _Dialect) -> str:
    """Return a pattern for a capital sigma that follows a cased letter and precedes none, whatever marks intervene."""
    characters = _assigned_characters()
    cased = {character for character in characters if f"{character}{_SIGMA}".lower().endswith(_FINAL_SIGMA)}
    reach_back = {character for character in characters if f"a{character}{_SIGMA}".lower().endswith(_FINAL_SIGMA)}
    letters = _class_members(cased, dialect)
    marks = _class_members(reach_back - cased, dialect)
    return f"([{letters}][{marks}]*){_SIGMA}([{marks}]*(?:[^{letters}{marks}]|$))"


@cache
def _assigned_characters() -> str:
    """Return the characters that can be letters, digits, spaces or marks, or have another normal form."""
    every_character = map(chr, range(sys.maxunicode + 1))
    return "".join(character for character in every_character if unicodedata.category(character) not in _UNASSIGNED)


def _class_members(characters: Iterable[str], dialect: _Dialect) -> str:
    """Write characters as the ranges inside a regular expression's square brackets."""
    codes = sorted(map(ord, characters))
    members = []
    for _, run in groupby(enumerate(codes), key=lambda numbered: numbered[1] - numbered[0]):
        first, *others = (code for _, code in run)
        ends = [first, *others[-1:]]
        members.append("-".join(_escaped(code, dialect) for code in ends))
    return "".join(members)


def _escaped(code: int, dialect: _Dialect) -> str:
    character = chr(code)
    is_plain = character.isalnum() and unicodedata.is_normalized("NFC", character)
    return character if is_plain else dialect.escape.format(code)


def _normalised_in_duckdb(text: str) -> str:
    """DuckDB has only NFC, so the characters that NFKC also replaces are first looked up in a table."""
    sources, targets = _compatibility_table()
    target = f"STRING_SPLIT(\n    {string(targets)}, '{_SEPARATOR}')[STRPOS(\n    {string(sources)}, c)]"
    replaced = f"ARRAY_TO_STRING([COALESCE({target}, c) FOR c IN STRING_SPLIT({text}, '')], '')"
    return f"CASE WHEN STRLEN({text}) = LENGTH({text}) THEN {text} ELSE NFC_NORMALIZE({replaced}) END"


@cache
def _compatibility_table() -> tuple[str, str]:
    """Return the characters that NFKC and NFC treat differently, and their replacements with separators between."""
    sources = [
        character
        for character in _assigned_characters()
        if unicodedata.normalize("NFKD", character) != unicodedata.normalize("NFD", character)
    ]
    return "".join(sources), _SEPARATOR.join(unicodedata.normalize("NFKC", source) for source in sources)


_DIALECTS = {
    "duckdb": _Dialect(_normalised_in_duckdb, r"\x{{{:x}}}"),
    "postgresql": _Dialect(lambda text: f"NORMALIZE({text}, NFKC)", r"\U{:08x}"),
}
