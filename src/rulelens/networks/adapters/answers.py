"""Find the scores in whatever a model returns: an array, a tensor, a table, or a tuple, dict or record of these."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Array
from rulelens.errors import InputError, counted, quote_some
from rulelens.networks.adapters.labels import ChosenLabel, choose_label, has_label, several_labels_error
from rulelens.networks.base import NOT_FINITE, softmax
from rulelens.networks.classes import are_positions
from rulelens.networks.options import ModelOptions
from rulelens.schema.inputs import as_array, is_tensor
from rulelens.schema.tables import to_pandas

# The names that models give to their class scores, with the most telling first.
_SCORE_NAMES = (
    *("probabilities", "probability", "probs", "prob", "proba", "logits", "logit"),
    *("scores", "score", "predictions", "prediction", "preds", "pred", "outputs", "output", "out"),
)


class ModelTraits(NamedTuple):
    """What a model itself shows of how its answers are to be read.

    Attributes
    ----------
    labels
        The class labels that are stored with it, if there are any; with several targets, a list for each.
    kind
        The kind of output, if it says so.
    threshold
        The threshold that is part of it, if it has one. The caller's replaces it.
    ends_linear
        Whether it ends in a dense layer or is a regression, so that values from 0 to 1 are so by chance.
    is_single_label
        Whether it is known to give each row one class, the one with the highest value.
    is_regressor
        Whether it is known to predict a number.
    """

    labels: Sequence[Any] | None = None
    kind: str | None = None
    threshold: float | None = None
    ends_linear: bool = False
    is_single_label: bool = False
    is_regressor: bool = False


@dataclass(frozen=True)
class ScorePlace:
    """Where a model's answers hold the scores that decide.

    Attributes
    ----------
    part
        Their key in a dict or their position in a tuple; None if the answer has no parts.
    column
        The one column that counts, if the columns are the labels of a multi-label model, or if one is the number.
    label
        The label that the part or the column stands for, if one was chosen.
    class_labels
        The labels of the classes, if the model names them.
    takes_softmax
        Whether the scores are logits, of which the column's probability is wanted.
    """

    part: Any = None
    column: int | None = None
    label: ChosenLabel | None = None
    class_labels: Sequence[Any] | None = None
    takes_softmax: bool = False

    @property
    def holds_logits(self) -> bool:
        """Whether the model itself calls the scores logits."""
        return str(self.part).lower() in ("logit", "logits")

    def part_of(self, answer: Any) -> Any:
        """Return the array or tensor that holds the scores, as the model made it."""
        if self.part is None:
            return answer
        parts = _parts(answer)
        if self.part not in parts:
            raise InputError(f"the model returned a {type(answer).__name__} without its earlier part {self.part!r}")
        return parts[self.part]

    def values(self, answer: Any, row_count: int) -> Array:
        """Return the scores as an array with a row for each row of the data."""
        values = as_rows(self.part_of(answer), row_count)
        if self.takes_softmax:
            values = softmax(values)
        return values if self.column is None else values[:, [self.column]]


def find_scores(answer: Any, row_count: int, options: ModelOptions, own_labels: Sequence[Any] | None) -> ScorePlace:
    """Return where an answer holds its scores, or raise `InputError` if that cannot be told.

    Parameters
    ----------
    answer
        What the model returned.
    row_count
        The number of rows that it was asked about.
    options
        What the caller says about the model.
    own_labels
        The names that the model stores for its outputs, or a list of class labels for each of its targets.
    """
    has_several_targets = own_labels is not None and any(np.ndim(labels) > 0 for labels in own_labels)
    names = None if has_several_targets else own_labels
    place = _find_part(answer, row_count, options)
    scores = place.part_of(answer)
    names = _column_names(scores) or names
    if place.label is None:
        label = choose_label(names, as_rows(scores, row_count).shape[1], options)
        if label is not None:
            place = replace(place, column=label.position, label=label)
            names = None
    if own_labels is not None and has_several_targets:
        if place.label is None:
            raise several_labels_error(len(own_labels))
        names = np.asarray(own_labels[place.label.position]).tolist()
    return replace(place, class_labels=names)


def as_rows(scores: Any, row_count: int) -> Array:
    """Return scores as a 2-D array with a row for each row of the data, or raise `InputError`."""
    try:
        values = _as_array(scores)
    except (ValueError, RuntimeError, TypeError):
        raise InputError(f"the model returned a {type(scores).__name__} that is not a table of numbers") from None
    if scores is None:
        raise InputError("the model returned None; it must return one value, or one value per class, for each row")
    # Axes of length 1, such as a convolution leaves, say nothing.
    long_axes = [size for size in values.shape[1:] if size > 1]
    if values.ndim == 0 or len(long_axes) > 1 or values.size == 0 or len(values) != row_count:
        raise InputError(
            f"the model returned the shape {values.shape} for {counted(row_count, 'row')}; "
            "it must return one value, or one value per class, for each row"
        )
    # Minus infinity is allowed, because it is the logarithm of the probability 0.
    is_known = values < np.inf if values.dtype.kind == "f" else pd.notna(values)
    if not is_known.all():
        raise InputError(NOT_FINITE)
    return values.reshape(row_count, -1)


def _as_array(scores: Any) -> Array:
    if is_tensor(scores):
        return as_array(scores)
    if sparse.issparse(scores):
        return scores.toarray()
    values = np.asarray(_as_frame_if_records(scores))
    if values.dtype == object and pd.api.types.infer_dtype(values.ravel()) != "string":
        # Numbers come as objects from a table of nullable or mixed types.
        return np.array(values.tolist())
    return values


def _column_names(scores: Any) -> list[Any] | None:
    """Return the names of the columns, if the scores are a table that has several."""
    table = to_pandas(_as_frame_if_records(scores))
    if not isinstance(table, pd.DataFrame) or table.shape[1] == 1:
        return None
    names = table.columns.tolist()
    return None if are_positions(names) else names


def _as_frame_if_records(scores: Any) -> Any:
    """Return a list with a record for each row, as Hugging Face pipelines and ONNX Runtime give, as a table."""
    if not isinstance(scores, list) or not scores:
        return scores
    first = scores[0]
    if isinstance(first, list) and first and _is_ranked_label(first[0]):
        if len(first) == 1:
            return [ranking[0]["label"] for ranking in scores]
        scores = [{entry["label"]: entry["score"] for entry in ranking} for ranking in scores]
    elif _is_ranked_label(first):
        # The best label's score does not tell those of the others.
        return [entry["label"] for entry in scores]
    elif not isinstance(first, Mapping):
        return scores
    # A ranking has another order in each row.
    return pd.DataFrame(scores).sort_index(axis=1)


def _is_ranked_label(entry: Any) -> bool:
    return isinstance(entry, Mapping) and "label" in entry and "score" in entry


def _parts(answer: Any) -> dict[Any, Any]:
    """Return the parts of an answer by name or position. An array has none, nor has a table of one kind of value."""
    if _is_mixed_table(answer):
        return dict(answer.items())
    if isinstance(answer, Mapping):
        return dict(answer)
    if hasattr(answer, "_asdict"):
        return answer._asdict()
    if isinstance(answer, tuple | list):
        return dict(enumerate(answer))
    if hasattr(answer, "logits") and not hasattr(answer, "shape"):
        return {"logits": answer.logits}
    return {}


def _is_mixed_table(answer: Any) -> bool:
    """Return whether an answer is a table with both numbers and other columns, such as a score beside a label."""
    if not isinstance(answer, pd.DataFrame):
        return False
    return {pd.api.types.is_numeric_dtype(dtype) for dtype in answer.infer_objects().dtypes} == {False, True}


def _part_widths(answer: Any, row_count: int) -> dict[Any, int]:
    """Return the number of values for a row, for each part that has a value or a flat row of them for each row."""
    if isinstance(answer, list) and _is_list_of_rows(answer, row_count):
        return {}
    widths = {}
    for key, part in _parts(answer).items():
        shape: tuple[int, ...] = getattr(part, "shape", ())
        if isinstance(answer, Mapping) and isinstance(part, list):
            shape = np.array(part, object).shape
        if len(shape) in (1, 2) and shape[0] == row_count:
            widths[key] = int(np.prod(shape[1:]))
    return widths


def _is_list_of_rows(answer: list[Any], row_count: int) -> bool:
    """Return whether a list has an entry for each row, and not a table for each of the model's outputs."""
    if len(answer) != row_count:
        return False
    shape: tuple[int, ...] = getattr(answer[0], "shape", ())
    return len(shape) < 2 or shape[0] != row_count


def _find_part(answer: Any, row_count: int, options: ModelOptions) -> ScorePlace:
    widths = _part_widths(answer, row_count)
    keys = list(widths)
    if not keys:
        if isinstance(answer, Mapping):
            raise InputError(
                f"the model returned a dict of {quote_some(answer)}, none of which has a value or a row of scores for "
                f"each of the {counted(row_count, 'row')}; pass a function that returns the scores"
            )
        return ScorePlace()
    if len(keys) == 1:
        return ScorePlace(part=keys[0])
    if isinstance(answer, pd.DataFrame):
        # A score beside a label may be that of the second class or of the chosen one, so its name settles nothing.
        return _chosen_part(keys, options)
    if isinstance(answer, Mapping) or isinstance(keys[0], str):
        return _find_named_part(keys, options)

    # Libraries return a list for a model with several targets. People return a tuple of the scores and extras.
    may_be_targets = isinstance(answer, list) or max(widths.values()) <= 2
    label = choose_label(None, len(keys), options) if may_be_targets else None
    if label is not None:
        return ScorePlace(part=keys[label.position], label=label)
    are_single_values = max(widths.values()) == 1
    if isinstance(answer, list) or are_single_values:
        raise several_labels_error(len(keys))
    return ScorePlace(part=_first_scores(widths, options))


def _find_named_part(names: list[Any], options: ModelOptions) -> ScorePlace:
    by_folded_name = {str(name).lower(): name for name in names}
    score_names = [by_folded_name[name] for name in _SCORE_NAMES if name in by_folded_name]
    if score_names and not has_label(names, options):
        return ScorePlace(part=score_names[0])
    return _chosen_part(names, options)


def _chosen_part(names: list[Any], options: ModelOptions) -> ScorePlace:
    label = choose_label(names, len(names), options)
    if label is None:
        raise InputError(
            f"the model returns the parts {quote_some(names)}, and rules explain one; "
            f"choose the one that scores the classes or is the number, as with label={names[0]!r} (--label)"
        )
    return ScorePlace(part=names[label.position], label=label)


def _first_scores(widths: dict[int, int], options: ModelOptions) -> int:
    """Return the position of the scores in a tuple. By custom they come first, unless that part looks like a layer."""
    if options.classes is not None:
        class_count = len(options.classes)
        fitting = [position for position, width in widths.items() if max(width, 2) == class_count]
        if fitting:
            return fitting[0]
    first = next(iter(widths))
    if max(min(widths.values()), 2) < widths[first]:
        raise InputError(
            f"the model returns a tuple whose parts have {quote_some(widths.values())} values for a row, and the first "
            "need not be the scores; name the classes with classes=[...], and the part that fits them is taken"
        )
    return first
