"""Whatever a model returns, read as class probabilities."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rulelens.errors import InputError, some
from rulelens.matrix import Array
from rulelens.rules.storage import class_array
from rulelens.schema import plain


def call_model(function: Callable[[Any], Any], rows: Any) -> Any:
    """Call the user's model, naming the rows' shape if it fails on them."""
    try:
        return function(rows)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"the model fails on data of {rows.shape[0]} rows and {rows.shape[1]} columns: "
            f"{type(error).__name__}: {error}"
        ) from error


def named_classes(own: Sequence[Any] | Array, given: Sequence[Any] | None) -> Array:
    """Return the labels that the caller gave for the model's classes, or else the model's own."""
    labels = [plain(label) for label in (own if given is None else given)]
    if len(labels) != len(own) or len(set(labels)) != len(own):
        raise InputError(f"the model has {len(own)} classes, which need as many distinct names; got {some(labels)}")
    if odd := [label for label in labels if not isinstance(label, str | int | float)]:
        raise InputError(f"class labels must be text or numbers, not {odd[0]!r}")
    return class_array(labels)


class Outputs:
    """Learns from a model's answer on the data whether it gives labels, probabilities or logits.

    ``logits`` settles the matter where the caller knows, as a single logit may happen to lie in [0, 1].
    """

    def __init__(self, answer: Any, row_count: int, classes: Sequence[Any] | None = None, logits: bool = False) -> None:
        values = np.asarray(answer)
        if values.ndim not in (1, 2) or len(values) != row_count or 0 in values.shape:
            raise InputError(
                f"the model returned the shape {values.shape} for {row_count} rows, "
                "not a row of class probabilities for each"
            )
        self._labels: pd.Index | None = None
        single = values.size == row_count
        if pd.isna(values).any() or (values.dtype.kind == "f" and np.isposinf(values).any()):
            raise InputError("the model returned NaN or infinite values instead of class probabilities")
        whole = values.dtype.kind != "f" or (
            not logits and (values == np.rint(values)).all() and not np.isin(values, (0, 1)).all()
        )
        if single and whole:
            self._read_labels(values.ravel(), classes)
            return
        if values.dtype.kind not in "biuf":
            raise InputError(f"the model returned {values.dtype} values instead of class probabilities")
        bounded = ((values >= 0) & (values <= 1 + 1e-6)).all() and not logits
        self.are_logits = not bounded
        own = (
            answer.columns
            if isinstance(answer, pd.DataFrame) and not single
            else range(max(values.size // row_count, 2))
        )
        self.classes = named_classes(own, classes)

    def _read_labels(self, values: Array, classes: Sequence[Any] | None) -> None:
        seen = [plain(label) for label in np.unique(values)]
        self.are_logits = False
        self.classes = named_classes(seen if classes is None else classes, None)
        are_positions = not set(seen) <= set(self.classes.tolist())
        self._labels = pd.Index(range(len(self.classes)) if are_positions else self.classes)

    def __call__(self, answer: Any) -> Array:
        """Return an answer of the same model as probabilities."""
        if self._labels is not None:
            positions = self._labels.get_indexer(np.ravel(answer))
            if (positions < 0).any():
                raise InputError(
                    f"the model returned the label {some(np.ravel(answer)[positions < 0].tolist(), 1)}, "
                    f"which is none of {some(self.classes.tolist())}; name all labels with classes="
                )
            return np.eye(len(self.classes))[positions]
        values = np.asarray(answer, np.float64)
        if values.ndim == 1 or values.shape[1] == 1:
            second = special.expit(values.ravel()) if self.are_logits else values.ravel()
            return np.column_stack([1 - second, second])
        if self.are_logits:
            return special.softmax(values, axis=1)
        values = np.maximum(values, 1e-300)  # A sigmoid per class does not add up to one.
        return values / values.sum(axis=1, keepdims=True)
