"""How the closeness of rules to their model is named and written: as agreement for a class, and gaps for a number."""

from collections.abc import Callable
from typing import NamedTuple

from rulelens.exports.printout.lines import Answer
from rulelens.exports.wording import measured_text, percent, r_squared_text, short_percent
from rulelens.rules.model import RuleModel


class Figures(NamedTuple):
    """The words for one kind of answer.

    Attributes
    ----------
    column, noun : str
        What a rule's closeness to the model is called above a column, and in a sentence.
    closeness_text : callable
        Writes it, for an answer that any training row gets.
    fidelity_name, short_fidelity_name : str
        What the curve's fidelity is called.
    fidelity_text : callable
        Writes it.
    """

    column: str
    noun: str
    closeness_text: Callable[[Answer], str]
    fidelity_name: str
    short_fidelity_name: str
    fidelity_text: Callable[[float], str]


_OF_A_CLASS = Figures(
    column="agrees",
    noun="agreement",
    closeness_text=lambda answer: short_percent(answer.agreeing_count / answer.row_count),
    fidelity_name="Held-back fidelity",
    short_fidelity_name="Fidelity",
    fidelity_text=percent,
)
_OF_A_NUMBER = Figures(
    column="mean gap",
    noun="mean gap",
    closeness_text=lambda answer: measured_text(answer.mean_gap),
    fidelity_name="Held-back R²",
    short_fidelity_name="R²",
    fidelity_text=r_squared_text,
)


def figures_of(rules: RuleModel) -> Figures:
    """Return the words for what some rules give."""
    return _OF_A_NUMBER if rules.gives_number else _OF_A_CLASS
