"""The description of one feature."""

from typing import Any, Literal, NamedTuple

from rulelens.schema.matching import Range, range_in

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
    levels : tuple of str
        For a category that the user's table holds as dummy columns, the column of each category. It is ``""`` for the
        category of the rows in which no column is set, which ``drop_first`` leaves.
    missing_level : str
        The dummy column that is set for a missing value, if there is one.
    ordered : bool
        Whether the categories are listed in an order that means something, lowest first.
    shares : tuple of float
        Each category's share of the training rows. Older files have none.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Any, ...] = ()
    has_missing: bool = False
    low: float = 0.0
    high: float = 0.0
    fill: float = 0.0
    source: str = ""
    levels: tuple[str, ...] = ()
    missing_level: str = ""
    ordered: bool = False
    shares: tuple[float, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the user's table that the feature is read from."""
        if self.levels:
            return tuple(column for column in (*self.levels, self.missing_level) if column)
        return (self.source or self.name,)

    @property
    def ranges(self) -> tuple[Range, ...]:
        """The range of numbers of each category, if they all are ranges such as ``(30, 50]``, and otherwise none."""
        ranges = tuple(filter(None, map(range_in, self.categories))) if self.ordered else ()
        return ranges if len(ranges) == len(self.categories) else ()

    @property
    def word(self) -> str:
        """The name without its text column."""
        if not self.source:
            return self.name
        return self.name[len(f"{self.source}:") :]
