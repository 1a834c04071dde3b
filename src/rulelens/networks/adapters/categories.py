"""A file's categories as a model's encoder spells them.

rulelens trims a file's cells and reads ``?`` as missing, but the model may have learnt ``" Private"`` and ``" ?"``.
"""

from collections.abc import Sequence
from typing import Any

from rulelens.schema import Spelling
from rulelens.schema.matching import CategoryMatcher, folded


def model_spellings(cells: Sequence[Any], known: Sequence[Any], spelling: Spelling, has_missing: bool) -> list[Any]:
    """Return what the model must be given for each cell, and last for a missing one. None stands for missing.

    Parameters
    ----------
    cells : the distinct cells of a column
    known : the categories of the model's encoder, without the one for missing values
    spelling : how the cells were written
    has_missing : whether the encoder has a category for missing values
    """
    matcher = CategoryMatcher(known, spelling.missing, has_missing)
    missing = matcher.missing
    if not has_missing:
        markers = set(map(folded, spelling.missing))
        missing = next((category for category in known if folded(str(category)) in markers), missing)
    are_texts = all(isinstance(category, str) for category in known)
    values = []
    for cell in cells:
        try:
            value = matcher.match(cell)
        except ValueError:  # The file's 1 is the model's "1", though it also knows "01".
            value = matcher.match(str(cell))
        if value is None:
            value = missing
        elif are_texts:
            value = str(value)
        values.append(value)
    return [*values, missing]
