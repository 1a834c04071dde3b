"""Reading ARFF, the format of Weka and OpenML.

liac-arff, the reader behind OpenML's client, parses the rows and the lists of nominal values. It takes less in a
header than Weka does (no dates, no tabs, no comment after a declaration), so each line is first put into plain form.
"""

import re
from array import array
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
from scipy import sparse

from rulelens._core.matrix import canonical
from rulelens.data.readers.arrow_columns import declared_field, table_from_rows
from rulelens.data.readers.file_access import open_text, reporting_read_errors
from rulelens.data.readers.limits import check_table_size
from rulelens.data.readers.text_size import check_text_size, checked_lines
from rulelens.errors import InputError, quote_some
from rulelens.schema import check_size
from rulelens.schema.matching import folded

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^'"%])*+(?=%)""")
_ATTRIBUTE = re.compile(rf"@attribute\s+(?P<name>{_QUOTED}|[^\s{{]+)\s*(?P<type>\{{.*|[a-z]*).*", re.IGNORECASE)
_ESCAPED_CHARACTER = re.compile(r"\\(.)")

# Weka reads the three numeric types alike, where liac-arff would cut the fraction off an "integer".
_KIND_OF_TYPE = {"numeric": "number", "real": "number", "integer": "number", "string": "string", "date": "date"}
# liac-arff has no dates, so they stay as they are written.
_PLAIN_TYPES = {"number": "numeric", "string": "string", "date": "string"}
# A nominal attribute with these values holds its own codes, so it can stay in a sparse matrix.
_INDICATOR_VALUES = ["0", "1"]

# The memory that reading takes, estimated as a multiple of the file's size.
_MEMORY_PER_FILE_BYTE = 4
# How much of a bad line a message quotes.
_QUOTED_CHARACTERS = 60


class _Attribute(NamedTuple):
    """A declared column. Its kind is "number", "category", "string" or "date", and only a category has values."""

    name: str
    kind: str
    values: list[str]

    @property
    def field(self) -> pa.Field:
        stored = pa.float64() if self.kind == "number" else pa.large_string()
        return declared_field(self.name, stored, self.kind)


@dataclass(frozen=True)
class SparseArff:
    """The rows of a sparse ARFF file, in which a nominal value is its position among the declared ones."""

    attributes: list[_Attribute]
    matrix: sparse.csr_array

    @property
    def names(self) -> list[str]:
        """The names of all columns."""
        return [attribute.name for attribute in self.attributes]

    def numbers(self, names: list[str]) -> sparse.csr_array | None:
        """Return some columns as a sparse matrix, or None if they hold categories or missing values."""
        position_of_name = {name: position for position, name in enumerate(self.names)}
        positions = [position_of_name[name] for name in names]
        chosen = [self.attributes[position] for position in positions]
        if not all(attribute.kind == "number" or attribute.values == _INDICATOR_VALUES for attribute in chosen):
            return None
        numbers = canonical(self.matrix[:, positions])
        return numbers if np.isfinite(numbers.data).all() else None

    def table(self, names: Collection[str]) -> pa.Table:
        """Return some columns with all their cells. A cell that a row omits is 0, or the first nominal value."""
        wanted = set(map(folded, names))
        positions = [position for position, name in enumerate(self.names) if folded(name) in wanted]
        check_table_size(self.matrix.shape[0], len(positions))
        fields = []
        columns = []
        for position, numbers in zip(positions, self.matrix[:, positions].T.toarray(), strict=True):
            attribute = self.attributes[position]
            column = pa.array(numbers, from_pandas=True)
            if attribute.kind == "category":
                column = pa.array(attribute.values, pa.large_string()).take(column.cast(pa.int64()))
            fields.append(attribute.field)
            columns.append(column)
        return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def read_arff(path: Path, encoding: str) -> pa.Table:
    """Return all cells of an ARFF file, also those that sparse rows omit. Each column has its declared kind."""
    with _decoded(path, encoding, keep_sparse=False) as (attributes, rows):
        return table_from_rows(rows, pa.schema(attribute.field for attribute in attributes))


def read_sparse_arff(path: Path, encoding: str) -> SparseArff | None:
    """Read a file of sparse rows. Return None if its rows are written in full, or if it declares strings or dates."""
    with reporting_read_errors(path):
        with open_text(path, encoding) as file:
            lines = _PlainLines(file)
            can_stay_sparse = lines.starts_with_sparse_row() and set(lines.kinds.values()) <= {"number", "category"}
        return _read_sparse_rows(path, encoding) if can_stay_sparse else None


def _read_sparse_rows(path: Path, encoding: str) -> SparseArff:
    values = array("d")
    positions = array("q")
    row_starts = [0]
    with _decoded(path, encoding, keep_sparse=True) as (attributes, rows):
        for row in rows:
            positions.extend(row)
            values.extend(np.nan if value is None else value for value in row.values())
            row_starts.append(len(values))
    shape = (len(row_starts) - 1, len(attributes))
    check_table_size(*shape, values=len(values))
    return SparseArff(attributes, sparse.csr_array((values, positions, row_starts), shape))


class _PlainLines:
    """A file's lines in the form that liac-arff takes, in which each attribute is named by its position.

    Attributes
    ----------
    kinds : dict of str to str
        The kind of each attribute that has been declared so far.
    number, text : int, str
        The line that was read last, for messages.
    """

    def __init__(self, file: TextIO) -> None:
        self._lines = checked_lines(file)
        self._is_in_data = False
        self.kinds: dict[str, str] = {}
        self.number = 0
        self.text = ""

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            self.number += 1
            self.text = _without_comment(line).strip()
            if self.text:
                yield self.text if self._is_in_data else self._plain_header_line()
        if not self._is_in_data:
            raise InputError("it has no line @data, so it is not ARFF; if it is CSV, rename it to end in .csv")

    def starts_with_sparse_row(self) -> bool:
        """Read up to the first row, and return whether that is sparse."""
        for line in self:
            if self._is_in_data and line != "@data":
                return line.startswith("{")
        return False

    def error(self, problem: str) -> InputError:
        """Return an error about the line that was read last."""
        return InputError(f"line {self.number} ({self.text[:_QUOTED_CHARACTERS]!r}) {problem}")

    def _plain_header_line(self) -> str:
        lowered = self.text.lower()
        if lowered.startswith("@relation"):
            return "@relation data"
        if lowered.startswith("@attribute"):
            return self._plain_attribute()
        if lowered.startswith("@data"):
            self._is_in_data = True
            return "@data"
        return ""

    def _plain_attribute(self) -> str:
        declaration = _ATTRIBUTE.fullmatch(self.text)
        declared_type = declaration["type"] if declaration else ""
        kind = "category" if declared_type.startswith("{") else _KIND_OF_TYPE.get(declared_type.lower())
        if declaration is None or kind is None:
            raise self.error(
                f"must give a name, in quotes if it has spaces, and then {{a,b}} or one of {quote_some(_KIND_OF_TYPE)}"
            )
        name = _unquoted(declaration["name"])
        if name in self.kinds:
            raise self.error("repeats the name of an earlier @attribute; rename one of them")
        self.kinds[name] = kind
        check_size(rows=0, features=len(self.kinds), values=0)
        return f"@attribute a{len(self.kinds)} {_PLAIN_TYPES.get(kind, declared_type)}"


@contextmanager
def _decoded(path: Path, encoding: str, keep_sparse: bool) -> Iterator[tuple[list[_Attribute], Iterator[Any]]]:
    """Give the attributes and the rows, which are lists of cells or, if kept sparse, dictionaries of numbers."""
    import arff

    problems = {
        arff.BadAttributeType: "must list its values between { and }, in quotes if they have spaces",
        arff.BadDataFormat: "does not have one value for each @attribute",
        arff.BadNominalValue: "has a value that its @attribute does not list",
        arff.BadNumericalValue: "has a value that is no number in a numeric @attribute; write ? for a missing one",
    }
    malformed = (
        "is not valid ARFF. A file has @relation, each @attribute, @data, and then rows with commas between the "
        "values and with no weight; a value with spaces needs quotes"
    )
    with open_text(path, encoding) as file:
        lines = _PlainLines(file)
        row_type = arff.LOD_GEN if keep_sparse else arff.DENSE_GEN
        try:
            content = arff.load(lines, encode_nominal=keep_sparse, return_type=row_type)
            # Only the header has been read by now.
            values_per_row = 1 if keep_sparse else len(lines.kinds)
            check_text_size(path, encoding, _MEMORY_PER_FILE_BYTE, values_per_row, header_lines=lines.number)
            attributes = []
            for (name, kind), (_, values) in zip(lines.kinds.items(), content["attributes"], strict=True):
                attributes.append(_Attribute(name, kind, values if kind == "category" else []))
            yield attributes, content["data"]
        except arff.ArffException as error:
            raise lines.error(problems.get(type(error), malformed)) from None


def _without_comment(line: str) -> str:
    content = _BEFORE_COMMENT.match(line) if "%" in line else None
    return content[0] if content else line


def _unquoted(name: str) -> str:
    if name.startswith(("'", '"')):
        return _ESCAPED_CHARACTER.sub(r"\1", name[1:-1]).strip()
    return name
