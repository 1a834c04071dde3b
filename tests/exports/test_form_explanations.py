"""Explanations and counterfactuals of nested lists and scores, against brute force and known answers."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulelens
from rulelens.explanations import counterfactual
from rulelens.rules.conditions import InSet, Literal, Threshold
from rulelens.rules.graph import Graph, Leaf, Step
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.ruleset import RuleSet
from rulelens.schema import Schema

GRID = pd.DataFrame(product(range(6), range(-2, 3), range(8), "pqr"), columns=list("abcd"))
SPANS = np.array([5, 4, 7])

cuts = st.integers(-4, 14).map(lambda half: half / 2)
thresholds = st.builds(Threshold, st.integers(0, 2), cuts, st.booleans())
category_sets = st.builds(InSet, st.just(3), st.sampled_from([(0,), (1,), (0, 2)]), st.booleans())
literals = st.builds(Literal, thresholds | category_sets, st.booleans())
points = st.sampled_from([-3.0, -1.0, -0.5, 1.0, 2.0])
plain_lines = st.builds(ScoreLine, literals | st.integers(0, 2), points)
outer_lines = st.builds(ScoreLine, literals, points | st.just(0.0), st.lists(plain_lines, max_size=3).map(tuple))
leaves = st.integers(0, 2).map(Leaf)


@st.composite
def scores(draw):
    labels = draw(st.lists(st.integers(0, 2), min_size=2, max_size=3, unique=True))
    lines = st.lists(plain_lines | outer_lines, max_size=4).map(tuple)
    totals = tuple(ClassScore(label, draw(cuts), draw(lines)) for label in labels)
    return Graph.from_score(Score(totals))


@st.composite
def nested_lists(draw):
    steps = []
    for _ in range(draw(st.integers(1, 3))):
        steps.append(Step(0, draw(literals)))
        for _ in range(draw(st.integers(1, 3))):
            steps += [Step(1, draw(literals)), Step(2, draw(leaves))]
        if draw(st.booleans()):
            steps.append(Step(1, draw(leaves)))
    return Graph.from_steps([*steps, Step(0, draw(leaves))])


def rules_of(graph, X, labels):
    """Return rules that were counted against a network which always agrees with them."""
    schema, matrix = Schema.infer(X)
    classes = np.array(list(labels), object)
    own_labels = RuleSet.with_support(graph, schema, classes, matrix, np.zeros(len(X), int)).decide(matrix)
    return RuleSet.with_support(graph, schema, classes, matrix, own_labels)


@settings(max_examples=150)
@given(
    graph=scores() | nested_lists(),
    place=st.integers(0, len(GRID) - 1),
    to=st.sampled_from([None, "x", "z"]),
    fixed=st.sampled_from([[], ["a"], ["c", "d"]]),
)
def test_no_row_of_a_grid_is_nearer(graph, place, to, fixed):
    rules = rules_of(graph, GRID, "xyz")
    row = GRID.iloc[place]
    labels = rules.predict(GRID)
    distances = (GRID[["a", "b", "c"]] - row[:3].astype(int)).abs() @ (1 / SPANS) + (GRID["d"] != row["d"])
    is_wanted = labels != labels[place] if to is None else labels == to
    is_allowed = is_wanted & (GRID[fixed] == row[fixed]).all(axis=1)

    found = rules.counterfactual(row, to=to, fixed=fixed, time_limit=600)
    if is_allowed.any():
        assert found.distance == pytest.approx(distances[is_allowed].min())
        assert rules.predict(found.row)[0] == found.label == (to or found.label)
    else:
        assert found is None


PEOPLE = pd.DataFrame(
    {
        "marital": ["married", "married", "single", "single"],
        "education": [14, 9, 16, 10],
        "age": [30, 61, 45, None],
        "gain": [0, 0, 9000, 150],
    },
    index=list("abcd"),
)
MARRIED = Literal(InSet(0, (0,)))
EDUCATED = Literal(Threshold(1, 12.0, missing=True))


@pytest.fixture(scope="module")
def income_score():
    lines = (ScoreLine(MARRIED, 5, (ScoreLine(EDUCATED, 3), ScoreLine(2, 0.1))), ScoreLine(3, 0.002))
    score = Score((ClassScore(0, 11.5, ()), ClassScore(1, 0, lines)))
    return rules_of(Graph.from_score(score), PEOPLE, ["low", "high"])


def test_a_score_shows_the_lines_that_each_row_meets_and_its_totals(income_score):
    explained = income_score.explain(PEOPLE)
    assert explained["label"].tolist() == ["low", "low", "high", "low"]
    assert explained.loc["a", "values"] == {"marital": "married", "education": 14, "age": 30, "gain": 0}
    assert explained.loc["a", "points"] == {
        "low": {"starting points": 11.5},
        "high": {
            "marital = married": 5,
            "marital = married AND education > 12": 3,
            "marital = married AND 0.1*(age, 45 if missing)": 3,
        },
    }
    assert explained.loc["d", "points"]["high"] == {"0.002*gain": 0.3}
    assert explained["totals"].tolist() == [{"low": 11.5, "high": total} for total in (11, 11.1, 18, 0.3)]
    assert income_score.explain(PEOPLE[:0]).shape == (0, 6)
    assert income_score.feature_values(PEOPLE).columns.tolist() == ["marital", "education", "age", "gain"]


@given(scores())
def test_the_points_add_up_to_the_totals(graph):
    explained = rules_of(graph, GRID, "xyz").explain(GRID[::17])
    for row in explained.itertuples():
        assert {label: sum(lines.values()) for label, lines in row.points.items()} == row.totals
        assert max(row.totals, key=row.totals.get) == row.label


def test_a_slope_that_starts_at_a_threshold_is_one_line():
    bend = ScoreLine(Literal(Threshold(0, 3.0), False), -6, (ScoreLine(0, 2),))
    score = Score((ClassScore(0, -1, ()), ClassScore(1, 0, (bend,))))
    explained = rules_of(Graph.from_score(score), GRID, "xy").explain(GRID[:1].assign(a=1))
    assert explained.loc[0, "points"]["y"] == {"a <= 3": -4}


def test_float_noise_shows_where_it_decides():
    score = Score((ClassScore(0, 0.3, ()), ClassScore(1, 0, (ScoreLine(0, 0.1),))))
    explained = rules_of(Graph.from_score(score), GRID, "xy").explain(GRID[:2].assign(a=[3, 6]))
    assert explained["totals"].tolist() == [{"x": 0.3, "y": 0.1 * 3}, {"x": 0.3, "y": 0.6}]


def test_the_smallest_change_to_a_score(income_score):
    assert income_score.counterfactual(PEOPLE.loc["a"]).change == {"gain": (0, 251)}
    assert income_score.counterfactual(PEOPLE.loc["a"], fixed="gain").change == {"age": (30, 36)}
    assert income_score.counterfactual(PEOPLE.loc["c"], fixed="gain") is None
    # The inner lines count only once the outer one is met, and the missing age then counts as the typical one.
    found = income_score.counterfactual(PEOPLE.loc["d"], fixed="gain")
    assert found.change == {"marital": ("single", "married"), "education": (10, 13)}
    assert (found.label, found.number, found.is_smallest) == ("high", 2, True)
    assert income_score.counterfactual(PEOPLE.loc["c"]).change == {"gain": (9000, 5750)}


def test_a_search_of_a_score_that_is_cut_short_still_finds_a_change(income_score, monkeypatch):
    limits = iter([0, 600])
    monkeypatch.setattr(counterfactual, "Deadline", lambda _, real=counterfactual.Deadline: real(next(limits)))
    found = income_score.counterfactual(PEOPLE.loc["d"])
    assert (found.label, found.is_smallest) == ("high", False)


def test_a_word_list_is_explained_by_the_words_of_the_text(mails):
    text_rules, X = mails
    lines = (ScoreLine(Literal(Threshold(2, 0.0)), 3), ScoreLine(Literal(Threshold(1, 0.0)), -2))
    graph = Graph.from_score(Score((ClassScore(0, 1.5, ()), ClassScore(1, 0, lines))))
    rules = RuleSet(replace(text_rules.record, graph=graph))
    explained = rules.explain(X.iloc[[2]]).iloc[0]
    assert explained["points"]["spam"] == {'body contains "prize"': 3, 'body contains "lunch"': -2}
    assert rules.counterfactual(X.iloc[[2]]).change == {"body:lunch": (1.5, 0)}


def test_a_nested_rule_is_explained_by_the_tests_that_enclose_it():
    steps = [Step(0, MARRIED), Step(1, EDUCATED), Step(2, Leaf(1)), Step(1, Literal(Threshold(2, 60.0)))]
    rules = rules_of(Graph.from_steps([*steps, Step(2, Leaf(1)), Step(0, Leaf(0))]), PEOPLE, ["low", "high"])
    assert rules.explain(PEOPLE[1:3]).to_numpy().tolist() == [
        [2, "marital = married AND age > 60", "high", {"marital": "married", "age": 61}],
        [3, "otherwise", "low", {}],
    ]


def test_the_model_checks_the_change_to_a_score(income_score):
    def model(rows):
        return np.where(rows["gain"] > 5000, "high", "low")

    found = rulelens.counterfactual(income_score, PEOPLE.loc["a"], model)
    assert (found.change, found.confirmed, found.is_smallest) == ({"gain": (0, 5001)}, True, False)
    assert rulelens.counterfactual(income_score, PEOPLE.loc["a"], model, fixed="gain").confirmed is False
    assert rulelens.explain(income_score, PEOPLE.loc["d"], model)["network_label"].tolist() == ["high"]
