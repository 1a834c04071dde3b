"""The artifact ``classes.csv``: how well a run's rules find each class, on the validation rows of all folds."""

import io

import pandas as pd

from rulelens._core.matrix import Array
from rulelens._core.safe_csv import csv_text
from rulelens.evaluation.agreement import Agreement

# The file's name for each column of `Agreement.per_class`. The fidelity on a class is its recall.
_STORED_NAMES = {"rows": "val_rows", "recall": "val_fidelity", "precision": "val_precision"}


def classes_text(agreement: Agreement) -> str:
    """Return the file's contents."""
    table = agreement.per_class[list(_STORED_NAMES)].rename(columns=_STORED_NAMES)
    return csv_text(table, index=True)


def parse_classes(text: str, classes: Array) -> Agreement:
    """Read what `classes_text` wrote. CSV loses the types of labels, so they are taken from the rules' ``classes``."""
    stored = pd.read_csv(io.StringIO(text)).reindex(columns=list(_STORED_NAMES.values()))
    per_class = stored.set_axis(list(_STORED_NAMES), axis="columns")
    return Agreement(per_class.set_axis(pd.Index(classes, name="label")))
