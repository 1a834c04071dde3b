"""Reading JSON Lines files, which hold one object on each line."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulelens.data.readers.arrow_columns import table_from_lists
from rulelens.data.readers.file_access import open_text
from rulelens.data.readers.limits import check_table_size
from rulelens.data.readers.text_size import check_text_size
from rulelens.errors import InputError

# The memory that the records take as Python objects, estimated as a multiple of the file's size.
_MEMORY_PER_FILE_BYTE = 8
# Any line may add columns, so the table's size is checked after each run of this many rows.
_ROWS_BETWEEN_CHECKS = 1000
# How much of a bad line a message quotes.
_QUOTED_CHARACTERS = 40


def read_json_lines(path: Path, encoding: str) -> pa.Table:
    """Return a column for each key that any line has, in the order in which the keys first appear."""
    check_text_size(path, encoding, _MEMORY_PER_FILE_BYTE)
    records = []
    keys: dict[str, Any] = {}
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, start=1):
            if record := _parse_line(line, number):
                records.append(record)
                keys.update(record)
                if len(records) % _ROWS_BETWEEN_CHECKS == 0:
                    check_table_size(len(records), len(keys))
    check_table_size(len(records), len(keys))

    def column(key: str) -> list[Any]:
        return [record.get(key) for record in records]

    names = [key.strip() for key in keys]
    return table_from_lists(names, map(column, keys))


def _parse_line(line: str, number: int) -> dict[str, Any]:
    content = line.strip()
    if not content:
        return {}
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        reason = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"line {number} is not JSON ({reason}): {line[:_QUOTED_CHARACTERS]!r}") from None
    if not isinstance(record, dict):
        raise InputError(f"line {number} is not a JSON object, as each line must be: {line[:_QUOTED_CHARACTERS]!r}")
    return record
