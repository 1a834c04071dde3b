"""Read new rows for saved rules: each column as the rules' schema says, whatever the file suggests."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens.data.data_settings import FileSettings
from rulelens.data.readers.cells import Cells, expand
from rulelens.data.readers.formats import SVMLIGHT, extension, read_svmlight, read_table
from rulelens.data.readers.header import find_column, no_column
from rulelens.errors import InputError, quote_some
from rulelens.schema import Feature, Schema, Spelling
from rulelens.schema.matching import match_columns


class NewRows(NamedTuple):
    """``X`` is what the rules take, ``spelling`` says how it is written, and ``kept`` holds the columns to copy."""

    X: Any
    spelling: Spelling
    kept: pd.DataFrame


def read_rows(
    path: Path, schema: Schema, needed: Sequence[int], settings: FileSettings, keep: Sequence[str]
) -> NewRows:
    """Read new rows from a file.

    Parameters
    ----------
    path : the file, or a folder of texts
    schema : the rules' schema, whose spelling holds besides the ``settings``
    needed : the features to read
    settings : how the user says that the file is written
    keep : columns to copy as they are written
    """
    if extension(path) in SVMLIGHT:
        if keep:
            raise InputError("an svmlight file has no columns to keep")
        matrix = _sparse_rows(path, schema)
        return NewRows(matrix, schema.spelling, pd.DataFrame(index=range(matrix.shape[0])))
    sources = {schema[index].source or schema[index].name: schema[index] for index in needed}
    table = read_table(path, settings, [*sources, *keep])
    found = match_columns(schema.columns, set(table.column_names))
    if not found and not schema.named and table.num_columns == len(schema):
        found = dict(zip(schema.names, table.column_names, strict=True))
    if absent := [name for name in sources if name not in found]:
        raise no_column(absent[0], table.column_names, "which the rules read")

    spelling = schema.spelling.with_missing(settings.missing)
    cells = Cells(table, replace(settings, missing=list(spelling.missing)), remembered=_renamed(spelling, found))
    columns = {name: _read(cells, found[name], feature) for name, feature in sources.items()}
    if path.is_dir() and not keep:
        keep = ["file"]
    kept = {name: cells.text(find_column(name, cells.columns, "to be kept")).astype(object) for name in keep}
    index = pd.RangeIndex(table.num_rows)
    # The numbers are read by now, whichever decimal mark this file has.
    return NewRows(pd.DataFrame(columns, index), replace(spelling, decimal_marks={}), pd.DataFrame(kept, index))


def _renamed(spelling: Spelling, found: dict[str, str]) -> Spelling:
    """Return a spelling under the file's own column names."""
    marks = {found.get(name, name): mark for name, mark in spelling.decimal_marks.items()}
    return replace(spelling, decimal_marks=marks)


def _read(cells: Cells, name: str, feature: Feature) -> Any:
    if feature.source:
        return cells.text(name)
    if feature.kind != "category":
        return cells.numbers(name)
    positions, strings = cells.distinct(name, marked=True)
    # An empty cell stays one, since NaN could be a category that a reader has lost.
    return expand(np.where(positions < 0, len(strings), positions), [*strings, ""])


def _sparse_rows(path: Path, schema: Schema) -> sparse.csr_array:
    """Line a file's indices up with the schema's; a feature that the file never mentions is zero."""
    matrix, _, names = read_svmlight(path)
    if schema.named:
        columns = pd.Index(schema.names).get_indexer(pd.Index(names))
        if odd := [name for name in schema.names if not (name[:1] == "f" and name[1:].isdecimal())]:
            raise InputError(f"an svmlight file cannot hold the columns that the rules name: {quote_some(odd)}")
    elif len(names) == len(schema):
        return matrix
    else:
        raise InputError(f"{path} has {len(names)} features, but the rules have {len(schema)} and no names for them")
    kept = np.flatnonzero(columns >= 0)
    return matrix @ sparse.csr_array((np.ones(len(kept)), (kept, columns[kept])), (len(names), len(schema)))
