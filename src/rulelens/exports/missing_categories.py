"""What a missing value counts as in a column of categories."""

from rulelens.schema import Schema
from rulelens.schema.columns import CategoryColumn


def substitute_code(schema: Schema, index: int) -> int | None:
    """Return the code of the category, such as "None", that a feature's missing value counts as; or None."""
    if not schema.is_category[index]:
        return None
    reader = schema.reader(index)
    assert isinstance(reader, CategoryColumn)
    category = reader.matcher.missing
    return None if category is None else schema[index].categories.index(category)


def treats_unseen_as_missing(schema: Schema, index: int) -> bool:
    """Say whether a missing category is in no set, like an unseen one, so that one mark on a range serves for both."""
    return not schema[index].has_missing and substitute_code(schema, index) is None
