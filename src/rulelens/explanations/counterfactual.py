"""A small change to a row that alters the answer: that of the rules alone, or that of the network."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix, dense
from rulelens._core.validation import require_between
from rulelens.errors import InputError, quote_some
from rulelens.explanations.edits import AskNetwork, described_change, with_changes
from rulelens.explanations.freedom import Freedom
from rulelens.explanations.neighbourhood import Changes, Neighbourhood
from rulelens.explanations.network_search import NetworkSearch, Trial
from rulelens.explanations.score_search import ScoreSearch
from rulelens.explanations.search import ChangeSearch
from rulelens.exports.wording import ConditionWriter
from rulelens.networks.edited_rows import edited_rows, text_columns
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows

TIME_LIMIT = 5.0  # The default, in seconds.

# A change that the rules show too is easier to check, so it is preferred unless it is over so many times as large.
_PRICE_OF_AGREEMENT = 2.0

_ORIGIN = np.zeros(1, np.intp)  # The position of the only row.


@dataclass(frozen=True)
class Counterfactual:
    """A change to one row, and what the rules and the network answer afterwards.

    Attributes
    ----------
    change : dict
        The old and the new value of each changed feature, by name.
    label : class label or float
        The new class or number. It is the network's if the change is `confirmed`, and otherwise the rules'.
    number : int
        The number of the rule that decides the changed row.
    rule : str
        That rule's text.
    distance : float
        Each number's change as a share of its training range, plus 1 for each changed category, filled-in missing
        value and changed word.
    is_smallest : bool
        Whether no smaller change makes the rules give a wanted answer. It is false if the time limit cut that search
        short, or if the change comes from the search on the network.
    row : table, array, sparse matrix or texts
        The changed row or the edited text, as one row in the form that was given.
    network_label : class label, float or None
        The network's answer for the changed row, if a model was given.
    rules_label : class label or float
        The rules' answer for the changed row.
    """

    change: dict[str, tuple[Any, Any]]
    label: Any
    number: int
    rule: str
    distance: float
    is_smallest: bool
    row: Any = field(repr=False, compare=False)
    network_label: Any = None
    rules_label: Any = None

    @property
    def confirmed(self) -> bool | None:
        """Whether the network gives the changed row a wanted answer; None without a model."""
        if self.network_label is None:
            return None
        return bool(self.network_label == self.label)


def find(rules: RuleModel, row: UserRows, to: Any, freedom: Freedom, time_limit: float) -> Counterfactual | None:
    """Return the smallest change to a row that alters the rules' answer, or None if none was found.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    row : UserRows
        One row.
    to, time_limit
        As in `RuleSet.counterfactual`.
    freedom : Freedom
        What may change.
    """
    _check_request(rules, row, to, time_limit)
    if text_columns(row):
        return _find_in_text(rules, row, to, freedom, time_limit)
    wanted = _wanted_classes(rules, to, own_class=int(rules.decide(row.matrix)[0]))
    around = Neighbourhood(rules.schema, dense(row.matrix)[0], freedom)
    changes, is_smallest = _smallest_for_rules(rules, around, wanted, time_limit)
    if changes is None:
        return None
    return _describe(rules, row, changes, around.distance(changes), is_smallest, exact=True)


def find_confirmed(
    rules: RuleModel,
    row: UserRows,
    to: Any,
    freedom: Freedom,
    time_limit: float,
    ask: AskNetwork,
    queries_left: Callable[[], float],
) -> Counterfactual | None:
    """Return a small change to a row that alters the network's answer.

    If none is found, the result is the rules' own change, which is then not confirmed, or else None.

    Parameters
    ----------
    rules, row, to, freedom, time_limit
        As in `find`.
    ask, queries_left
        As in `NetworkSearch`.
    """
    _check_request(rules, row, to, time_limit)
    _, probabilities = ask(_ORIGIN, row.matrix)
    own_class = int(probabilities.argmax())
    wanted = _wanted_classes(rules, to, own_class)
    around = Neighbourhood(rules.schema, dense(row.matrix)[0], freedom)
    classes = rules.classes_.tolist()
    if own_class in wanted:
        unchanged = _describe(rules, row, {}, distance=0.0, is_smallest=True, exact=False)
        return replace(unchanged, label=classes[own_class], network_label=classes[own_class])

    search = NetworkSearch(rules, row, around, wanted, ask, queries_left)
    proposal, is_smallest = _smallest_for_rules(rules, around, wanted, time_limit)
    proposed = search.check(proposal) if proposal else None
    is_confirmed = proposed is not None and proposed.label in wanted and proposed.label == proposed.rules_label
    searched = None if is_confirmed else _search_on_network(search, proposal, Deadline(time_limit))
    best = searched or proposed
    if best is None:
        return None
    new_class = best.label if best.label in wanted else best.rules_label
    if new_class not in wanted:
        return None
    found = _describe(rules, row, best.changes, best.distance, is_smallest and searched is None, exact=False)
    return replace(found, label=classes[new_class], network_label=classes[best.label])


def _find_in_text(
    rules: RuleModel, row: UserRows, to: Any, freedom: Freedom, time_limit: float
) -> Counterfactual | None:
    """Search with the rules in the network's place, since a real edit of a text changes more than the planned words."""

    def ask_rules(origins: Array, edits: Matrix) -> tuple[Matrix, Array]:
        realised = rules.schema.encode(edited_rows(row, origins, edits), rules.graph.features)
        return realised, np.eye(len(rules.classes_))[rules.decide(realised)]

    unread = set(range(len(rules.schema))).difference(rules.graph.features)
    freedom = freedom._replace(fixed=freedom.fixed | unread)
    found = find_confirmed(rules, row, to, freedom, time_limit, ask_rules, queries_left=lambda: math.inf)
    return None if found is None else replace(found, network_label=None)


def _check_request(rules: RuleModel, row: UserRows, to: Any, time_limit: float) -> None:
    if len(row.index) != 1:
        raise InputError(f"a counterfactual is for one row, but {len(row.index)} were given; give X[:1] for the first")
    classes = rules.classes_.tolist()
    if to is not None and to not in classes:
        raise InputError(f"{to!r} is not one of the classes {quote_some(classes)}")
    require_between("time_limit", time_limit, 0)


def _wanted_classes(rules: RuleModel, to: Any, own_class: int) -> set[int]:
    """Return the index of the class ``to``, or without one, those of all classes but the row's own."""
    classes = rules.classes_.tolist()
    if to is None:
        return set(range(len(classes))) - {own_class}
    return {classes.index(to)}


def _smallest_for_rules(
    rules: RuleModel, around: Neighbourhood, wanted: set[int], time_limit: float
) -> tuple[Changes | None, bool]:
    """Return changes after which the rules give a wanted class, and whether there was time to find the smallest."""
    deadline = Deadline(time_limit)
    search: ChangeSearch | ScoreSearch
    if rules.graph.score is None:
        search = ChangeSearch(rules.graph, around, wanted)
    else:
        search = ScoreSearch(rules.graph.score, rules.evaluator, around, wanted)
    changes = search.smallest(deadline)
    is_smallest = not deadline.passed
    if changes is None and not is_smallest:
        changes = search.quickest(Deadline(time_limit))
    return changes, is_smallest


def _search_on_network(search: NetworkSearch, proposal: Changes | None, deadline: Deadline) -> Trial | None:
    """Search from the rules' proposal for a change that they show too, and from the row itself for any change."""
    agreed = None
    if proposal is not None:
        agreed = search.nearest(proposal, with_rules=True, deadline=deadline.share(1 / 2))
    nearest = search.nearest({}, with_rules=False, deadline=deadline)
    if agreed is None or nearest is None or agreed.cost > _PRICE_OF_AGREEMENT * nearest.cost:
        return nearest
    return agreed


def _describe(
    rules: RuleModel, row: UserRows, changes: Changes, distance: float, is_smallest: bool, exact: bool
) -> Counterfactual:
    """Put changes in the user's terms. ``exact`` is as in `UserRows.edited`."""
    planned = with_changes(row.matrix, [changes])
    changed_row = edited_rows(row, _ORIGIN, planned, exact)
    realised = rules.schema.encode(changed_row, rules.graph.features)
    position = int(rules.evaluator.positions(realised)[0])
    rule = rules.graph.rule(position)

    # Numbers are shown as they were planned, without the noise of float32, and words as the text now has them.
    shown = dense(planned)[0]
    first_word = rules.schema.tabular_count
    shown[first_word:] = dense(realised)[0, first_word:]
    label = rules.classes_.tolist()[rule.leaf.label]
    return Counterfactual(
        change=described_change(row, 0, shown),
        label=label,
        number=position + 1,
        rule=ConditionWriter(rules.schema).rule_text(rule, rules.graph),
        distance=distance,
        is_smallest=is_smallest,
        row=changed_row,
        rules_label=label,
    )
