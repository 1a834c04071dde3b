"""A fitted mapping from one text column to word features, which travels inside a rules file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from scipy import sparse

from rulelens.matrix import Array


class Vocabulary(Protocol):
    """What a schema asks of a vocabulary."""

    column: str
    words: tuple[str, ...]  # Unique, readable, one per feature.

    def transform(self, texts: Iterable[Any]) -> sparse.csr_array: ...

    def subset(self, keep: Array) -> Vocabulary: ...

    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Vocabulary: ...
