"""Reading the target column as class labels."""

import numpy as np
import pandas as pd
import pyarrow as pa

from rulelens.data.readers.categories import read_categories, read_numbers_as_categories
from rulelens.data.readers.cells import MISSING_CODE, CellReader
from rulelens.errors import InputError, quote_some
from rulelens.schema.kinds import looks_continuous
from rulelens.schema.matching import number_in
from rulelens.schema.numbers import read_numbers


def read_labels(cells: CellReader, name: str, given_type: str | None) -> pd.Categorical:
    """Read the target column.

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
        If the labels look like measurements or write one number in several ways, and the type does not settle it.
    """
    if given_type == "number":
        labels = read_numbers_as_categories(cells, name)
    else:
        labels = read_categories(cells, name)
        if given_type is not None:
            return labels

    class_numbers = _number_of_each_class(labels, name)
    if _looks_like_measurement(labels, class_numbers) and not cells.has_digit_strings(name):
        raise InputError(
            f"the target {name!r} holds {class_numbers.nunique():,} different numbers, from {class_numbers.min():g} "
            f"to {class_numbers.max():g}, so it looks like a measurement, and rulelens explains classifiers. "
            f"Cut it into classes, or give --type {name}=category if each number is a class"
        )
    equal_classes = _classes_of_equal_number(labels, class_numbers)
    if equal_classes and not cells.has_digit_strings(name):
        raise InputError(
            f"the target {name!r} writes one number in several ways: {quote_some(equal_classes)}. Give "
            f"--type {name}=number if they are one class, or --type {name}=category if they are not"
        )
    return labels


def _number_of_each_class(labels: pd.Categorical, name: str) -> pd.Series:
    """Return the number that each class spells, or NaN."""
    written = pa.array(labels.categories.astype(str).tolist(), pa.large_string())
    numbers, _ = read_numbers(written, name, lambda: ".")
    return pd.Series(numbers)


def _looks_like_measurement(labels: pd.Categorical, class_numbers: pd.Series) -> bool:
    codes = labels.codes[labels.codes != MISSING_CODE]
    number_of_row = class_numbers.to_numpy()[codes]
    numbers = number_of_row[~np.isnan(number_of_row)]
    are_mostly_numbers = len(numbers) > len(codes) / 2
    return are_mostly_numbers and looks_continuous(numbers)


def _classes_of_equal_number(labels: pd.Categorical, class_numbers: pd.Series) -> list[str]:
    """Return classes such as 0.5 and 0.50. Beside a class that is no plain number, they are names, and may differ."""
    if any(number_in(label) is None for label in labels.categories):
        return []
    shares_number = class_numbers.notna() & class_numbers.duplicated(keep=False)
    return sorted(labels.categories[shares_number])
