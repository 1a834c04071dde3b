"""The description of one feature."""

from typing import Any, Literal, NamedTuple

Kind = Literal["number", "integer", "category", "word"]


class Feature(NamedTuple):
    """One column of the encoded matrix.

    Attributes
    ----------
    name : str
        The user's name for the column. A word from a text column is named ``source:word``.
    kind : {"number", "integer", "category", "word"}
        What its values are.
    categories : tuple
        The values of a categorical feature. The matrix holds their positions.
    has_missing : bool
        Whether the training rows had missing values.
    low, high : float
        The range of the training values.
    fill : float
        A typical value. A missing number is treated as this value, unless a rule tests for it being missing.
    source : str
        For a word that a `Vocabulary` takes from a text column, that column's name.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Any, ...] = ()
    has_missing: bool = False
    low: float = 0.0
    high: float = 0.0
    fill: float = 0.0
    source: str = ""

    @property
    def word(self) -> str:
        """The name without its text column."""
        if not self.source:
            return self.name
        return self.name[len(f"{self.source}:") :]
