"""How much decisions depend on one feature."""

from typing import NamedTuple


class Effect(NamedTuple):
    """A feature's effect on the decisions of rules or of a network.

    Attributes
    ----------
    feature : int
        The feature's index.
    share : float
        For a column, the share of rows whose class changes when the row takes the column's value from another row.
        For a word, the share of all rows that the class ``favours`` loses when the word is deleted from every text.
    favours : int or None
        The class index that the word, or a larger number, leads to. It is None if there is no such class.
    """

    feature: int
    share: float
    favours: int | None
