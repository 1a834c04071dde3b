"""Call a model, and convert whatever it returns into class probabilities."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from rulelens._core.matrix import Array
from rulelens.errors import InputError, counted, quote_some
from rulelens.networks.adapters.output_kinds import (
    MULTI_LABEL,
    check_kind,
    check_probability_range,
    kind_of_class_outputs,
    kind_of_single_output,
)
from rulelens.networks.base import NOT_FINITE
from rulelens.networks.classes import are_positions, name_classes
from rulelens.networks.options import ModelOptions
from rulelens.rules.model_output import ModelOutput
from rulelens.schema import plain

# Scales a number to a logit. A number one standard deviation past its threshold then has a probability of 98%.
_LOGITS_PER_DEVIATION = 4
# A number that equals its threshold gives the second class, so its probability must not tie with the first.
_JUST_OVER_HALF = np.nextafter(0.5, 1)


def call_model(function: Callable[[Any], Any], rows: Any) -> Any:
    """Return ``function(rows)``. If the user's model fails, raise an `InputError` that names the rows' shape."""
    try:
        return function(rows)
    except InputError:
        raise
    except Exception as error:
        row_count, column_count = rows.shape[:2]
        raise InputError(
            f"the model fails on data of {counted(row_count, 'row')} and {counted(column_count, 'column')}: "
            f"{type(error).__name__}: {error}"
        ) from error


class OutputReader:
    """Learns from one answer of a model how to convert all its answers into class probabilities.

    Parameters
    ----------
    answer
        What the model returned for the user's rows, or for a sample of them.
    row_count
        The number of those rows.
    options
        The caller's ``output``, ``threshold`` and ``classes``, and what existing rules remember.
    own_labels
        The class labels that are stored with the model, if there are any.
    ends_linear
        Whether the model ends in a dense layer, so that values between 0 and 1 are so only by chance.
    is_single_label
        Whether the model is known to give each row one class, the one with the highest value.

    Attributes
    ----------
    kind
        ``"probabilities"``, ``"logits"``, ``"labels"`` or ``"number"``.
    classes
        The class labels.
    description
        How the output is read, for the rules to remember.

    Examples
    --------
    >>> reader = OutputReader([[30, 70], [90, 10]], 2, ModelOptions())
    >>> reader.kind
    'probabilities'
    >>> reader.probabilities([[25, 75]], 1)
    array([[0.25, 0.75]])
    """

    def __init__(
        self,
        answer: Any,
        row_count: int,
        options: ModelOptions,
        own_labels: Sequence[Any] | None = None,
        ends_linear: bool = False,
        is_single_label: bool = False,
    ) -> None:
        values = _as_rows(answer, row_count)
        width = values.shape[1]
        remembered = options.remembered
        if remembered is not None and remembered.width != width:
            # The rules came from a model with another kind of output.
            remembered = None
        remembered_kind = None if remembered is None else remembered.kind

        if options.output is not None:
            self.kind = options.output
        elif width == 1:
            listed_labels = own_labels or options.classes
            self.kind = kind_of_single_output(values.ravel(), ends_linear, remembered_kind, listed_labels)
        else:
            self.kind = kind_of_class_outputs(values, ends_linear, is_single_label, remembered_kind)
        check_kind(values, self.kind)

        # A single output becomes the logit (value - threshold) / unit.
        self._threshold = 0.0
        self._unit = 1.0
        if self.kind == "number":
            self._learn_scale(values, options, remembered)

        if self.kind == "labels":
            self._learn_labels(values, own_labels, options.classes, remembered)
            own_labels = own_labels or self._returned_labels.tolist()
        else:
            own_labels = _column_labels(answer) or own_labels
            class_count = max(width, 2)
            self.classes = name_classes(own_labels, class_count, options.classes)

        self.description = ModelOutput(
            kind=self.kind,
            width=width,
            threshold=self._threshold if self.kind == "number" else None,
            labels=None if own_labels is None else tuple(own_labels),
        )

    @property
    def logit_scaling(self) -> tuple[float, float]:
        """The factor and the shift that turn a number into a logit. For other kinds of output they change nothing."""
        return 1 / self._unit, -self._threshold / self._unit

    def probabilities(self, answer: Any, row_count: int) -> Array:
        """Return the model's answer for ``row_count`` rows as a probability for each row and class."""
        values = _as_rows(answer, row_count)
        if self.kind == "labels":
            return self._from_labels(values.ravel())
        values = values.astype(np.float64)
        if self.kind == "probabilities":
            return _normalised(values)
        if values.shape[1] > 1:
            return special.softmax(values, axis=1)
        second_class = special.expit((values - self._threshold) / self._unit)
        if self.kind == "number":
            is_tied = (values >= self._threshold) & (second_class <= 0.5)
            second_class[is_tied] = _JUST_OVER_HALF
        return _both_classes(second_class)

    def _learn_scale(self, values: Array, options: ModelOptions, remembered: ModelOutput | None) -> None:
        threshold = options.threshold
        if options.output is None and remembered is not None:
            threshold = remembered.threshold
        if threshold is not None:
            self._threshold = float(threshold)
        deviation = values.std()
        if deviation > 0:
            self._unit = float(deviation) / _LOGITS_PER_DEVIATION

    def _learn_labels(
        self,
        values: Array,
        own_labels: Sequence[Any] | None,
        given_labels: Sequence[Any] | None,
        remembered: ModelOutput | None,
    ) -> None:
        seen = [plain(label) for label in np.unique(values)]
        if own_labels:
            listed = own_labels
        elif given_labels is not None:
            listed = list(given_labels)
        else:
            listed = seen
        self._returned_labels = pd.Index(_returned_labels(seen, listed, remembered))
        self.classes = name_classes(listed, len(listed), given_labels)

    def _from_labels(self, labels: Array) -> Array:
        positions = _positions_in(self._returned_labels, labels)
        is_unknown = positions < 0
        if is_unknown.any():
            raise InputError(
                f"the model returned the label {quote_some(labels[is_unknown].tolist(), 1)}, "
                f"which is none of {quote_some(self.classes.tolist())}; name all labels with classes="
            )
        return np.eye(len(self.classes))[positions]


def _as_rows(answer: Any, row_count: int) -> Array:
    """Return an answer as a 2-D array with a row for each row of the data, or raise `InputError`."""
    is_torch_tensor = hasattr(answer, "detach")
    if is_torch_tensor:
        answer = answer.detach().cpu()
    if sparse.issparse(answer) or _is_table_per_target(answer, row_count):
        raise InputError(MULTI_LABEL)
    try:
        values = np.asarray(answer)
    except (ValueError, RuntimeError, TypeError):
        raise InputError(f"the model returned a {type(answer).__name__} that is not a table of numbers") from None
    if values.ndim not in (1, 2) or values.size == 0 or len(values) != row_count:
        raise InputError(
            f"the model returned the shape {values.shape} for {counted(row_count, 'row')}; "
            "it must return one value, or one value per class, for each row"
        )
    # Minus infinity is allowed, because it is the logarithm of the probability 0.
    has_infinity = values.dtype.kind == "f" and np.isposinf(values).any()
    if has_infinity or pd.isna(values).any():
        raise InputError(NOT_FINITE)
    return values.reshape(row_count, -1)


def _is_table_per_target(answer: Any, row_count: int) -> bool:
    """Return whether this is a list of tables, as a scikit-learn model with several targets returns."""
    if not isinstance(answer, list) or not answer or row_count == 1:
        return False
    first = answer[0]
    return isinstance(first, np.ndarray) and first.ndim == 2 and len(first) == row_count


def _column_labels(answer: Any) -> list[Any] | None:
    """Return the class labels of an answer that is a DataFrame with a named column for each class."""
    if not isinstance(answer, pd.DataFrame) or answer.shape[1] == 1:
        return None
    names = answer.columns.tolist()
    return None if are_positions(names) else names


def _positions_in(known: pd.Index, labels: Array) -> Array:
    """Return each label's position among the known ones, which is negative if it is not among them."""
    kinds = {known.dtype.kind, labels.dtype.kind}
    if "b" in kinds and not kinds.isdisjoint("iuf"):
        # pandas, unlike Python, does not take False and True for 0 and 1.
        return known.astype(np.float64).get_indexer(labels.astype(np.float64))
    return known.get_indexer(labels)


def _normalised(probabilities: Array) -> Array:
    """Return probabilities with a column for each class, and rows that add up to 1."""
    check_probability_range(probabilities)
    if probabilities.shape[1] == 1:
        return _both_classes(np.clip(probabilities, 0, 1))
    # A row of zeros could not be divided by its sum.
    positive = np.maximum(probabilities, np.finfo(np.float64).tiny)
    return positive / positive.sum(axis=1, keepdims=True)


def _both_classes(second_class: Array) -> Array:
    return np.hstack([1 - second_class, second_class])


def _returned_labels(seen: list[Any], listed: Sequence[Any], remembered: ModelOutput | None) -> Sequence[Any]:
    """Return what a model that gives labels returns for each listed class: its label, or else its position."""
    if remembered is not None and remembered.kind == "labels":
        earlier = remembered.labels
        if earlier is not None and len(earlier) == len(listed) and set(seen).issubset(earlier):
            return earlier
    positions = range(len(listed))
    if set(seen).issubset(positions) and not set(seen).issubset(listed):
        return positions
    return listed
