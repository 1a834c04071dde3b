"""A file's categories as a model's encoder spells them.

rulelens trims a file's cells and reads ``?`` as missing, but the model may have learnt ``" Private"`` and ``" ?"``.
"""

from collections.abc import Sequence
from typing import Any

from rulelens.schema import Spelling
from rulelens.schema.matching import CategoryMatcher, folded


def model_spellings(cells: Sequence[Any], known: Sequence[Any], spelling: Spelling, has_missing: bool) -> list[Any]:
    """Translate the cells of a column into the categories of the model's encoder.

    Parameters
    ----------
    cells
        The distinct cells of the column.
    known
        The categories of the encoder, without the one for missing values.
    spelling
        How the cells were written.
    has_missing
        Whether the encoder has a category for missing values.

    Returns
    -------
    list
        What the model must be given for each cell, and then for a missing cell. None stands for a missing value.
    """
    matcher = CategoryMatcher(known, spelling.missing, has_missing)
    missing_value = matcher.missing
    if not has_missing:
        # The encoder may have learnt the file's marker of a missing value as an ordinary category.
        markers = {folded(marker) for marker in spelling.missing}
        learnt_markers = [category for category in known if folded(str(category)) in markers]
        if learnt_markers:
            missing_value = learnt_markers[0]

    encoder_takes_text = all(isinstance(category, str) for category in known)
    values = []
    for cell in cells:
        value = _match(matcher, cell)
        if value is None:
            value = missing_value
        elif encoder_takes_text:
            value = str(value)
        values.append(value)
    return [*values, missing_value]


def _match(matcher: CategoryMatcher, cell: Any) -> Any:
    try:
        return matcher.match(cell)
    except ValueError:
        # Several categories spell this number. The file's 1 is the model's "1", even if the model also knows "01".
        return matcher.match(str(cell))
