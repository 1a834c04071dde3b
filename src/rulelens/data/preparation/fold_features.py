"""Fitting the features of one fold on its training rows alone: the vocabularies, the schema and the selection."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rulelens._core.atomic_files import lock, write_text
from rulelens._core.matrix import Array, Matrix, canonical
from rulelens._core.splitting import quantile_ranges
from rulelens._core.validation import require_choice
from rulelens.data.data_settings import SELECTION_METHODS, SelectionSettings
from rulelens.data.dataset import Dataset
from rulelens.errors import InputError
from rulelens.schema import Schema

# Part of each cached selection's key. Raise it when the same rows would give another selection.
_CACHE_VERSION = 1
_KEY_CHARACTERS = 20
# Features are selected for a number by its quartiles. Finer ranges would leave a rare word too few rows in each.
_SELECTION_RANGES = 4


def fit_features(
    dataset: Dataset, rows: Array, selection: SelectionSettings | None = None, cache: Path | None = None
) -> tuple[Schema, Matrix]:
    """Fit the features on some rows, and encode those rows.

    Parameters
    ----------
    dataset : Dataset
        The data.
    rows : ndarray
        The positions of the training rows. No other row influences the result.
    selection : SelectionSettings, optional
        Which features to keep. By default, all are kept.
    cache : Path, optional
        A folder in which selections are stored and looked up. Several processes may share it.

    Returns
    -------
    schema : Schema
        The features, which can encode other rows.
    matrix : ndarray or sparse matrix
        The training rows, encoded.

    Examples
    --------
    >>> import pandas as pd
    >>> dataset = Dataset("staff", pd.DataFrame({"age": [34, 41, 29]}))
    >>> schema, matrix = fit_features(dataset, np.array([0, 1]))
    >>> schema.names, matrix.tolist()
    (['age'], [[34.0], [41.0]])
    """
    selection = selection or SelectionSettings()
    require_choice("the feature selection", selection.method, SELECTION_METHODS)
    schema, matrix = _fit_all_features(dataset, rows)
    if selection.method == "all":
        return schema, matrix

    def select_features() -> list[int]:
        # The tree grower is slow to import, and a cached selection does not need it.
        from rulelens.data.preparation.feature_selection import select

        y = dataset.y[rows]
        classes = quantile_ranges(y, _SELECTION_RANGES) if dataset.gives_number else y
        return select(schema, matrix, classes, selection).tolist()

    if cache is None:
        selected = select_features()
    else:
        cache_file = cache / f"{selection.name}-{_cache_key(dataset, schema, rows)}.json"
        selected = _read_or_select(cache_file, select_features)

    selected_matrix = matrix[:, selected]
    if not isinstance(selected_matrix, np.ndarray):
        selected_matrix = canonical(selected_matrix)
    return schema.subset(selected), selected_matrix


def _fit_all_features(dataset: Dataset, rows: Array) -> tuple[Schema, Matrix]:
    vocabularies = [column.fit_vocabulary(rows) for column in dataset.text_columns]
    has_only_text = len(vocabularies) == dataset.X.shape[1]
    has_terms = any(vocabulary.terms for vocabulary in vocabularies)
    if has_only_text and not has_terms:
        raise InputError("no word occurs in enough training texts to be a feature; lower --min-documents")
    return Schema.infer(dataset.rows(rows), dataset.feature_names, vocabularies=vocabularies, spelling=dataset.spelling)


def _cache_key(dataset: Dataset, schema: Schema, rows: Array) -> str:
    description = repr((_CACHE_VERSION, dataset.fingerprint, schema.names))
    digest = hashlib.sha256(description.encode())
    # A fixed width and byte order give the same key on every machine.
    digest.update(rows.astype("<i8").tobytes())
    return digest.hexdigest()[:_KEY_CHARACTERS]


def _read_or_select(cache_file: Path, select_features: Callable[[], list[int]]) -> list[int]:
    """Return the stored selection. If it is absent or damaged, one process makes it while the others wait."""
    with lock(cache_file):
        try:
            return json.loads(cache_file.read_bytes())
        except (FileNotFoundError, ValueError):
            pass
        selected = select_features()
        write_text(cache_file, json.dumps(selected))
        return selected
