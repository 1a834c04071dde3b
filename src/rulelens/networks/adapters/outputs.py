"""Whatever a model returns, read as class probabilities. Where that has two readings, the caller must choose."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some
from rulelens.networks.classes import are_positions, name_classes
from rulelens.networks.options import ModelOptions
from rulelens.rules.model_output import ModelOutput
from rulelens.schema import plain
from rulelens.schema.kinds import looks_continuous

MULTI_LABEL = "the model gives several labels for a row, and rules give one; pass a function that returns one of them"

_RANGE_ERROR = 1e-6  # A probability computed in float32 can pass 1 by this much.
_SUM_ERROR = 0.05  # Probabilities may be rounded, or computed in 16 bits.
_PERCENT = 100
_LOGITS_PER_DEVIATION = 4  # A number one standard deviation past its threshold then has a probability of 98%.
_TELLING_ROWS = 50  # So many logits do not all lie between 0 and 1 by chance.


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


class Outputs:
    """Learns from a model's answer on the data how to read all its answers.

    Parameters
    ----------
    answer : what the model returned
    row_count : the rows that it was asked about
    options : the caller's ``output``, ``threshold`` and ``classes``
    own_labels : the class labels that are stored with the model
    unbounded : whether the model ends in a dense layer, so that values between 0 and 1 are so by chance
    single_label : whether the model is known to give each row one class, its highest

    Attributes
    ----------
    classes : the class labels
    description : the reading, for rules to remember
    """

    def __init__(
        self,
        answer: Any,
        row_count: int,
        options: ModelOptions,
        own_labels: Sequence[Any] | None = None,
        unbounded: bool = False,
        single_label: bool = False,
    ) -> None:
        values = _as_rows(answer, row_count)
        width = values.shape[1]
        remembered = options.remembered if options.remembered and options.remembered.width == width else None
        if options.output is not None:
            self.kind = options.output
        elif width == 1:
            self.kind = _kind_of_one(values.ravel(), unbounded, remembered, own_labels or options.classes)
        else:
            self.kind = _kind_of_several(values, unbounded, single_label, remembered)
        _check_shape(values, self.kind)

        threshold = None
        if self.kind == "number":
            threshold = options.threshold if options.output or remembered is None else remembered.threshold
        self._cut = float(threshold or 0.0)
        self._unit = 1.0
        if self.kind == "number" and (deviation := values.std()) > 0:
            self._unit = float(deviation) / _LOGITS_PER_DEVIATION

        if self.kind == "labels":
            seen = [plain(label) for label in np.unique(values)]
            listed = own_labels or (seen if options.classes is None else list(options.classes))
            self._labels = pd.Index(_returned_labels(seen, listed, remembered))
            self.classes = name_classes(listed, len(listed), options.classes)
            own_labels = own_labels or self._labels.tolist()
        else:
            if width > 1 and isinstance(answer, pd.DataFrame) and not are_positions(answer.columns.tolist()):
                own_labels = answer.columns.tolist()
            self.classes = name_classes(own_labels, max(width, 2), options.classes)
        self.description = ModelOutput(
            self.kind,
            width,
            None if threshold is None else float(threshold),
            None if own_labels is None else tuple(own_labels),
        )

    @property
    def to_logit(self) -> tuple[float, float]:
        """The factor and the shift that make a logit of a single output that is no probability."""
        return 1 / self._unit, -self._cut / self._unit

    def __call__(self, answer: Any, row_count: int) -> Array:
        """Return the same model's answer about ``row_count`` rows as probabilities."""
        values = _as_rows(answer, row_count)
        if self.kind == "labels":
            return self._of_labels(values.ravel())
        values = values.astype(np.float64)
        if self.kind == "probabilities":
            return _of_probabilities(values)
        if values.shape[1] > 1:
            return special.softmax(values, axis=1)
        second = special.expit((values - self._cut) / self._unit)
        if self.kind == "number":
            second[(values >= self._cut) & (second <= 0.5)] = np.nextafter(0.5, 1)
        return np.hstack([1 - second, second])

    def _of_labels(self, labels: Array) -> Array:
        positions = self._labels.get_indexer(labels)
        if (positions < 0).any():
            raise InputError(
                f"the model returned the label {quote_some(labels[positions < 0].tolist(), 1)}, "
                f"which is none of {quote_some(self.classes.tolist())}; name all labels with classes="
            )
        return np.eye(len(self.classes))[positions]


def _as_rows(answer: Any, row_count: int) -> Array:
    """Return an answer as an array with a row for each row of the data, and refuse one that is no such thing."""
    if hasattr(answer, "detach"):  # A torch tensor.
        answer = answer.detach().cpu()
    if sparse.issparse(answer) or _is_list_of_tables(answer, row_count):
        raise InputError(MULTI_LABEL)
    try:
        values = np.asarray(answer)
    except (ValueError, RuntimeError, TypeError):
        raise InputError(f"the model returned a {type(answer).__name__} that is no table of numbers") from None
    if values.ndim not in (1, 2) or 0 in values.shape or len(values) != row_count:
        raise InputError(
            f"the model returned the shape {values.shape} for {row_count} rows, "
            "not a row of class probabilities for each"
        )
    if pd.isna(values).any() or (values.dtype.kind == "f" and np.isposinf(values).any()):
        raise InputError("the model returned NaN or infinite values instead of class probabilities")
    return values.reshape(len(values), -1)


def _is_list_of_tables(answer: Any, row_count: int) -> bool:
    """Tell the answer of a scikit-learn model with several targets: a table of probabilities for each."""
    if not isinstance(answer, list) or not answer:
        return False
    return isinstance(answer[0], np.ndarray) and answer[0].ndim == 2 and len(answer[0]) == row_count != 1


def _are_shares(values: Array) -> bool:
    return bool(values.min() >= -_RANGE_ERROR and values.max() <= 1 + _RANGE_ERROR)


def _add_up_to(total: float, values: Array) -> bool:
    return _are_shares(values / total) and bool((np.abs(values.sum(axis=1) / total - 1) <= _SUM_ERROR).all())


def _kind_of_one(values: Array, unbounded: bool, remembered: ModelOutput | None, labels: Sequence[Any] | None) -> str:
    """Return how to read a single output."""
    if values.dtype.kind not in "iuf":
        return "labels"
    earlier = remembered.kind if remembered else None
    is_float = values.dtype.kind == "f"
    if earlier == "number":
        return earlier
    if earlier == "logits" and is_float:
        if unbounded or len(values) < _TELLING_ROWS or not _are_shares(values):
            return earlier
        raise InputError(
            "the rules are for a model that returns a logit, but this one returns only numbers from 0 to 1; "
            "say which they are with output='probabilities' or output='logits'"
        )
    is_whole = not unbounded and bool((values == np.rint(values)).all())
    if is_whole and (earlier == "labels" or not (is_float and _are_shares(values))):
        are_listed = labels is not None and len(np.unique(values)) <= len(labels)
        if are_listed or not looks_continuous(values):
            return "labels"
    elif _are_shares(values) and (not unbounded or earlier == "probabilities"):
        return "probabilities"
    readings = "output='logits' if it is cut at 0, or output='number' with the threshold= at which it is cut"
    if is_whole:
        readings = f"output='labels' if each is a class, {readings}"
    raise InputError(
        f"the model returns one number for a row, from {values.min():.3g} to {values.max():.3g}"
        f"{' out of a dense layer' if unbounded else ''}, which may be a logit, a score or a percentage. "
        f"Say how it decides: {readings} (--output and --threshold in a command)"
    )


def _kind_of_several(values: Array, unbounded: bool, single_label: bool, remembered: ModelOutput | None) -> str:
    """Return how to read an output for each class."""
    if values.dtype.kind not in "biuf":
        raise InputError(MULTI_LABEL)
    if unbounded:
        return "logits"
    if _add_up_to(1, values) or _add_up_to(_PERCENT, values):
        return "probabilities"
    if values.dtype.kind == "f" and not _are_shares(values):
        return "logits"
    if single_label or remembered is not None:
        is_logits = remembered is not None and remembered.kind == "logits"
        return "probabilities" if _are_shares(values) and not is_logits else "logits"
    kind = "probabilities" if _are_shares(values) else "logits"
    raise InputError(
        f"the model's {values.shape[1]} outputs do not add up to 1, so it may give several labels for a row, and rules "
        f"give one. Pass a function that returns one of them, or say that the highest wins with output={kind!r} "
        "(--output in a command)"
    )


def _check_shape(values: Array, kind: str) -> None:
    if kind != "labels" and values.dtype.kind not in "biuf":
        raise InputError(f"output is {kind!r}, but the model returns {values.dtype} values; try output='labels'")
    if kind in ("labels", "number") and values.shape[1] > 1:
        raise InputError(f"output is {kind!r}, which is one value for a row, but the model returns {values.shape[1]}")
    if kind == "labels" and values.dtype.kind == "f" and (values % 1 > 0).any() and looks_continuous(values):
        raise InputError("output is 'labels', but the model returns many different fractions; try output='number'")
    if kind == "probabilities":
        _check_probabilities(values.astype(np.float64))


def _check_probabilities(values: Array) -> None:
    if not _are_shares(values) and not (values.shape[1] > 1 and _add_up_to(_PERCENT, values)):
        raise InputError(
            f"the model's output is read as probabilities, but runs from {values.min():.3g} to {values.max():.3g}. "
            "Give output='logits', output='labels', or output='number' with the threshold= at which it is cut "
            "(--output and --threshold in a command)"
        )


def _of_probabilities(values: Array) -> Array:
    _check_probabilities(values)
    if values.shape[1] == 1:
        second = np.clip(values, 0, 1)
        return np.hstack([1 - second, second])
    values = np.maximum(values, np.finfo(np.float64).tiny)
    return values / values.sum(axis=1, keepdims=True)


def _returned_labels(seen: list[Any], listed: Sequence[Any], remembered: ModelOutput | None) -> Sequence[Any]:
    """Return what a model that gives labels returns for each class: its label, or else its position."""
    earlier = remembered.labels if remembered and remembered.kind == "labels" else None
    if earlier is not None and len(earlier) == len(listed) and set(seen) <= set(earlier):
        return earlier
    positions = range(len(listed))
    return positions if set(seen) <= set(positions) and not set(seen) <= set(listed) else listed
