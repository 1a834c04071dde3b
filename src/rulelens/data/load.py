"""From settings to a data set."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rulelens._core.decimals import number_text
from rulelens._core.matrix import Array
from rulelens._core.outliers import usual_range
from rulelens._core.validation import require_choice
from rulelens.data.catalogue.builtin import BUILT_IN, LABEL
from rulelens.data.catalogue.public import PUBLIC, fetch
from rulelens.data.data_settings import PRESETS, TYPES, DataSettings
from rulelens.data.dataset import Dataset
from rulelens.data.preparation import tasks
from rulelens.data.preparation.text import Recipe
from rulelens.data.readers.cells import Cells
from rulelens.data.readers.columns import LEFT_OUT, Column, case_twins, categories, class_labels, read_column
from rulelens.data.readers.formats import SVMLIGHT, extension, from_frame, read_svmlight, read_table
from rulelens.data.readers.header import find_column
from rulelens.errors import InputError, counted, quote_some

NAMES = (*BUILT_IN, *PUBLIC)
_LISTED_VALUES = 3


def load(settings: DataSettings) -> Dataset:
    """Read a data set, leave out the rows without a label, and set the task."""
    Recipe.of(settings.text, settings.text.preset)
    for column, kind in settings.types.items():
        require_choice(f"the type of {column!r}", kind, TYPES)
    dataset = _from_path(Path(settings.path).expanduser(), settings) if settings.path else _from_name(settings)
    if dataset.labels is None and not (settings.binary or settings.merge_below):
        return dataset
    dataset = tasks.merge_rare(dataset, settings.merge_below)
    tasks.check_classes(dataset)
    return tasks.balanced_binary(dataset) if settings.binary else dataset


def _from_name(settings: DataSettings) -> Dataset:
    name = settings.name or ""
    require_choice("the data set", name, NAMES)
    frame = BUILT_IN[name]() if name in BUILT_IN else fetch(name)
    return _from_table(name, from_frame(frame), replace(settings, target=settings.target or LABEL))


def _from_path(path: Path, settings: DataSettings) -> Dataset:
    name = settings.name or Path(path.resolve().name.removesuffix(".gz")).stem
    if path.is_dir():
        settings = replace(settings, target=LABEL, columns=["text"], types={"text": "text", **settings.types})
    elif extension(path) in SVMLIGHT:
        if settings.group or settings.columns or settings.drop or settings.types.keys() - {LABEL}:
            raise InputError("an svmlight file has no named columns to keep, drop, retype or group by")
        matrix, numbers, names = read_svmlight(path)
        labels = class_labels(Cells(pa.table({LABEL: numbers}), settings.file), LABEL, settings.types.get(LABEL))
        return Dataset(name, matrix, np.asarray(labels), feature_names=names, notes=("sparse numbers",))
    expected = [column for column in (settings.target, settings.group, *settings.columns) if column]
    return _from_table(name, read_table(path, settings.file, expected), settings)


def _from_table(title: str, table: pa.Table, settings: DataSettings) -> Dataset:
    cells = Cells(table, settings.file)
    find = partial(find_column, columns=cells.columns)
    target = settings.target and find(settings.target, role="the target")
    group = settings.group and find(settings.group, role="the group")
    types = {find(name, role="given a type"): kind for name, kind in settings.types.items()}
    kept = [find(name, role="to be kept") for name in settings.columns]
    dropped = [find(name, role="to be dropped") for name in settings.drop]
    labels, groups, notes = None, None, []
    if target:
        column = class_labels(cells, target, types.get(target))
        if (unlabelled := column.isna()).all():
            raise InputError(f"the target column {target!r} is empty")
        if unlabelled.any():
            notes.append(f"left out: {counted(unlabelled.sum(), 'row')} without a label")
            cells = cells.where(~unlabelled)
        labels = np.array(column.categories.tolist(), dtype=object if column.categories.dtype.kind == "O" else None)
        labels = labels[column.codes[~unlabelled]]
        notes += [f"target: {target}", *_twins_note(target, column)]
    if group:
        groups = categories(cells, group).codes.astype(np.intp)
        if (groups < 0).any():
            raise InputError(f"data row {cells.rows[groups < 0][0]} has no value in the group column {group!r}")
        notes.append(f"group: {group}")

    others = {target, group, *dropped}
    wanted = [name for name in kept or table.column_names if name not in others]
    columns = {name: read_column(cells, name, types.get(name)) for name in wanted}
    recipes = {
        name: Recipe.of(settings.text, types[name] if types.get(name) in PRESETS else settings.text.preset)
        for name, column in columns.items()
        if column.kind == "text"
    }
    notes += _describe(columns, recipes) + [f"dropped: {_listed(dropped)}"] * bool(dropped)
    features = {name: column.values for name, column in columns.items() if column.kind not in LEFT_OUT}
    if not features:
        raise InputError(f"no column is left to learn from ({'; '.join(notes)})")
    spelling = cells.spelling(name for name, column in columns.items() if column.kind == "number")
    return Dataset(
        title, pd.DataFrame(features), labels, groups, recipes=recipes, notes=tuple(notes), spelling=spelling
    )


def _describe(columns: dict[str, Column], recipes: dict[str, Recipe]) -> list[str]:
    """Say how each column was read."""
    kinds: dict[str, list[str]] = {kind: [] for kind in ("number", "category", "text", *LEFT_OUT)}
    checks = []
    for name, (kind, values) in columns.items():
        facts = [str(recipes[name])] if name in recipes else []
        if kind == "category":
            facts.append(counted(len(values.categories), "value"))
            checks += _twins_note(name, values)
        if kind == "number":
            checks += _far_cells_note(name, values)
        if values is not None and (missing := pd.isna(values).sum()):
            facts.append(f"{missing:,} missing")
        kinds[kind].append(f"{name} ({', '.join(facts)})" if facts else name)
    headings = {kind: f"left out as {kind}" for kind in LEFT_OUT}
    notes = [f"{headings.get(kind, kind)}: {_listed(names)}" for kind, names in kinds.items() if names]
    hint = "--type COLUMN=number, category or text keeps a column that was left out"
    return notes + [hint] * bool(kinds["identifier"] or kinds["date"]) + checks


def _twins_note(name: str, column: pd.Categorical) -> list[str]:
    twins = case_twins(column)
    return [f"check {name}: {quote_some(twins, 6)} differ only in case or spelling, and count as different"] * bool(
        twins
    )


def _far_cells_note(name: str, numbers: Array) -> list[str]:
    usual = usual_range(numbers.astype(float))
    if usual is None:
        return []
    far = pd.Series(numbers[(numbers < usual[0]) | (numbers > usual[1])]).value_counts()
    values = ", ".join(map(number_text, far.index[:_LISTED_VALUES])) + (", ..." if len(far) > _LISTED_VALUES else "")
    return [
        f"check {name}: {counted(far.sum(), 'cell')} ({values}) far from the rest ({usual[0]:.4g} to {usual[1]:.4g}); "
        f"if that marks a missing value, give --missing={number_text(far.index[0])}"
    ]


def _listed(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 64 else [*names[:8], f"... {len(names) - 9:,} more ...", names[-1]])
