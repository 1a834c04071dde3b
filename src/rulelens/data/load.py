"""Loading the data set that some settings describe."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from rulelens._core.validation import require_choice
from rulelens.data.catalogue.builtin import BUILT_IN, BUILT_IN_NUMBERS, LABEL
from rulelens.data.catalogue.public import PUBLIC, download
from rulelens.data.data_settings import COLUMN_TYPES, TASKS, DataSettings
from rulelens.data.dataset import Dataset
from rulelens.data.from_table import dataset_from_sparse_arff, dataset_from_table
from rulelens.data.preparation.tasks import balanced_binary, check_classes, check_numbers, merge_rare_classes
from rulelens.data.preparation.text import TextFeatureSpec
from rulelens.data.readers.arff_file import read_sparse_arff
from rulelens.data.readers.format_list import FileFormat
from rulelens.data.readers.formats import format_of, read_table, table_from_frame
from rulelens.data.readers.svmlight import read_svmlight
from rulelens.data.readers.text_folder import LABEL_COLUMN, TEXT_COLUMN
from rulelens.data.special_columns import read_special_columns
from rulelens.errors import InputError

_MAKERS = BUILT_IN | BUILT_IN_NUMBERS
# The data sets that can be loaded by name.
NAMES = (*_MAKERS, *PUBLIC)


def load(settings: DataSettings) -> Dataset:
    """Read a data set, leave out the rows without a label, and set the task.

    Parameters
    ----------
    settings : DataSettings
        The file or the name of the data set, how to read its columns, and the task.

    Returns
    -------
    Dataset
        It has no labels if the settings name no target.

    Examples
    --------
    >>> dataset = load(DataSettings(name="tic_tac_toe", binary=True))
    >>> dataset.X.shape
    (664, 9)
    >>> dataset.classes.tolist()
    ['negative', 'positive']
    """
    _check_settings(settings)
    if settings.path:
        dataset = _load_path(Path(settings.path).expanduser(), settings)
    else:
        dataset = _load_named(settings.name or "", settings)

    task_needs_labels = settings.binary or settings.merge_below
    if dataset.labels is None and not task_needs_labels:
        return dataset
    if dataset.gives_number:
        check_numbers(dataset, settings)
        return dataset
    dataset = merge_rare_classes(dataset, settings.merge_below)
    check_classes(dataset)
    if settings.binary:
        dataset = balanced_binary(dataset)
    return dataset


def _check_settings(settings: DataSettings) -> None:
    """Refuse a mistyped setting before a large file is read."""
    TextFeatureSpec.from_settings(settings.text)
    if settings.task is not None:
        require_choice("--task", settings.task, TASKS)
    for column, column_type in settings.types.items():
        require_choice(f"the type of {column!r}", column_type, COLUMN_TYPES)


def _load_named(name: str, settings: DataSettings) -> Dataset:
    require_choice("the data set", name, NAMES)
    frame = _MAKERS[name]() if name in _MAKERS else download(name)
    own_target = frame.columns[-1] if name in BUILT_IN_NUMBERS else LABEL
    settings = replace(settings, target=settings.target or own_target)
    return dataset_from_table(name, table_from_frame(frame), settings)


def _load_path(path: Path, settings: DataSettings) -> Dataset:
    unpacked_name = path.resolve().name.removesuffix(".gz")
    name = settings.name or Path(unpacked_name).stem
    file_format = format_of(path)
    if file_format is FileFormat.TEXT_FOLDER:
        types = {TEXT_COLUMN: "text", **settings.types}
        settings = replace(settings, target=LABEL_COLUMN, columns=[TEXT_COLUMN], types=types)
    elif file_format is FileFormat.SVMLIGHT:
        return _load_svmlight(name, path, settings)
    elif file_format is FileFormat.ARFF and (sparse_file := read_sparse_arff(path, settings.file.encoding)):
        return dataset_from_sparse_arff(name, sparse_file, settings)

    table = read_table(path, settings.file, expected_names=[*settings.special_columns, *settings.columns])
    return dataset_from_table(name, table, settings)


def _load_svmlight(name: str, path: Path, settings: DataSettings) -> Dataset:
    retypes_features = any(column != LABEL for column in settings.types)
    names_role = settings.group or settings.weight or settings.predictions
    if names_role or settings.columns or settings.drop or retypes_features:
        raise InputError("an svmlight file has no named columns to keep, drop, retype or give a role")
    data = read_svmlight(path)
    cells, roles = read_special_columns(name, pa.table({LABEL: data.labels}), replace(settings, target=LABEL))
    matrix = data.matrix[cells.row_numbers - 1]
    return replace(roles, X=matrix, feature_names=data.feature_names, notes=(*roles.notes, "sparse numbers"))
