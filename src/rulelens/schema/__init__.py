"""Features, and how the cells of users' tables become their values."""

from rulelens.schema.features import Feature, Schema
from rulelens.schema.spelling import Spelling
from rulelens.schema.tables import as_table, check_size, plain

__all__ = ["Feature", "Schema", "Spelling", "as_table", "check_size", "plain"]
