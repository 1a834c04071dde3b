"""Reading the target column, and telling whether it holds classes or numbers to predict."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulelens._core.decimals import number_text, rounded
from rulelens._core.matrix import Array
from rulelens.data.column_notes import notes_on_outliers, notes_on_similar_categories
from rulelens.data.data_settings import CLASSIFICATION, REGRESSION
from rulelens.data.readers.arrow_columns import declared_kind
from rulelens.data.readers.cells import QUOTED_CHARACTERS, CellReader, ParsedNumbers
from rulelens.data.readers.columns import FEW_REMARKS, is_digit_codes
from rulelens.data.readers.labels import read_labels
from rulelens.errors import InputError, counted
from rulelens.schema.kinds import looks_continuous
from rulelens.schema.matching import number_in

# Up to this many different whole numbers may be the codes of classes, such as regions or products.
_MAX_CLASS_CODES = 100
# Up to this many different numbers are classes even in a table so short that few of them recur.
_CLASSES_IN_ANY_TABLE = 5
_MAX_LISTED_ROWS = 5


class Target(NamedTuple):
    """The target's values.

    Attributes
    ----------
    is_filled : ndarray
        A mask of the rows that have a value.
    labels : ndarray
        The class or the number of each of those rows.
    notes : list of str
        Lines for the user on how the column was read.
    number_name : str or None
        The column's name, if it holds numbers to predict.
    """

    is_filled: Array
    labels: Array
    notes: list[str]
    number_name: str | None = None


def read_target(cells: CellReader, name: str, given_type: str | None, task: str | None) -> Target:
    """Read the target column for a task.

    Parameters
    ----------
    cells : CellReader
        The table.
    name : str
        The target column.
    given_type : str or None
        The user's ``--type`` for the column. Any type but ``"number"`` makes its values classes.
    task : {"classification", "regression"} or None
        The user's ``--task``. By default, the column's values decide.

    Returns
    -------
    Target

    Raises
    ------
    InputError
        If the values do not fit the task, or if no task is given and they fit both.

    Examples
    --------
    >>> import pyarrow as pa
    >>> from rulelens.data.data_settings import FileSettings
    >>> cells = CellReader(pa.table({"dose": ["0,5", "2", None]}), FileSettings())
    >>> read_target(cells, "dose", None, "regression").labels.tolist()
    [0.5, 2.0]
    """
    if given_type not in (None, "number"):
        if task == REGRESSION:
            raise InputError(
                f"--task regression predicts a number, but --type {name}={given_type} makes the target's values "
                "classes; leave out one of the two"
            )
        task = CLASSIFICATION

    if task == REGRESSION or (task is None and _has_many_numbers(cells, name)):
        parsed = cells.parse_numbers(name)
        if task is None:
            _refuse_possible_codes(name, parsed.values)
        return _read_numbers(cells, name, parsed)
    return _read_classes(cells, name, given_type, may_be_numbers=task is None)


def _refuse_possible_codes(name: str, values: Array) -> None:
    """Ask for the task, unless varied numbers are plainly amounts to predict."""
    numbers = values[np.isfinite(values)]
    distinct = np.unique(numbers)
    has_fractions = (distinct % 1 > 0).any()
    if has_fractions or len(distinct) > _MAX_CLASS_CODES or (looks_continuous(numbers) and _seldom_recur(numbers)):
        return
    raise InputError(
        f"the target {name!r} holds {len(distinct):,} different whole numbers, {_range_text(distinct)}, which may be "
        "amounts or the codes of classes; give --task regression to predict the number, or --task classification "
        "if each is a class"
    )


def _has_many_numbers(cells: CellReader, name: str) -> bool:
    """Return whether a column holds numbers, perhaps with faulty cells, that are too varied to pass for classes."""
    if declared_kind(cells.table.field(name)) == "category":
        return False
    # Classes such as "1,500" need no decimal mark, so an unclear one must not stop us yet.
    settings = replace(cells.settings, decimal=cells.settings.decimal or ".")
    parsed = CellReader(cells.table.select([name]), settings).parse_numbers(name)
    numbers = parsed.values[np.isfinite(parsed.values)]
    if not len(numbers) or is_digit_codes(cells, name, numbers):
        return False
    if len(numbers) <= np.count_nonzero(parsed.is_non_numeric):
        # One remark such as "unknown" may fill most rows of a column of measurements.
        words = np.unique(cells.distinct(name).codes[parsed.is_non_numeric])
        return len(words) <= FEW_REMARKS and looks_continuous(numbers) and _seldom_recur(numbers)
    count_up = (np.diff(np.unique(numbers)) == 1).all()
    return looks_continuous(numbers) or (_seldom_recur(numbers) and not count_up)


def _seldom_recur(numbers: Array) -> bool:
    return len(np.unique(numbers)) > max(_CLASSES_IN_ANY_TABLE, len(numbers) / 2)


def _read_numbers(cells: CellReader, name: str, parsed: ParsedNumbers) -> Target:
    if parsed.is_non_numeric.any() and np.isnan(parsed.values).all():
        first_cell = cells.distinct(name).strings[0]
        raise InputError(
            f"a regression needs numbers, but the target {name!r} holds none, only text such as "
            f"{first_cell[:QUOTED_CHARACTERS]!r}; choose another --target, or train a classifier with "
            "--task classification"
        )
    try:
        cells.require_finite(name, parsed, role="the target")
    except InputError as error:
        raise InputError(f"{error}, or --task classification if its values are classes") from None
    is_filled = ~np.isnan(parsed.values)
    _require_values(is_filled, name)
    numbers = parsed.values[is_filled]

    notes = []
    if not is_filled.all():
        empty_rows = cells.row_numbers[~is_filled]
        notes.append(f"left out: {counted(len(empty_rows), 'row')} where {name} is missing ({_rows_text(empty_rows)})")
    notes.append(f"target: {name}, a number {_range_text(numbers)}")
    notes += notes_on_outliers(name, numbers)
    return Target(is_filled, numbers, notes, number_name=name)


def _read_classes(cells: CellReader, name: str, given_type: str | None, may_be_numbers: bool) -> Target:
    column = read_labels(cells, name, given_type)
    is_filled = column.notna()
    _require_values(is_filled, name)

    notes = []
    if not is_filled.all():
        unlabelled_rows = counted(int(np.count_nonzero(~is_filled)), "row")
        notes.append(f"left out: {unlabelled_rows} without a label")
    notes.append(f"target: {name}")
    class_count = len(column.categories)
    if may_be_numbers and class_count > 2 and all(number_in(str(label)) is not None for label in column.categories):
        notes.append(
            f"each of its {class_count:,} numbers is a class; to predict it as a number, give --task regression"
        )
    notes += notes_on_similar_categories(name, column)

    # Strings stay Python objects, where NumPy would pad them to one width. Numbers and booleans get their own type.
    are_objects = column.categories.dtype.kind == "O"
    classes = np.array(column.categories.tolist(), dtype=object if are_objects else None)
    return Target(is_filled, classes[column.codes[is_filled]], notes)


def _require_values(is_filled: Array, name: str) -> None:
    if not is_filled.any():
        raise InputError(f"the target column {name!r} is empty")


def _range_text(numbers: Array) -> str:
    return f"from {_short_text(numbers.min())} to {_short_text(numbers.max())}"


def _short_text(number: float) -> str:
    return number_text(rounded(number, 7))


def _rows_text(row_numbers: Array) -> str:
    listed = [str(number) for number in row_numbers[:_MAX_LISTED_ROWS]]
    if len(row_numbers) > _MAX_LISTED_ROWS:
        listed.append("...")
    return f"data row{'s' if len(row_numbers) > 1 else ''} {', '.join(listed)}"
