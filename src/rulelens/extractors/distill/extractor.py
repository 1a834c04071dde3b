"""The extractor: its settings, and which search they call for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array
from rulelens._core.validation import require_between, require_choice
from rulelens.errors import InputError, quote_some, warn
from rulelens.exports.wording import r_squared_text
from rulelens.extractors.base import Extractor
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.choice import Found
from rulelens.extractors.distill.lists.annealing import Budget
from rulelens.extractors.distill.long_search import ListCurve, find_list
from rulelens.extractors.distill.monotone import monotone_columns
from rulelens.extractors.distill.narrowing import NarrowSchema
from rulelens.extractors.distill.queries import QuerySource
from rulelens.extractors.distill.short_search import Request, find_short_rules
from rulelens.extractors.distill.words.features import is_mostly_text
from rulelens.networks.problem import Problem
from rulelens.rules.budgets import screen_length
from rulelens.rules.directions import check_directions
from rulelens.rules.graph import Graph, Leaf
from rulelens.schema import Schema

FORMS = ("auto", "list", "tree", "score")
_MIN_EFFORT = 0.001
_MAX_EFFORT = 100
_SCREENS_FOR_A_TARGET = 8  # A target fidelity matters more to the user who gives it than one screen does.

# The budgets of a list that the user leaves open. Text needs few conditions, of many words each.
_LIST_RULES = 16
_LIST_RULES_PER_CLASS = 2
_LIST_RULES_FOR_A_TARGET = 64
_LIST_CONDITIONS = 6
_TEXT_CONDITIONS = 2
_TEXT_TERMS = 10
# The list search's memory grows with the product of the three budgets, so larger ones are not used up.
_LARGEST_LIST = Budget(rules=1024, conditions=16, terms=100)


@dataclass(eq=False, repr=False, kw_only=True)
class Distill(Extractor):
    """The most faithful explanation that is quick to read: a list, a tree or a score, optimised for fidelity itself.

    The network labels the real rows and many blends of neighbouring rows. Each form is fitted to those at many
    lengths, and held-back rows choose among them. Without a budget, the result is the shortest that is not clearly
    worse than the best that fits on a screen. With ``max_length``, it is the most faithful within that length.

    On text, rules test only whether a word is present: in a list of words with points for each class, or in rules that
    say "mentions any of".

    For a model that predicts a number, points that add up to it compete with a tree that has a short formula in each
    leaf. Fidelity is then R².

    Parameters
    ----------
    max_length : int, optional
        The greatest length. By default 40, or 8 for each class if that is more; on text, 20 for each class.
    form : {"auto", "list", "tree", "score"}
        "auto" may also give a nested list, whose rules share tests.
    max_rules, max_conditions : int, optional
        Either of them gives an ordered list. Without ``max_length``, it may be as long as they allow. The other is
        then 16 rules (or two for each class), or 6 conditions (2 for text). For a number, they give a tree.
    max_terms : int, optional
        1 gives IF-THEN rules whose conditions have one feature each. More, without ``max_length``, gives a list whose
        conditions may be counts or weighted sums of that many terms. For a number, it gives rules whose formulas have
        at most that many terms, in place of 4.
    effort : float
        Scales the work.
    class_weight : "balanced" or mapping, optional
        A weight by class label, for the rows to which the network gives that class. By default, rare classes weigh a
        little more, except in a long list and on text with ``max_length``.
    curve : bool
        Measure ``rules.curve`` also for a list within ``max_rules``. The search within a length always does.
    target_fidelity : float, optional
        Return the smallest rules that reach this fidelity on held-back rows, and warn if none do.
    monotone : mapping, optional
        1 or -1 for each of some columns. With 1, a larger value never moves the answer to an earlier class, and with -1
        never to a later one. A number never falls, or never rises. This holds on every possible row, whatever the model
        does.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> X = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (500, 3)), columns=["age", "debt", "noise"])
    >>> rules = Distill(effort=0.1).fit(lambda rows: (rows["age"] > 40) & (rows["debt"] <= 30), X).rules_
    >>> rules.to_frame()["rule"].tolist()
    ['debt <= 30 AND age > 40', 'otherwise']
    """

    name = "distill"
    takes_weights = True
    takes_numbers = True

    form: str = "auto"
    effort: float = 1.0
    class_weight: Any = None
    curve: bool = False
    target_fidelity: float | None = None
    monotone: Mapping[str, int] | None = None

    @property
    def keeps_to_screen(self) -> bool:
        """Whether no budget or target is given that may take the rules beyond one screen."""
        return self.max_length is None and self.target_fidelity is None and not self._has_list_budget

    @property
    def _has_list_budget(self) -> bool:
        return bool(self.max_rules or self.max_conditions or (self.max_terms or 1) > 1)

    def preview(self, effort_share: float) -> Self:
        """Return a copy that searches with this share of the effort."""
        return replace(self, effort=max(self.effort * effort_share, _MIN_EFFORT))

    def check(self, problem: Problem) -> None:
        """Also refuse the settings that do not go with a number."""
        super().check(problem)
        if not problem.gives_number:
            return
        if self.class_weight is not None:
            raise InputError(
                "class_weight weighs classes, but the model gives a number; use sample_weight in its place"
            )
        if self.monotone and self._asks_for_rules:
            raise InputError(
                "monotone rules for a number are points that add up; leave out form, max_rules, max_conditions and "
                "max_terms, and use max_length in their place"
            )

    def _validate(self) -> None:
        super()._validate()
        require_choice("form", self.form, FORMS)
        require_between("effort", self.effort, _MIN_EFFORT, _MAX_EFFORT)
        require_between("target_fidelity", self.target_fidelity, 0, 1, optional=True)
        require_choice("curve", self.curve, (False, True))
        if not isinstance(self.class_weight, Mapping):
            require_choice("class_weight", self.class_weight, (None, "balanced"))
        check_directions(self.monotone, "monotone")
        self._refuse_contradictions()

    def _monotone_columns(self, schema: Schema) -> dict[str, int]:
        return monotone_columns(self.monotone, schema)

    def _refuse_contradictions(self) -> None:
        """Refuse the budgets that the form cannot keep."""
        if self.form not in ("tree", "score"):
            return
        for budget in ("max_rules", "max_conditions"):
            if getattr(self, budget) is not None:
                raise InputError(f"{budget} asks for a list, but form is {self.form!r}; use max_length in its place")
        if self.form == "score" and self.max_terms is not None:
            raise InputError("max_terms asks for IF-THEN rules, but form is 'score'; use max_length in its place")
        if self.max_terms is not None and self.max_terms > 1:
            raise InputError("max_terms above 1 asks for a list with sums, but form is 'tree'; leave max_terms out")

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        if self._needs_held_back_rows and len(problem) < tuning.MIN_ROWS_TO_HOLD_BACK:
            raise InputError(f"a fidelity curve needs rows to hold back, and {len(problem)} rows are too few")
        # The searches run their own threads, and the library's would make sums depend on their number.
        with threadpool_limits(1, "blas"):
            if problem.gives_number:
                source = QuerySource(problem, np.ones(1), rng, self.monotone)
                found = find_short_rules(source, self._number_request(), rng, deadline)
            else:
                found = self._find_class_rules(problem, rng, deadline)
        self._record(found)
        return found.graph

    @property
    def _needs_held_back_rows(self) -> bool:
        return self.curve or self.target_fidelity is not None

    def _find_class_rules(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Found:
        # The search for long lists cannot keep a direction.
        is_long = self.max_length is None and self._has_list_budget and not self.monotone
        # Words that are spent on a rare class cost the others much, so a given length goes to fidelity alone.
        is_text_of_length = self.max_length is not None and is_mostly_text(problem.schema)
        weights = self._class_weights(problem, favour_rare=not (is_long or is_text_of_length))
        if self.max_rules == 1 and not self._needs_held_back_rows:
            class_totals = weights * np.bincount(problem.labels, problem.weights, len(weights))
            return Found(Graph((Leaf(int(class_totals.argmax())),)), [], None, 0)
        if not is_long:
            source = QuerySource(problem, weights, rng, self.monotone)
            return find_short_rules(source, self._request(problem, source.space), rng, deadline)
        if self._needs_held_back_rows:
            curve = ListCurve(problem, self._list_budget(problem), weights, self.effort, rng, deadline)
            return curve.trace(self.target_fidelity)
        return find_list(problem, self._list_budget(problem), weights, self.effort, rng, deadline)

    def _record(self, found: Found) -> None:
        """Keep what was measured, and warn if the target was missed."""
        self._curve = found.curve
        self.details_["queries"] = found.query_count
        if found.point is None:
            return
        self.details_["held_back_fidelity"] = found.point.fidelity
        is_short_of_target = self.target_fidelity is not None and found.point.fidelity < self.target_fidelity
        if is_short_of_target and not self._is_trial:
            warn(
                f"no rules within the budgets reached the target fidelity {self.target_fidelity}; the best, which are "
                f"returned, reach {r_squared_text(found.point.fidelity)} at length {found.point.length}"
            )

    def _request(self, problem: Problem, space: NarrowSchema) -> Request:
        """Return the settings of the search within a length."""
        if self.max_length is None and self._has_list_budget:
            return self._list_request(problem)
        usual_length = screen_length(len(np.unique(problem.labels)), space.is_text)
        if self.target_fidelity is not None:
            usual_length *= _SCREENS_FOR_A_TARGET
        return Request(
            forms=self._text_forms(space) if space.is_text and self.max_terms != 1 else self._table_forms(),
            max_length=self.max_length or usual_length,
            max_rules=self.max_rules,
            max_conditions=self.max_conditions,
            max_terms=self.max_terms,
            chooses_size=self.max_length is None or self.target_fidelity is not None,
            target_fidelity=self.target_fidelity,
            effort=self.effort,
            shows_curve=not self._is_trial,
        )

    def _number_request(self) -> Request:
        """Return the settings of the search for rules that give a number."""
        length = self.max_length or screen_length(1)
        if self.max_length is None and self.max_rules is not None:
            length = self.max_rules * (1 + (self.max_terms or tuning.FORMULA_TERMS))
        elif self.max_length is None and self.target_fidelity is not None:
            length *= _SCREENS_FOR_A_TARGET
        return Request(
            forms=self._number_forms(),
            max_length=length,
            max_rules=self.max_rules,
            max_conditions=self.max_conditions,
            max_terms=self.max_terms,
            chooses_size=self.target_fidelity is not None or not (self.max_length or self.max_rules),
            target_fidelity=self.target_fidelity,
            effort=self.effort,
            shows_curve=not self._is_trial,
        )

    @property
    def _asks_for_rules(self) -> bool:
        """Whether the settings rule out a score."""
        return self.form in ("list", "tree") or bool(self.max_rules or self.max_conditions or self.max_terms)

    def _number_forms(self) -> tuple[str, ...]:
        """Return the forms to search for a number. Within a given length, points gain much from a second try."""
        if self._asks_for_rules:
            return ("list",) if self.form == "list" else ("tree",)
        points = ("score", "additive") if self.max_length is None else ("score", "score")
        return points if self.form == "score" or self.monotone else (*points, "tree")

    def _list_request(self, problem: Problem) -> Request:
        """Return the settings by which the search within a length finds a long list."""
        budget = self._list_budget(problem)
        return Request(
            forms=("list", "list"),
            max_length=budget.rules * budget.conditions,
            max_rules=budget.rules,
            max_conditions=budget.conditions,
            max_terms=1,
            chooses_size=self.target_fidelity is not None,
            target_fidelity=self.target_fidelity,
            effort=self.effort,
            shows_curve=not self._is_trial,
        )

    def _table_forms(self) -> tuple[str, ...]:
        """Return the forms to search, out of those that test any column."""
        if self.form != "auto":
            return (self.form,)
        if self.max_rules or self.max_conditions:
            return ("list",)
        if self.max_terms:
            return ("nested", "nested", "list")
        return ("score", "nested", "list")

    def _text_forms(self, space: NarrowSchema) -> tuple[str, ...]:
        """Return the forms to search on text. The forms of a table join in where it has other columns too."""
        if self.form == "tree":
            return ("tree",)
        if self.form == "score":
            return ("words", "score") if space.has_other_columns else ("words",)
        if self.form == "list" or self._has_list_budget:
            return ("list", "mentions")
        if space.has_other_columns:
            return (*self._table_forms(), "words", "mentions")
        return ("words", "mentions", "list")

    def _list_budget(self, problem: Problem) -> Budget:
        """Return the budgets of a long list, with defaults for those that were left open."""
        is_text = is_mostly_text(problem.schema)
        terms = self.max_terms or (_TEXT_TERMS if is_text else 1)
        rules = self.max_rules or max(_LIST_RULES, _LIST_RULES_PER_CLASS * len(np.unique(problem.labels)))
        if self.max_rules is None and self.target_fidelity is not None:
            rules = max(rules, _LIST_RULES_FOR_A_TARGET)
        conditions = self.max_conditions or (_TEXT_CONDITIONS if is_text and terms > 1 else _LIST_CONDITIONS)
        return Budget(
            rules=min(rules, _LARGEST_LIST.rules),
            conditions=min(conditions, _LARGEST_LIST.conditions),
            terms=min(terms, _LARGEST_LIST.terms),
        )

    def _class_weights(self, problem: Problem, favour_rare: bool) -> Array:
        """Return how much a row of each class counts."""
        counts = np.bincount(problem.labels, problem.weights, len(problem.classes))
        counts = counts * (len(problem) / counts.sum())
        if self.class_weight == "balanced":
            return 1 / np.maximum(counts, 1)
        if self.class_weight is None and favour_rare:
            rare_count = tuning.RARE_SHARE * len(problem) / np.count_nonzero(counts)
            return np.where(counts > 0, np.sqrt(np.maximum(rare_count / np.maximum(counts, 1), 1)), 1)

        given = dict(self.class_weight or {})
        labels = problem.classes.tolist()
        bad = [label for label, weight in given.items() if label not in labels or not _is_positive(weight)]
        if bad:
            raise InputError(
                f"class_weight needs positive weights for classes among {quote_some(labels)}, "
                f"and fails at {quote_some(bad)}"
            )
        return np.array([given.get(label, 1.0) for label in labels], np.float64)


def _is_positive(weight: object) -> bool:
    return isinstance(weight, Real) and 0 < float(weight) < math.inf
