"""How the training data wrote missing values and decimals."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from rulelens.schema.matching import number_in


@dataclass(frozen=True)
class Spelling:
    """What must be known of the training data to read new rows in the same way. It is stored with the rules.

    Attributes
    ----------
    missing : tuple of str
        The cells that mark a missing value, besides the empty one.
    decimal_marks : mapping
        ``"."`` or ``","`` by column name, for each column whose cells showed which mark it uses.
    from_file : bool
        Whether rulelens read the data from a file, and so kept cells such as ``NA`` as categories.
    """

    missing: tuple[str, ...] = ("?",)
    decimal_marks: Mapping[str, str] = field(default_factory=dict)
    from_file: bool = False

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The markers of missing values that are numbers, such as -999."""
        numbers = map(number_in, self.missing)
        return [float(number) for number in numbers if number is not None]

    def decimal_mark(self, column: str) -> str | None:
        """Return a column's own decimal mark, or else the one that all others share, or else None."""
        return self.decimal_marks.get(column, self._shared_mark)

    @cached_property
    def _shared_mark(self) -> str | None:
        marks = set(self.decimal_marks.values())
        return marks.pop() if len(marks) == 1 else None

    def with_missing(self, markers: Iterable[str]) -> Spelling:
        """Return the spelling with further markers of missing values."""
        distinct_markers = dict.fromkeys([*self.missing, *markers])
        return replace(self, missing=tuple(distinct_markers))

    def to_dict(self) -> dict[str, Any]:
        """Return the spelling as JSON values."""
        return {"missing": list(self.missing), "decimal_marks": dict(self.decimal_marks), "from_file": self.from_file}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Spelling:
        """Return the spelling that `to_dict` stored."""
        marks = dict(stored["decimal_marks"])
        if not set(marks.values()) <= {".", ","}:
            raise ValueError("a decimal mark is neither a point nor a comma")
        markers = tuple(str(marker) for marker in stored["missing"])
        return cls(missing=markers, decimal_marks=marks, from_file=bool(stored["from_file"]))
