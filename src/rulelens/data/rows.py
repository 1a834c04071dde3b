"""Read new rows for saved rules: each column as the rules' schema says, whatever the file suggests."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens.data.cells import NOT_A_NUMBER, Cells, expand
from rulelens.data.dataset import counted
from rulelens.data.files import SVMLIGHT, extension, read_svmlight, read_table
from rulelens.data.header import Names, folded
from rulelens.data.settings import FileSettings
from rulelens.errors import InputError, some
from rulelens.schema import Feature, Schema


class Rows(NamedTuple):
    """``X`` is what the rules take, ``kept`` holds the columns to copy, and ``notes`` name unseen categories."""

    X: Any
    kept: pd.DataFrame
    notes: list[str]


def read_rows(path: Path, schema: Schema, needed: Sequence[int], settings: FileSettings, keep: Sequence[str]) -> Rows:
    """Read the ``needed`` features of a schema from a file, and the columns ``keep`` as they are written."""
    if extension(path) in SVMLIGHT:
        if keep:
            raise InputError("an svmlight file has no columns to keep")
        return Rows(matrix := _sparse_rows(path, schema), pd.DataFrame(index=range(matrix.shape[0])), [])
    sources = {schema[index].source or schema[index].name: schema[index] for index in needed}
    table = read_table(path, settings, [*sources, *keep])
    cells, names = Cells(table, settings), Names(table.column_names)
    if not schema.named and table.num_columns == len(schema) and not any(map(names.get, schema.names)):
        found = dict(zip(schema.names, table.column_names, strict=True))
    else:
        found = {name: names.find(name, "which the rules read") for name in sources}
    columns, notes = {}, list[str]()
    for name, feature in sources.items():
        if feature.source:
            columns[name] = cells.text(found[name])
        elif feature.kind == "category":
            columns[name] = _known_categories(cells, found[name], feature, notes)
        else:
            columns[name] = cells.numbers(found[name])
    kept = {
        name: cells.text(names.find(name, "to be kept")).astype(object) for name in keep or ["file"] * path.is_dir()
    }
    index = pd.RangeIndex(table.num_rows)
    return Rows(pd.DataFrame(columns, index), pd.DataFrame(kept, index), notes)


def _known_categories(cells: Cells, name: str, feature: Feature, notes: list[str]) -> pd.Categorical:
    """Give each cell the category that it spells, as a word in any letter case or as a number."""
    positions, strings = cells.distinct(name, marked=True)
    by_text = {str(category): category for category in feature.categories}
    spellings, values = Names(by_text), list[Any]()
    numbers = {category: category for category in feature.categories if not isinstance(category, str)}
    parsed = np.full(len(strings) + 1, np.nan)
    if numbers:
        parsed[positions] = cells.parse(name)[0]
    for string, number in zip(strings, parsed.tolist(), strict=False):
        if string not in by_text and (string in cells.settings.missing or (numbers and folded(string) in NOT_A_NUMBER)):
            values.append(None)
        elif (spelling := spellings.get(string)) is not None:
            values.append(by_text[spelling])
        else:
            values.append(numbers.get(number, string))
    known = {*feature.categories, None}
    if unseen := [position for position, value in enumerate(values) if value not in known]:
        rows = counted(np.isin(positions, unseen).sum(), "row")
        notes.append(
            f"column {name!r} has categories that the rules never saw, in {rows}: {some(strings[p] for p in unseen)}"
        )
    return expand(positions, values)


def _sparse_rows(path: Path, schema: Schema) -> sparse.csr_array:
    """Line a file's indices up with the schema's; a feature that the file never mentions is zero."""
    matrix, _, names = read_svmlight(path)
    if schema.named:
        columns = pd.Index(schema.names).get_indexer(pd.Index(names))
        if odd := [name for name in schema.names if not (name[:1] == "f" and name[1:].isdecimal())]:
            raise InputError(f"an svmlight file cannot hold the columns that the rules name: {some(odd)}")
    elif len(names) == len(schema):
        return matrix
    else:
        raise InputError(f"{path} has {len(names)} features, but the rules have {len(schema)} and no names for them")
    kept = np.flatnonzero(columns >= 0)
    return matrix @ sparse.csr_array((np.ones(len(kept)), (kept, columns[kept])), (len(names), len(schema)))
