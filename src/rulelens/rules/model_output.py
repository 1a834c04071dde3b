"""What a model returns, as rules remember it so that they can be checked against the model later."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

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
