"""Fit the features of one fold: vocabularies, schema and selection, on its training rows alone."""

import hashlib
import json
from pathlib import Path

import numpy as np
from filelock import FileLock

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens._core.validation import require_choice
from rulelens.data.data_settings import SelectionSettings
from rulelens.data.dataset import Dataset
from rulelens.errors import InputError
from rulelens.schema import Schema

_FORMAT = 1


def fit_features(
    dataset: Dataset, rows: Array, selection: SelectionSettings | None = None, cache: Path | None = None
) -> tuple[Schema, Matrix]:
    """Return the schema that these rows give, and their matrix. Selections are kept in the folder ``cache``."""
    selection = selection or SelectionSettings()
    require_choice("the feature selection", selection.method, ("all", "fsen", "fsdt"))
    vocabularies = [text.vocabulary(rows) for text in dataset.texts]
    if len(vocabularies) == dataset.X.shape[1] and not any(vocabulary.terms for vocabulary in vocabularies):
        raise InputError("no word occurs in enough training texts to be a feature; lower --min-documents")
    schema, matrix = Schema.infer(
        dataset.rows(rows), dataset.feature_names, vocabularies=vocabularies, spelling=dataset.spelling
    )
    if selection.method == "all":
        return schema, matrix

    def choose_features() -> list[int]:
        from rulelens.data.preparation.feature_selection import select

        return select(schema, matrix, dataset.y[rows], selection).tolist()

    if cache is None:
        keep = choose_features()
    else:
        key = hashlib.sha256(repr((_FORMAT, dataset.fingerprint, schema.names)).encode() + rows.astype("<i8").tobytes())
        path = cache / f"{selection.name}-{key.hexdigest()[:20]}.json"
        with FileLock(path.with_suffix(".lock")):
            try:
                keep = json.loads(path.read_bytes())
            except (FileNotFoundError, ValueError):  # A killed run may have left half a file.
                path.write_text(json.dumps(keep := choose_features()))
    return schema.subset(keep), matrix[:, keep] if isinstance(matrix, np.ndarray) else canonical(matrix[:, keep])
