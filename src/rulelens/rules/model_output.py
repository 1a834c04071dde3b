"""What a model returns, as rules remember it so that they can be checked against the model later."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

from rulelens.errors import InputError, quote_some

OUTPUTS = ("probabilities", "logits", "labels", "number")


class ModelOutput(NamedTuple):
    """How a model's answers were read.

    Attributes
    ----------
    kind : one of `OUTPUTS`
    width : the values that the model returns for a row
    threshold : for a ``number``, the least that gives the second class
    labels : the model's own class labels, in the order of the rules' classes; None if it has none
    """

    kind: str
    width: int
    threshold: float | None = None
    labels: tuple[Any, ...] | None = None

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> ModelOutput:
        """Invert ``_asdict``."""
        if stored["kind"] not in OUTPUTS:
            raise ValueError(f"{stored['kind']!r} is no kind of output")
        threshold = float(stored["threshold"]) if stored["kind"] == "number" else None
        labels = None if stored["labels"] is None else tuple(stored["labels"])
        return cls(stored["kind"], int(stored["width"]), threshold, labels)


def check_output(output: str | None, threshold: float | None) -> None:
    """Refuse an ``output`` that is unknown, or that does not go with the ``threshold``."""
    if output is not None and output not in OUTPUTS:
        raise InputError(f"output must be one of {quote_some(OUTPUTS)}, not {output!r}")
    if output == "number" and threshold is None:
        raise InputError("output='number' needs threshold= (--threshold), the least number that gives the second class")
    if threshold is not None and output != "number":
        raise InputError("threshold= cuts the model's one output as it is, so it needs output='number' (--output)")
    if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise InputError(f"threshold must be a finite number, not {threshold!r}")
