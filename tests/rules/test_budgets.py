from dataclasses import dataclass

import numpy as np
import pytest

import rulelens
from rulelens.extractors.base import Extractor
from rulelens.rules.budgets import broken_budget
from rulelens.rules.conditions import Literal, MofN, Threshold
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Rule

ABOVE = [Literal(Threshold(feature, 0.5)) for feature in range(3)]
LIST = Graph.from_list(
    [Rule(tuple(ABOVE), Leaf(1)), Rule((Literal(MofN(1, tuple(ABOVE[:2]))),), Leaf(1)), Rule((), Leaf(0))]
)


@dataclass(eq=False, repr=False, kw_only=True)
class Careless(Extractor):
    name = "careless"

    def _extract(self, problem, rng, deadline):
        return LIST


X = np.random.default_rng(0).random((100, 3))


def model(rows):
    return rows[:, 0] > 0.5


@pytest.mark.parametrize(("budget", "size"), [("max_rules", 3), ("max_conditions", 3), ("max_terms", 2)])
def test_anyones_extractor_is_held_to_each_budget(budget, size):
    assert Careless(**{budget: size}).fit(model, X).rules_.size.rule_count == 3
    with pytest.raises(rulelens.InputError, match=f"Careless returned .*{size} .*{budget} is {size - 1}"):
        Careless(**{budget: size - 1}).fit(model, X)


def test_a_race_goes_on_without_it():
    selection = rulelens.select(model, X, max_rules=2, methods=[Careless(), "cart"])
    assert selection.method == "cart"
    assert selection.evidence["outcome"].iloc[1].startswith("ruled out: Careless returned 3 rules")


def test_tests_that_merge_count_as_one_condition():
    builder = GraphBuilder()
    handle = builder.leaf(0)
    for step in range(6, 0, -1):
        handle = builder.branch(Threshold(0, step / 10), handle, builder.leaf(step % 2))
    graph = builder.tree(handle)
    assert broken_budget(graph, None, 2, None) is None
    assert broken_budget(graph, None, 1, None) == "a rule of 2 conditions, but max_conditions is 1"
