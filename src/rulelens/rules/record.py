"""Everything that is known of a set of rules, as one record. A rules file stores exactly this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rulelens._core.matrix import Array
from rulelens.rules.effect import Effect
from rulelens.rules.exclusion import ExclusionCost
from rulelens.rules.graph import Form, Graph
from rulelens.rules.model_output import ModelOutput
from rulelens.rules.support import Support
from rulelens.schema import Schema


class CurvePoint(NamedTuple):
    """The fidelity of one size of rule set, on rows that its search did not fit. For a number it is R²."""

    rule_count: int
    term_count: int
    fidelity: float
    length: int
    form: Form


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RuleRecord:
    """A graph, what its indices stand for, and what was measured when it was extracted.

    Attributes
    ----------
    graph : Graph
        The decision graph, over encoded rows and class indices.
    schema : Schema
        The features, and how the user's rows are encoded.
    classes : ndarray
        The label of each class index. Rules that give a number have one entry, which is the number's name.
    support : Support
        The network's answers on the training rows, by rule.
    method : str
        The name of the extraction method; empty for rules that were written by hand.
    curve : tuple of CurvePoint
        Fidelity against size, if the method measured it.
    model_output : ModelOutput or None
        How the model's answers were read, if that is known.
    seeks_proofs : bool
        Whether the method tried to prove each rule.
    effects : tuple of Effect
        How much the rules' own decisions on the training rows depend on each feature, if that was measured.
    excluded : tuple of str
        The columns and words that were kept out of the rules, though the model got them.
    exclusion_cost : ExclusionCost or None
        The fidelity that this cost, if it was measured.
    monotone : mapping of str to int
        The columns in which the rules are monotone by construction. With 1, a larger value never moves the answer to
        an earlier class or a smaller number, and with -1 never to a later class or a larger number.
    """

    graph: Graph
    schema: Schema
    classes: Array
    support: Support
    method: str = ""
    curve: tuple[CurvePoint, ...] = ()
    model_output: ModelOutput | None = None
    seeks_proofs: bool = False
    effects: tuple[Effect, ...] = ()
    excluded: tuple[str, ...] = ()
    exclusion_cost: ExclusionCost | None = None
    monotone: Mapping[str, int] = field(default_factory=dict)
