"""The whole SQL expression, which checks a row's cells, turns them into values, and applies the rules to those."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rulelens.errors import InputError, quote_some
from rulelens.exports.limits import check_code_size
from rulelens.exports.notes import WORD_COLUMNS_NOTE
from rulelens.exports.sql.column_values import SqlColumn, absent_column_tests, read_column
from rulelens.exports.sql.decision import SqlDecisionWriter
from rulelens.exports.sql.syntax import identifier, joined
from rulelens.rules.conditions import atoms
from rulelens.rules.graph import Graph
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema

# The engines share no function that raises an error, but all of them overflow on ABS(-2**63).
_LARGEST_INTEGER = 2**63 - 1
_OVERFLOW_NOTE = "An overflow error means that a column is absent, or that a number is not written as 1234.5."


def to_sql(rules: RuleModel, table: str | None, columns: Mapping[str, str]) -> str:
    """Return one CASE expression that gives the class of a row.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    table : str or None
        The name with which to qualify each column.
    columns : mapping
        For each feature whose column has another name in the database, that name.
    """
    check_code_size(rules.graph, "SQL")
    schema = rules.schema
    used = rules.graph.features
    names = _database_names(schema, used, columns)
    identifiers = {index: identifier(names[index]) for index in used}
    sql_columns, error_tests = _read_columns(rules, names, table)
    suffix = _unused_suffix([*names, table or ""])

    decision = SqlDecisionWriter(rules, identifiers, sql_columns, suffix).lines()
    if not used:
        text = "\n".join(decision)
        return text if text.startswith("CASE") else f"CASE WHEN TRUE THEN {text} END"

    lines = [f"CASE /* {_OVERFLOW_NOTE} */"]
    if any(schema[index].kind == "word" for index in used):
        lines.append(f"/* {WORD_COLUMNS_NOTE} */")
    lines += _overflow_on_error(error_tests)
    # A table of one row gives each value the name of its column, so that the rules can use the user's names.
    values_table = f"cells{suffix}"
    lines += [
        f"THEN (WITH {values_table}({', '.join(identifiers.values())}) AS (SELECT",
        ",\n".join(f"  {column.value}" for column in sql_columns.values()),
        # Without the limit, PostgreSQL would copy a value's expression into each of its tests.
        "  LIMIT 1) SELECT",
        "",
        *decision,
        "",
        f"FROM {values_table})",
        "END",
    ]
    return "\n".join(lines)


def _database_names(schema: Schema, used: Sequence[int], renamed: Mapping[str, str]) -> list[str]:
    """Return each feature's name in the database, and refuse those in use that SQL cannot tell apart."""
    unknown = renamed.keys() - set(schema.names)
    if unknown:
        raise InputError(f"columns= renames {quote_some(sorted(unknown))}, which the rules' data does not have")
    names = [renamed.get(name, name) for name in schema.names]

    # The engines ignore the case of ASCII letters only, as `bytes.lower` does.
    folded_names = [name.encode().lower() for name in names]
    counts = Counter(folded_names)
    unusable = [names[index] for index in used if not names[index] or counts[folded_names[index]] > 1]
    if unusable:
        raise InputError(
            f"SQL cannot name the column {quote_some(unusable)}, which is empty or differs from another only in case; "
            "give its name in the database with columns= or --column"
        )
    return names


def _read_columns(rules: RuleModel, names: Sequence[str], table: str | None) -> tuple[dict[int, SqlColumn], list[str]]:
    """Return how each feature in the rules is read, and the tests for a row that cannot be read."""
    spelling = rules.schema.spelling
    tested_for_missing = _features_tested_for_missing(rules.graph)
    sql_columns = {}
    error_tests = []
    for index in rules.graph.features:
        feature = rules.schema[index]
        column = identifier(names[index])
        if table is None:
            error_tests += absent_column_tests(names[index], column, feature, spelling)
        else:
            column = f"{identifier(table)}.{column}"
        sql_columns[index] = read_column(column, feature, spelling, index in tested_for_missing)
        error_tests += sql_columns[index].error_tests
    return sql_columns, error_tests


def _features_tested_for_missing(graph: Graph) -> set[int]:
    features: set[int] = set()
    for condition in graph.conditions:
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
    any_error = joined(error_tests, "\n  OR ") or "FALSE"
    return [
        f"WHEN ABS(-{_LARGEST_INTEGER} - CASE WHEN",
        f"  {any_error}",
        "  THEN 1 ELSE 0 END) > 0",
    ]
