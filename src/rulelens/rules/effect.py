"""How much decisions depend on one feature."""

from typing import NamedTuple

# What `Effect.favours` indexes if the answer is a number.
DIRECTIONS = ("lower", "higher")


class Effect(NamedTuple):
    """A feature's effect on the decisions of rules or of a network.

    If the answer is a number, ``share`` is how far it moves on average, in its own units, and ``favours`` is an index
    into `DIRECTIONS`.

    Attributes
    ----------
    feature : int
        The feature's index.
    share : float
        For a column, the share of rows whose class changes when the row takes the column's value from another row.
        For a word, how much larger a share of rows get the class ``favours`` when all texts have the word than none.
    favours : int or None
        The class index that the word, or a larger number, leads to. It is None if there is no such class.
    """

    feature: int
    share: float
    favours: int | None
