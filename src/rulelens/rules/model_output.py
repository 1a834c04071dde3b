"""What a model returns and how it decides, as rules remember it so that they can be checked against the model later."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

from rulelens._core.matrix import Array
from rulelens._core.validation import require, require_choice
from rulelens.errors import InputError

OUTPUTS = ("probabilities", "logits", "labels", "number")
# What of a classifier can be explained as a number.
CLASS_MEASURES = ("probability", "score")


class ModelOutput(NamedTuple):
    """How a model's answers were read, and turned into a decision.

    Attributes
    ----------
    kind : {"probabilities", "logits", "labels", "number"}
        What the model returns.
    width : int
        How many values it returns for a row, or for the chosen ``label``.
    threshold : float or None
        The least probability of the second class, or the least ``number``, that gives the second class.
        A ``number`` without a threshold is itself the answer.
    labels : tuple or None
        The model's own class labels, in the order of the rules' classes; None if it has none. With a
        ``class_measure``, only the class that is measured.
    label : str, int or None
        The chosen one of a model's several labels or outputs: its name, or its position if it has none.
    label_position, label_count : int or None
        Which of how many labels that is.
    has_own_threshold : bool
        Whether the threshold is part of the model, and so is not applied to any other.
    max_queries : int or None
        The most rows that the model could be asked about, if there was a limit.
    follows_predict : bool
        Whether the model's ``predict`` decides, even where its probabilities favour another class.
    unit : float or None
        How much of a ``number`` counts as one logit, so that answers on different rows can be compared.
    class_measure : {"probability", "score"} or None
        What the number says of a class, if it is the answer and the model is a classifier.
    """

    kind: str
    width: int
    threshold: float | None = None
    labels: tuple[Any, ...] | None = None
    label: str | int | None = None
    label_position: int | None = None
    label_count: int | None = None
    has_own_threshold: bool = False
    max_queries: int | None = None
    follows_predict: bool = False
    unit: float | None = None
    class_measure: str | None = None

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> ModelOutput:
        """Read the fields as a rules file stores them. Older files lack those after ``labels``."""
        kind = stored["kind"]
        if kind not in OUTPUTS:
            raise ValueError(f"{kind!r} is not a kind of model output")
        check_output(kind, stored.get("threshold"))
        check_label(stored.get("label"))
        if stored.get("class_measure") is not None:
            require_choice("class_measure", stored["class_measure"], CLASS_MEASURES)
        return cls(
            kind=kind,
            width=int(stored["width"]),
            threshold=_converted(float, stored.get("threshold")),
            labels=_converted(tuple, stored["labels"]),
            label=stored.get("label"),
            label_position=_converted(int, stored.get("label_position")),
            label_count=_converted(int, stored.get("label_count")),
            has_own_threshold=bool(stored.get("has_own_threshold")),
            max_queries=_converted(int, stored.get("max_queries")),
            follows_predict=bool(stored.get("follows_predict")),
            unit=_converted(float, stored.get("unit")),
            class_measure=stored.get("class_measure"),
        )

    @property
    def gives_number(self) -> bool:
        """Whether the model's answer is a number, and not a class."""
        return self.kind == "number" and self.threshold is None

    def decisions(self, answers: Array) -> Array:
        """Return each row's class index, or its number, from a network's answers."""
        return answers[:, 0] if self.gives_number else answers.argmax(axis=1)

    @property
    def is_plain(self) -> bool:
        """Whether the decision is simply the model's best class or its only number, which goes without saying."""
        return self.threshold is None and self.label is None and self.class_measure is None

    @property
    def probability_threshold(self) -> float | None:
        """The threshold, if it cuts a probability and not a number."""
        return None if self.kind == "number" else self.threshold

    def describe(self, classes: Sequence[Any]) -> str:
        """State the decision in one sentence.

        Parameters
        ----------
        classes : sequence
            The class labels, as they are to be printed.

        Examples
        --------
        >>> ModelOutput("logits", 1, threshold=0.2).describe(["repaid", "default"])
        "The model's answer is default where its probability of that class is at least 0.2."
        """
        if self.gives_number:
            return f"The model's answer is {self._number_in_words()}."
        subject = "The model's answer"
        is_named_class = isinstance(self.label, str) and self.label == classes[-1]
        if self.label is not None and not is_named_class:
            subject += f" for its label {self.label!r}"
        if self.kind == "labels":
            return f"{subject} is the class that it returns."
        if self.follows_predict:
            return f"{subject} is the class that its predict method returns."
        if self.threshold is None and self.width > 1:
            return f"{subject} is the class that it ranks highest."

        measure = "its output" if self.kind == "number" else "its probability of that class"
        bound = "over 0.5"
        if self.threshold is not None:
            bound = f"at least {self.threshold!r}".removesuffix(".0")
        if self.has_own_threshold:
            bound += ", the model's own threshold"
        return f"{subject} is {classes[-1]} where {measure} is {bound}."

    def _number_in_words(self) -> str:
        if self.class_measure is not None and self.labels:
            return f"its {self.class_measure} of the class {self.labels[0]}"
        return "the number that it returns" if self.label is None else f"its output {self.label!r}"


def check_output(output: str | None, threshold: float | None) -> None:
    """Refuse an ``output`` that is unknown, or that does not go with the ``threshold``."""
    if output is not None:
        require_choice("output", output, OUTPUTS)
    if threshold is None:
        return
    is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
    require(is_number and math.isfinite(threshold), "threshold", threshold, "a finite number")
    if output == "labels":
        raise InputError("threshold= cuts a probability or a number, but output is 'labels'; leave out one of the two")
    if output != "number" and not 0 < threshold < 1:
        raise InputError(
            f"threshold={threshold} is taken for a probability, so it must be above 0 and below 1. "
            "To cut a logit, a score or a percentage at that value, add output='number' (--output number)"
        )


def check_label(label: Any) -> None:
    """Refuse a ``label`` that is neither a name nor a position."""
    is_valid = label is None or isinstance(label, str | Integral)
    require(is_valid, "label", label, "the name or the position of one of the model's labels")


def _converted(convert: type, value: Any) -> Any:
    return None if value is None else convert(value)
