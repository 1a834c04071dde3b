"""Finding the column that a user names."""

from collections.abc import Collection

from rulelens.errors import InputError, quote_some
from rulelens.schema.matching import match_columns

_MAX_LISTED_COLUMNS = 20


def find_column(name: str, columns: Collection[str], role: str) -> str:
    """Return the column that a name means, ignoring letter case and padding.

    Parameters
    ----------
    name : str
        The name as the user wrote it.
    columns : collection of str
        The table's column names.
    role : str
        What the column is wanted for, such as "the target". It appears in the error if there is no such column.
    """
    found = match_columns([name], columns)
    if not found:
        raise missing_column_error(name, columns, role)
    return found[name]


def missing_column_error(name: str, columns: Collection[str], role: str) -> InputError:
    """Return the error for a column that a file lacks. The parameters are those of `find_column`."""
    return InputError(
        f"there is no column {name!r} ({role}); the columns are {quote_some(columns, _MAX_LISTED_COLUMNS)}. "
        "If that is not the header, give --header-row or --separator"
    )
