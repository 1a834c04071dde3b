"""Reading the target column as class labels."""

import pandas as pd
import pyarrow as pa

from rulelens.data.readers.categories import read_categories, read_numbers_as_categories
from rulelens.data.readers.cells import CellReader
from rulelens.errors import InputError, quote_some
from rulelens.schema.matching import number_in
from rulelens.schema.numbers import read_numbers


def read_labels(cells: CellReader, name: str, given_type: str | None) -> pd.Categorical:
    """Read a target column that holds classes.

    Parameters
    ----------
    cells : CellReader
        The table.
    name : str
        The target column.
    given_type : str or None
        The user's ``--type`` for the column. ``"number"`` makes all spellings of a number one class. Any other type
        accepts the labels as they are written.

    Returns
    -------
    pandas.Categorical
        Each row's label, which may be missing.

    Raises
    ------
    InputError
        If the labels write one number in several ways, and the type does not settle it.
    """
    if given_type == "number":
        return read_numbers_as_categories(cells, name)
    labels = read_categories(cells, name)
    if given_type is not None:
        return labels

    equal_classes = _classes_of_equal_number(labels, name)
    if equal_classes and not cells.has_digit_strings(name):
        raise InputError(
            f"the target {name!r} writes one number in several ways: {quote_some(equal_classes)}. Give "
            f"--type {name}=number if they are one class, or --type {name}=category if they are not"
        )
    return labels


def _classes_of_equal_number(labels: pd.Categorical, name: str) -> list[str]:
    """Return classes such as 0.5 and 0.50. Beside a class that is no plain number, they are names, and may differ."""
    if any(number_in(label) is None for label in labels.categories):
        return []
    written = pa.array(labels.categories.astype(str).tolist(), pa.large_string())
    numbers, _ = read_numbers(written, name, lambda: ".")
    class_numbers = pd.Series(numbers)
    shares_number = class_numbers.notna() & class_numbers.duplicated(keep=False)
    return sorted(labels.categories[shares_number])
