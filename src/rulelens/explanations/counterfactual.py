"""The smallest change to a row that alters the rules' answer."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.errors import InputError, quote_some
from rulelens.explanations.neighbourhood import Neighbourhood
from rulelens.explanations.score_search import ScoreSearch
from rulelens.explanations.search import ChangeSearch
from rulelens.exports.wording import ConditionWriter
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows

TIME_LIMIT = 5.0  # The default, in seconds.

AskNetwork: TypeAlias = Callable[[Array, Matrix], tuple[Matrix, Array]]
"""Takes the positions of some of the user's rows, and an encoded edit of each. Returns the edits as the user's column
types can hold them, and the network's probabilities on those."""


@dataclass(frozen=True)
class Counterfactual:
    """A change to one row, and what the rules and the network answer afterwards.

    Attributes
    ----------
    change : dict
        The old and the new value of each changed feature, by name.
    label : class label
        The rules' class for the changed row.
    number : int
        The number of the rule that decides the changed row.
    rule : str
        That rule's text.
    distance : float
        Each number's change as a share of its training range, plus 1 for each changed category, filled-in missing
        value and changed word.
    is_smallest : bool
        False if the time limit cut the search short.
    row : table, array or sparse matrix
        The changed row, as a table of one row in the form that was given.
    network_label : class label or None
        The network's class for the changed row, if a model was given.
    """

    change: dict[str, tuple[Any, Any]]
    label: Any
    number: int
    rule: str
    distance: float
    is_smallest: bool
    row: Any = field(repr=False, compare=False)
    network_label: Any = None

    @property
    def confirmed(self) -> bool | None:
        """Whether the network gives the rules' new class too; None without a model."""
        if self.network_label is None:
            return None
        return bool(self.network_label == self.label)


def find(
    rules: RuleModel,
    row: UserRows,
    to: Any,
    fixed: Collection[str],
    time_limit: float,
    ask: AskNetwork | None = None,
) -> Counterfactual | None:
    """Return the smallest change to a row that alters the rules' answer, or None if none was found.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    row : UserRows
        One row.
    to, fixed, time_limit
        As in `RuleSet.counterfactual`.
    ask : callable, optional
        Gives the network's answer on the changed row.
    """
    if len(row.index) != 1:
        raise InputError(f"a counterfactual is for one row, but {len(row.index)} were given")
    wanted = _wanted_classes(rules, row, to)
    around = Neighbourhood(rules.schema, dense(row.matrix)[0], _fixed_features(rules, fixed))

    deadline = Deadline(time_limit)
    search = _search_for(rules, around, wanted)
    changes = search.smallest(deadline)
    is_smallest = not deadline.passed
    if changes is None and not is_smallest:
        changes = search.quickest(Deadline(time_limit))
    if changes is None:
        return None
    return _describe(rules, row, around.changed_row(changes), around.distance(changes), is_smallest, ask)


def _search_for(rules: RuleModel, around: Neighbourhood, wanted: set[int]) -> ChangeSearch | ScoreSearch:
    if rules.graph.score is None:
        return ChangeSearch(rules.graph, around, wanted)
    return ScoreSearch(rules.graph.score, rules.evaluator, around, wanted)


def _wanted_classes(rules: RuleModel, row: UserRows, to: Any) -> set[int]:
    """Return the index of the class ``to``, or without one, those of all classes but the row's own."""
    classes = rules.classes_.tolist()
    if to is None:
        own_class = int(rules.decide(row.matrix)[0])
        return set(range(len(classes))) - {own_class}
    if to not in classes:
        raise InputError(f"{to!r} is not one of the classes {quote_some(classes)}")
    return {classes.index(to)}


def _fixed_features(rules: RuleModel, fixed: Collection[str]) -> set[int]:
    """Return the rules' features that are named in ``fixed``, or are words of a text column that is."""
    schema = rules.schema
    names = {fixed} if isinstance(fixed, str) else set(fixed)
    unknown = names.difference(schema.names, schema.columns)
    if unknown:
        raise InputError(f"there is no column {quote_some(sorted(unknown))} to keep fixed")
    return {index for index in rules.graph.features if schema[index].name in names or schema[index].source in names}


def _describe(
    rules: RuleModel, row: UserRows, after: Array, distance: float, is_smallest: bool, ask: AskNetwork | None
) -> Counterfactual:
    """Put the encoded, changed row in the user's terms."""
    before = dense(row.matrix)
    position = int(rules.evaluator.positions(after)[0])
    rule = rules.graph.rule(position)

    classes = rules.classes_.tolist()
    origins = np.zeros(1, int)
    edits = after if isinstance(row.matrix, np.ndarray) else canonical(after)
    network_label = None
    if ask is not None:
        _, probabilities = ask(origins, edits)
        network_label = classes[probabilities.argmax()]
    return Counterfactual(
        change=row.differences(0, before[0], after[0]),
        label=classes[rule.leaf.label],
        number=position + 1,
        rule=ConditionWriter(rules.schema).rule_text(rule, rules.graph),
        distance=distance,
        is_smallest=is_smallest,
        row=row.edited(origins, edits, exact=True),
        network_label=network_label,
    )
