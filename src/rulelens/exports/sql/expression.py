"""The whole SQL expression, which checks a row's cells, turns them into values, and applies the rules to those."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rulelens._core.validation import require_choice
from rulelens.errors import InputError, quote_some
from rulelens.exports.limits import check_code_size
from rulelens.exports.notes import WORD_COLUMNS_NOTE, bounds_notes, decision_notes, target_notes
from rulelens.exports.sql.column_values import SqlColumn, absent_column_tests, read_column, read_dummies, read_flag
from rulelens.exports.sql.decision import SqlDecisionWriter
from rulelens.exports.sql.syntax import LARGEST_INTEGER, comment, identifier, joined
from rulelens.exports.sql.words import ENGINES, check_matchable, spaced_words, word_value
from rulelens.exports.words import Word, measured_features, tests_and_formulas, word_at
from rulelens.rules.conditions import atoms
from rulelens.rules.graph import Graph
from rulelens.rules.model import RuleModel

RESULTS = ("class", "number", "rule", "score")

# PostgreSQL cuts a name after so many bytes.
_LONGEST_NAME = 63
_OVERFLOW_NOTE = "An overflow error means that a column is absent, or that a number is not written as 1234.5."


def to_sql(
    rules: RuleModel,
    table: str | None,
    columns: Mapping[str, str],
    *,
    engine: str | None,
    word_columns: bool | None,
    returns: str | None,
    score_of: Any,
) -> str:
    """Return one CASE expression that gives a row's answer, rule or score. `RuleSet.to_sql` has the parameters."""
    answer = "number" if rules.gives_number else "class"
    returns = answer if returns is None else returns
    require_choice("returns", returns, RESULTS)
    if returns in ("class", "number") and returns != answer:
        raise InputError(f"returns is {returns!r}, but these rules give a {answer}; leave it out")
    if score_of is not None and rules.gives_number:
        raise InputError(f"score_of={score_of!r} names a class, but these rules give a number; leave it out")
    if engine is not None:
        require_choice("engine", engine, ENGINES)
    if score_of is not None and returns != "score":
        raise InputError(f"score_of={score_of!r} chooses among a score's totals, so it needs returns='score'")
    check_code_size(rules.graph, "SQL")
    cells = _Cells(rules, table, columns, engine, word_columns)
    writer = SqlDecisionWriter(rules, cells.identifiers, cells.values, cells.suffix, gives_rule=returns == "rule")
    decision = writer.score_lines(score_of) if returns == "score" else writer.lines()
    if not cells.values:
        text = "\n".join(decision)
        return text if text.startswith("CASE") else f"CASE WHEN TRUE THEN {text} END"

    lines = [f"CASE {comment(_OVERFLOW_NOTE)}"]
    if returns == "number":
        lines += map(comment, [*target_notes(rules), *bounds_notes(rules)])
    lines += map(comment, decision_notes(rules))
    if cells.reads_word_columns:
        lines.append(comment(WORD_COLUMNS_NOTE))
    lines += _overflow_on_error(cells.error_tests)
    lines += ["THEN (WITH", *cells.tables(), "SELECT", "", *decision, "", f"FROM {cells.table_name})", "END"]
    return "\n".join(lines)


class _Cells:
    """How the features in the rules are read from a row of the database.

    Attributes
    ----------
    values : dict
        How each feature is read, by its index.
    identifiers : dict
        The quoted name of each feature's value in the table ``table_name``, by its index.
    error_tests : list of str
        Conditions, of which any is true if the row cannot be read.
    suffix : str
        Ends our own names, so that they hide none of the user's.
    reads_word_columns : bool
        Whether the database must have a column for each word.
    """

    def __init__(
        self,
        rules: RuleModel,
        table: str | None,
        renamed: Mapping[str, str],
        engine: str | None,
        word_columns: bool | None,
    ) -> None:
        schema = rules.schema
        used = rules.graph.features
        self._schema = schema
        self._table = table
        self._names = _database_names([*schema.names, *schema.columns], renamed)
        self._name_counts = Counter(map(_folded, self._names.values()))
        self.suffix = _unused_suffix([*self._names.values(), table or ""])
        self.table_name = f"cells{self.suffix}"
        self.values: dict[int, SqlColumn] = {}
        self.error_tests: list[str] = []
        # What several values are worked out from, by name: a text's words, or a dummy column's flag.
        self._parts: dict[str, str] = {}

        words = {index: word_at(schema, index) for index in used if schema[index].source}
        if word_columns is None:
            word_columns = engine is None and all(word.measure != "has" for word in words.values())
        if words and not word_columns:
            self._read_texts(words, measured_features(rules.graph, schema), engine)
        self.reads_word_columns = any(schema[index].kind == "word" and index not in self.values for index in used)
        tested_for_missing = _features_tested_for_missing(rules.graph)
        for index in used:
            if index not in self.values:
                self._read_feature(index, index in tested_for_missing)
        self.identifiers = {index: self._value_name(index) for index in self.values}

    def tables(self) -> list[str]:
        """Write tables of one row. They name each value, so that the rules can use the user's names."""
        values = [column.value for column in self.values.values()]
        if not self._parts:
            return [_one_row(self.table_name, self.identifiers.values(), values)]
        parts_table = f"prepared{self.suffix}"
        return [
            _one_row(parts_table, self._parts, self._parts.values()) + ",",
            _one_row(self.table_name, self.identifiers.values(), values, f"FROM {parts_table} "),
        ]

    def _read_texts(self, words: Mapping[int, Word], measured: set[int], engine: str | None) -> None:
        check_matchable(((word, index in measured) for index, word in words.items()), engine)
        assert engine is not None
        for number, vocabulary in enumerate(self._schema.vocabularies, start=1):
            own_words = {index: word for index, word in words.items() if word.vocabulary is vocabulary}
            if not own_words:
                continue
            spaced = f"words{number}{self.suffix}"
            self._parts[spaced] = spaced_words(self._column(vocabulary.column), list(own_words.values()), engine)
            for index, word in own_words.items():
                self.values[index] = SqlColumn(word_value(spaced, word, index in measured), [], [])

    def _read_feature(self, index: int, needs_missing: bool) -> None:
        feature = self._schema[index]
        spelling = self._schema.spelling
        columns = {name: self._column(name) for name in (feature.columns if feature.levels else [feature.name])}
        if self._table is None:
            for name, column in columns.items():
                self.error_tests += absent_column_tests(self._names[name], column, feature, spelling)
        if feature.levels:
            self.values[index] = read_dummies({name: self._flag(column) for name, column in columns.items()}, feature)
        else:
            self.values[index] = read_column(columns[feature.name], feature, spelling, needs_missing)
        self.error_tests += self.values[index].error_tests

    def _flag(self, column: str) -> str:
        """Read a dummy column once, and return the name of its flag."""
        name = f"flag{len(self._parts) + 1}{self.suffix}"
        flag = read_flag(column, self._schema.spelling)
        self._parts[name] = flag.value
        self.error_tests += flag.error_tests
        return name

    def _column(self, name: str) -> str:
        """Return the SQL that names a column of the database, and refuse one that SQL cannot tell from another."""
        own_name = self._names[name]
        if not self._is_distinct(own_name):
            raise InputError(
                f"SQL cannot name the column {own_name!r}, which is empty or differs from another only in case; "
                "give its name in the database with columns= or --column"
            )
        return identifier(own_name) if self._table is None else f"{identifier(self._table)}.{identifier(own_name)}"

    def _value_name(self, index: int) -> str:
        name = self._names[self._schema[index].name]
        is_usable = self._is_distinct(name) and len(name.encode()) <= _LONGEST_NAME
        return identifier(name) if is_usable else f"value{index}{self.suffix}"

    def _is_distinct(self, name: str) -> bool:
        return bool(name) and self._name_counts[_folded(name)] == 1


def _database_names(names: Sequence[str], renamed: Mapping[str, str]) -> dict[str, str]:
    """Return the name in the database of each of our features and columns."""
    unknown = renamed.keys() - set(names)
    if unknown:
        raise InputError(f"columns= renames {quote_some(sorted(unknown))}, which the rules' data does not have")
    return {name: renamed.get(name, name) for name in names}


def _folded(name: str) -> bytes:
    """The engines ignore the case of ASCII letters only, as `bytes.lower` does."""
    return name.encode().lower()


def _one_row(name: str, columns: Iterable[str], values: Iterable[str], source: str = "") -> str:
    # Without the limit, PostgreSQL would copy a value's expression into each of its uses.
    selected = ",\n".join(f"  {value}" for value in values)
    return f"{name}({', '.join(columns)}) AS (SELECT\n{selected}\n  {source}LIMIT 1)"


def _features_tested_for_missing(graph: Graph) -> set[int]:
    features: set[int] = set()
    for condition in tests_and_formulas(graph):
        features.update(atom.feature for atom in atoms(condition) if atom.missing)
    return features


def _unused_suffix(user_names: Sequence[str]) -> str:
    """Return a run of underscores with which none of the user's names ends."""
    suffix = "_"
    while any(name.endswith(suffix) for name in user_names):
        suffix += "_"
    return suffix


def _overflow_on_error(error_tests: Sequence[str]) -> list[str]:
    """Write a WHEN that stops the query if any of the tests is true, and that holds otherwise."""
    # The engines share no function that raises an error, but all of them overflow on ABS(-2**63).
    any_error = joined(error_tests, "\n  OR ") or "FALSE"
    return [
        f"WHEN ABS(-{LARGEST_INTEGER} - CASE WHEN",
        f"  {any_error}",
        "  THEN 1 ELSE 0 END) > 0",
    ]
