"""Other people's methods: how they are found, and what happens when they misbehave."""

import threading
from dataclasses import dataclass

import numpy as np
import pytest

import rulelens
from rulelens.errors import BudgetError
from rulelens.extractors import Else, Method
from rulelens.extractors.base import Extractor
from rulelens.extractors.outside import guard
from rulelens.induction.teacher import Teacher
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import InSet, Threshold
from rulelens.rules.formula import Bounds
from rulelens.rules.graph import Branch, Graph, Leaf

pytestmark = pytest.mark.filterwarnings("ignore:no rule gives")

X = np.random.default_rng(0).integers(10, size=(60, 2))


def model(rows):
    return rows[:, 0] > 4


@dataclass(eq=False, repr=False, kw_only=True)
class Raw(Extractor):
    """Returns what a function makes of the problem."""

    name = "raw"
    search: object = None

    def _extract(self, problem, rng, deadline):
        return self.search(problem)


def stump(condition, if_true=1, if_false=2):
    return Graph((Branch(condition, if_true, if_false), Leaf(1), Leaf(0)))


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (None, "returned NoneType, but _extract must return a Graph"),
        (Graph(()), "do not have the shape"),
        (Graph((Leaf(2),)), "class 2 is out of range"),
        (Graph((Leaf(0),), bounds=Bounds(0, 1)), "gives classes, so its graph can have no bounds"),
        (stump(Threshold(10**9, 0.5)), "feature 1000000000 is out of range"),
        (stump(Threshold(-1, 0.5)), "feature -1 is out of range"),
        (stump(Threshold(0, np.nan)), "nan is not a finite number"),
        (stump(InSet(0, (3,))), "category 3 is out of range"),
        (stump(Threshold(0, 0.5), if_false=7), "node 7 is out of range"),
        (stump(Threshold(0, 0.5), if_true=0), "node 0 is out of range"),
        (Graph(("a leaf",)), "cannot be run"),
    ],
)
def test_a_graph_is_checked_before_it_runs(result, cause):
    with pytest.raises(rulelens.InputError, match=f"Raw .*{cause}"):
        rulelens.extract(model, X, Raw(search=lambda problem: result))


def test_numpy_indices_are_as_good_as_plain_ones():
    graph = stump(Threshold(np.int64(0), np.float32(4.5)))
    assert rulelens.extract(model, X, Raw(search=lambda problem: graph)).predict(X).tolist() == model(X).tolist()


@pytest.mark.parametrize("time_limit", [None, 100])
def test_a_crash_keeps_its_type_and_an_exit_is_refused(time_limit):
    def leave(problem):
        raise SystemExit(3)

    with pytest.raises(ZeroDivisionError):
        rulelens.extract(model, X, Raw(search=lambda problem: 1 / 0), time_limit=time_limit)
    with pytest.raises(rulelens.InputError, match="tried to end the process, with the status 3"):
        rulelens.extract(model, X, Raw(search=leave), time_limit=time_limit)


def test_a_search_that_never_returns_is_stopped(monkeypatch):
    monkeypatch.setattr(guard, "_LATE_SECONDS", 0.05)
    threads = []

    def spin(problem):
        threads.append(threading.current_thread())
        while True:
            pass

    with pytest.raises(BudgetError, match="Raw overran its time"):
        rulelens.extract(model, X, Raw(search=spin), time_limit=0)
    threads[0].join(60)
    assert not threads[0].is_alive()


class Curious(Method):
    def find_rules(self, rows, network):
        network.predict(rows[:11])
        return [Else(True)]


def ask_directly(problem):
    return Graph((Leaf(int(Teacher(problem).labels(problem.rows[:11])[0])),))


@pytest.mark.parametrize("extractor", [Curious(), Raw(search=ask_directly)], ids=["Method", "Extractor"])
def test_too_many_queries_are_an_overrun_of_the_whole_budget_and_of_one_fits_share(extractor):
    rulelens.extract(model, X, extractor, max_queries=len(X) + 11)
    with pytest.raises(BudgetError, match=r"11 .*rows, but max_queries.* 10"):
        rulelens.extract(model, X, extractor, max_queries=len(X) + 10)
    with pytest.raises(BudgetError, match="11 new rows, but max_queries leaves it 10"):
        extractor.fit_problem(Problem.of(model, X, max_queries=1000).with_queries(10))


def test_an_installed_method_is_found_by_name(installed_methods):
    assert rulelens.extract(model, X, "halves").predict(X).tolist() == model(X).tolist()
    assert rulelens.extract(model, X, "cart").method == "cart"
    with pytest.raises(rulelens.InputError, match=r"choose from .*halves"):
        rulelens.extract(model, X, "halfes")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("broken", "ModuleNotFoundError: No module named 'absent_library'"), ("no_method", "is not a subclass of")],
)
def test_an_installed_method_that_cannot_be_used_shows_the_cause(installed_methods, name, cause):
    with pytest.raises(rulelens.InputError, match=f"the method {name} is .*{cause}"):
        rulelens.extract(model, X, name)


def test_select_races_installed_methods_and_goes_on_without_broken_ones(installed_methods):
    assert rulelens.select(model, X, methods=["halves"]).evidence.loc["halves", "fidelity"] == 1
    with pytest.warns(rulelens.RulesWarning) as caught:
        # Without time, only the first candidate is fitted.
        candidates = rulelens.select(model, X, time_limit=0).evidence.index
    assert "halves" in candidates and "broken" not in candidates
    assert "broken is left out" in str(caught[0].message) and "absent_library" in str(caught[0].message)


def test_select_goes_on_without_a_method_that_crashes():
    selection = rulelens.select(model, X, methods=[Raw(search=lambda problem: 1 / 0), "cart"])
    assert selection.method == "cart"
    assert selection.evidence["outcome"].iloc[1].startswith("failed: ZeroDivisionError")
