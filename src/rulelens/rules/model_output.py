"""What a model returns, as rules remember it so that they can be checked against the model later."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

from rulelens._core.validation import require, require_choice
from rulelens.errors import InputError

OUTPUTS = ("probabilities", "logits", "labels", "number")


class ModelOutput(NamedTuple):
    """How a model's answers were read.

    Attributes
    ----------
    kind : {"probabilities", "logits", "labels", "number"}
        What the model returns.
    width : int
        How many values it returns for a row.
    threshold : float or None
        For a ``number``, the least value that gives the second class.
    labels : tuple or None
        The model's own class labels, in the order of the rules' classes; None if it has none.
    """

    kind: str
    width: int
    threshold: float | None = None
    labels: tuple[Any, ...] | None = None

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> ModelOutput:
        """Read the fields as a rules file stores them."""
        if stored["kind"] not in OUTPUTS:
            raise ValueError(f"{stored['kind']!r} is not a kind of model output")
        threshold = float(stored["threshold"]) if stored["kind"] == "number" else None
        labels = None if stored["labels"] is None else tuple(stored["labels"])
        return cls(stored["kind"], int(stored["width"]), threshold, labels)


def check_output(output: str | None, threshold: float | None) -> None:
    """Refuse an ``output`` that is unknown, or that does not go with the ``threshold``."""
    if output is not None:
        require_choice("output", output, OUTPUTS)
    if threshold is None:
        if output == "number":
            raise InputError(
                "output='number' needs threshold= (--threshold), the least number that gives the second class"
            )
        return
    if output != "number":
        raise InputError(
            "threshold= is compared with a number that the model returns, so it needs output='number' (--output)"
        )
    is_finite = isinstance(threshold, Real) and math.isfinite(threshold)
    require(is_finite, "threshold", threshold, "a finite number")
