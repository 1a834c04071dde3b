from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens import InputError
from rulelens.explanations import counterfactual
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Rule

GRID = pd.DataFrame(product(range(6), range(-2, 3), range(8), "pqr"), columns=list("abcd"))
cuts = st.integers(-4, 14).map(lambda half: half / 2)
atoms = st.builds(Threshold, st.integers(0, 2), cuts, st.booleans()) | st.builds(
    InSet, st.just(3), st.sampled_from([(0,), (1,), (0, 2)]), st.booleans()
)
terms = st.lists(st.tuples(st.integers(0, 2) | atoms, st.sampled_from([-2.0, -0.5, 1.0, 3.0])), min_size=2, max_size=4)
sums = st.builds(WeightedSum, terms.map(lambda pairs: Sum(*zip(*pairs, strict=True))), cuts)
m_of_n = st.builds(MofN, st.just(2), st.tuples(*[st.builds(Literal, atoms, st.booleans())] * 3))
tests = st.sampled_from([atoms, sums, m_of_n]).flatmap(lambda kind: kind)
premises = st.lists(st.builds(Literal, tests, st.booleans()), min_size=1, max_size=3).map(tuple)
lists = st.lists(st.builds(Rule, premises, st.integers(0, 2).map(Leaf)), min_size=2, max_size=5)


@given(
    listed=lists,
    place=st.integers(0, len(GRID) - 1),
    to=st.sampled_from([None, "x", "z"]),
    fixes=st.booleans(),
    direction=st.sampled_from([None, 1, -1]),
)
def test_no_row_of_a_grid_is_nearer(make, listed, place, to, fixes, direction):
    rules = make.counted(Graph.from_list([*listed, Rule((), Leaf(0))]), GRID, "xyz")
    row, labels = GRID.iloc[place], rules.predict(GRID)
    distances = (GRID[["a", "b", "c"]] - row[:3].astype(int)).abs() @ [1 / 5, 1 / 4, 1 / 7] + (GRID["d"] != row["d"])
    allowed = (labels != labels[place] if to is None else labels == to) & ((GRID["a"] == row["a"]) | (not fixes))
    allowed &= (direction or 0) * (GRID["c"] - row["c"]) >= 0
    directions = direction and {"c": direction}
    found = rules.counterfactual(row, to=to, fixed=["a"] * fixes, directions=directions, time_limit=600)
    if allowed.any():
        assert found.distance == pytest.approx(distances[allowed].min())
        assert rules.predict(found.row)[0] == found.label == (to or found.label)
    else:
        assert found is None


@given(data=st.data())
def test_a_change_to_any_row_does_what_it_says(make, data):
    rules, X = data.draw(make.random)
    row = X.iloc[[data.draw(st.integers(0, len(X) - 1))]]
    if found := rules.counterfactual(row):
        changed = row.astype(object).iloc[0].to_dict() | {name: new for name, (_, new) in found.change.items()}
        assert rules.predict(changed)[0] == rules.predict(found.row)[0] == found.label != rules.predict(row)[0]


def test_the_smallest_change_to_one_row(loans):
    rules, X = loans
    found = rules.counterfactual(X.loc["h"])
    assert (found.change, found.label) == ({"income": (4000, 5001)}, "yes")
    assert rules.counterfactual(X.loc["c"]).change == {"income": (None, 5001)}
    assert rules.counterfactual(X.loc["d"]).change == {"age": (60, 40)}
    assert rules.counterfactual(X.loc["d"], fixed=["age", "income"]).change == {"job": ("pilot", "none")}
    assert rules.counterfactual(X.loc["h"], fixed="income") is None
    assert rules.counterfactual(X.loc["d"], changeable=["job"]).change == {"job": ("pilot", "none")}
    assert rules.counterfactual(X.loc["d"], directions={"age": 1}).change == {"income": (9000, 5000)}
    assert rules.counterfactual(X.loc["h"], directions={"income": -1}) is None


def test_a_word_is_added_or_removed(mails):
    rules, X = mails
    found = rules.counterfactual(X.iloc[[2]])
    assert (found.change, found.row["body"].tolist()) == ({"body:lunch": (1.5, 0)}, ["a prize"])
    assert rules.counterfactual(X.iloc[[2]], directions={"body": 1}) is None
    assert rules.counterfactual(X.iloc[[2]], fixed=["body"]) is None


def test_extreme_graphs_give_a_change_or_none(extreme):
    rules, X = extreme
    found = rules.counterfactual(X.iloc[[0]], time_limit=2)
    assert rules.size.rule_count == 1 if found is None else rules.predict(found.row)[0] != rules.predict(X)[0]


def test_a_search_that_is_cut_short_still_finds_a_change(make, monkeypatch):
    builder = GraphBuilder()
    handle = builder.leaf(1)
    for feature in range(3):
        handle = builder.branch(Threshold(feature, 0.5), handle, builder.leaf(0))
    rules, limits = make.counted(builder.tree(handle), np.eye(3)), iter([0, 600])
    monkeypatch.setattr(counterfactual, "Deadline", lambda _, real=counterfactual.Deadline: real(next(limits)))
    found = rules.counterfactual([[0, 0, 1]])
    assert (found.change, found.is_smallest) == ({"x0": (0, 1), "x1": (0, 1)}, False)


@pytest.mark.parametrize(
    ("rows", "options", "reason"),
    [
        (2, {}, "one row"),
        (1, {"to": "maybe"}, "maybe"),
        (1, {"fixed": ["agee"]}, "fixed.*agee"),
        (1, {"changeable": ["agee"]}, "changeable.*agee"),
        (1, {"directions": {"age": "up"}}, "'up' for 'age'; write 1"),
        (1, {"directions": {"job": 1}}, "no order"),
        (1, {"directions": ["age"]}, "must be a dict"),
        (1, {"time_limit": -1}, "time_limit"),
    ],
)
def test_bad_requests_name_their_cause(loans, rows, options, reason):
    with pytest.raises(InputError, match=reason):
        loans[0].counterfactual(loans[1][:rows], **options)
