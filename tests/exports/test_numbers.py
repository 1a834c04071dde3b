"""The exports of rules that give a number. Those that need a database are in test_sql.py."""

import io
import math
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from rulelens import parse
from rulelens.cli import export
from rulelens.exports.terminal import terminal_view
from rulelens.rules.conditions import InSet, Literal, Sum, Threshold, above
from rulelens.rules.exclusion import ExclusionCost
from rulelens.rules.formula import Formula
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.ruleset import RuleSet

BOUNDS = "The answer stays between 60000 and 520000, even outside the training range: beyond a limit, take the limit."

POINTS = f"""\
These rules give the model's price.
Add up all the lines that apply.
A line per unit above or below a value applies only on that side of it.

   52000  to start with
   +1400  per unit of area
    -300  per unit of area above 150
    -420  per unit of age (30 if missing)
  -15000  age > 10
   +8000  age > 60
    +250  per unit of area where district = centre

{BOUNDS}

Length            2      [8]
Held-back R²  0.500 [>0.999]

A missing value meets only the tests that say so.
In a sum it counts as 120 for area.
The mean gap from the model on the training rows is 20."""

FORMULAS = f"""\
These rules give the model's price.

                                                                        covers  mean gap
1. IF area > 150     THEN 1350*area - 420*(age, 30 if missing) + 95000     38%      16.7
2. ELSE IF age > 60  THEN 118000                                           12%        30
3. ELSE                   1400*area + 31000*[district = centre] - 4000     50%        20

{BOUNDS}

A missing value meets only the tests that say so.
In a sum it counts as 120 for area.
A larger area never lowers the price that the rules give.
A larger age never raises the price that the rules give.
A gap is the distance from the model's answer on a training row."""


def test_the_printouts_name_the_number_its_gaps_and_its_bounds(houses):
    assert houses.points.to_text() == POINTS
    assert houses.formulas.to_text() == FORMULAS


@settings(max_examples=40)
@given(data=st.data())
def test_a_calculator_and_the_code_give_the_number_of_predict(make, read_aloud, run_prolog, data):
    rules, X = data.draw(make.random_numbers)
    X = X.astype(dict.fromkeys(X.columns[:2], float))
    expected = rules.predict(X).tolist()
    exec(rules.to_python(), module := {})
    assert list(map(module["predict"], X.to_dict("records"))) == expected
    assert run_prolog(rules, X) == expected
    # A calculator adds in another order, which matters only where huge amounts cancel.
    ordinary = X[~(X.iloc[:, :2].abs() > 1e4).any(axis=1)][::3]
    if len(ordinary) and all(abs(feature.fill) <= 1e4 for feature in rules.schema.features):
        assert read_aloud(rules, ordinary) == pytest.approx(rules.predict(ordinary).tolist(), abs=1e-9)


def test_a_column_far_from_zero_is_counted_from_a_value_in_its_range(make, read_aloud):
    X = pd.DataFrame({"longitude": [-124.0, -120.5, -115.0], "year": [2001, 2008, 2019], "rooms": [1, 5, 3]})
    lines = (
        ScoreLine(0, -55000.0),
        ScoreLine(Literal(Threshold(2, 4.0)), -1809000.0, (ScoreLine(1, 900.0),)),
        ScoreLine(Literal(Threshold(2, 3.0)), 4850000.0, (ScoreLine(0, 40000.0),)),
    )
    rules = make.measured(Graph.from_score(Score((ClassScore(0, -6400000.0, lines),))), X, (-1e6, 1e6))
    assert rules.to_text().split("\n\n")[1].splitlines() == [
        "  200000  to start with",
        "  -55000  per unit of (longitude + 120)",
        "  +50000  rooms > 3",
        "  +40000    and per unit of (longitude + 120)",
        "    +900  per unit of (year - 2010) where rooms > 4",
    ]
    assert read_aloud(rules, X) == pytest.approx(rules.predict(X).tolist(), abs=1e-9)


def test_a_formula_counts_such_a_column_from_that_value_too(make, read_aloud):
    X = pd.DataFrame({"longitude": [-124.0, -120.5, -115.0, -118.0], "year": [2001, math.nan, 2019, 2012]})
    formula = Formula(-8018000.1, Sum((0, 1), (-55000.0, 710.3)))
    rules = make.measured(Graph((Leaf(0, formula=formula),)), X, (-1e6, 1e6))
    assert "-55000*(longitude + 120) + 710.3*((year, 2012 if missing) - 2010) + 9702.9" in rules.to_text()
    assert read_aloud(rules, X) == pytest.approx(rules.predict(X).tolist(), abs=1e-8)
    assert parse(rules.to_text(), rules, X).graph.formulas == {0: formula}
    points = rules.explain(X)["points"][0]
    assert list(points.values()) == [9702.9, 220000, -6392.7]


def test_a_slope_on_a_word_is_read_from_raw_text(make, mails, read_aloud):
    rules, X = mails
    lines = (ScoreLine(Literal(Threshold(1, 0.0)), 2.0), ScoreLine(2, 4.0))
    formula = Leaf(0, formula=Formula(1.0, Sum((2,), (4.0,))))
    for graph in Graph.from_score(Score((ClassScore(0, 1.0, lines),))), Graph((formula,)):
        stars = make.measured(graph, (rules.schema, rules.schema.encode(X)), (0, 12), "stars")
        exec(stars.to_python(), module := {})
        assert list(map(module["predict"], X["body"])) == stars.predict(X).tolist()
        assert read_aloud(stars, X) == stars.predict(X).tolist()
        assert 'ratio("w") is' in " ".join(stars.to_text().split())


@pytest.mark.parametrize("width", [1, 3, 7])
def test_a_tree_of_constants_keeps_to_its_characters(make, width):
    rules, X = make.parity(width, "tree")
    constant = Leaf(0, formula=Formula(123400.0))
    graph = Graph(tuple(constant if isinstance(node, Leaf) else node for node in rules.graph.nodes))
    graph = graph.with_conditions(lambda test: above(rules.schema, test.feature, test.value))
    rules = make.measured(graph, X.add_prefix("income_"), (15000, 500000))
    assert len(rules.to_text()) < 60 * rules.size.length + 800


@pytest.mark.parametrize(("count", "name_length"), [(20, 30), (40, 26)])
@pytest.mark.parametrize("form", ["points", "formula"])
def test_long_names_are_not_repeated_in_a_note(make, read_aloud, form, count, name_length):
    names = [f"column_{number}_".ljust(name_length, "x") for number in range(count)]
    X = pd.DataFrame([[1.5] * count, [12.5] * count, [30.0] * count], columns=names)
    graph = Graph((Leaf(0, formula=Formula(1.0, Sum(tuple(range(count)), (125.0,) * count))),))
    if form == "points":
        graph = Graph.from_score(Score((ClassScore(0, 1.0, tuple(ScoreLine(index, 125.0) for index in range(count))),)))
    rules = make.measured(graph, X, (0, 1e6))
    assert len(rules.to_text()) < 60 * count + 800
    with_gaps = X.mask(X > 20)
    assert read_aloud(rules, with_gaps) == rules.predict(with_gaps).tolist()
    assert parse(rules.to_text(), rules, X).predict(with_gaps).tolist() == rules.predict(with_gaps).tolist()


def test_a_test_in_a_formula_says_in_words_that_a_missing_value_meets_it(make, read_aloud):
    X = pd.DataFrame({"year": [2001, 2015, 2019], "garage": ["None", "single", "None"]})
    tests = (Threshold(0, 2011.0, missing=True), InSet(1, (0,)))
    rules = make.measured(Graph((Leaf(0, formula=Formula(5.0, Sum(tests, (70.0, 9.0)))),)), X, (0, 100))
    assert "70*[year > 2011 or missing] + 9*[garage = None or missing] + 5" in rules.to_text()
    with_gaps = pd.DataFrame({"year": [math.nan, 2000], "garage": ["single", None]})
    parsed = parse(rules.to_text(), rules, X)
    assert read_aloud(rules, with_gaps) == parsed.predict(with_gaps).tolist() == [75, 14]
    assert parsed.size == rules.size


def test_the_cells_of_the_curve_never_touch(houses):
    first, own = houses.points.record.curve
    rules = RuleSet(replace(houses.points.record, curve=(first._replace(fidelity=-19.586), own)))
    assert "Held-back R² -19.586  [>0.999]" in rules.to_text()


def test_an_exclusion_that_helps_is_called_a_gain():
    assert (
        ExclusionCost(0.95, 0.92, -0.05, -0.01, 800)
        .describe(gives_number=True)
        .startswith(
            "That costs nothing, and even gains 0.030 of R² (95% interval 0.010 to 0.050): 0.950 in place of 0.920"
        )
    )
    assert "no fidelity that could be measured" in ExclusionCost(0.95, 0.94, -0.03, 0.01, 800).describe()


def test_the_cost_of_an_exclusion_is_in_r_squared(houses):
    cost = ExclusionCost(0.912, 0.95, 0.021, 0.055, 800)
    rules = RuleSet(replace(houses.points.record, excluded=("owner",), exclusion_cost=cost))
    assert "owner. That costs 0.038 of R² (95% interval 0.021 to 0.055): 0.912 in place of 0.950" in rules.to_text()


def test_a_narrow_terminal_keeps_every_amount(houses):
    for rules in houses.points, houses.formulas:
        console = Console(file=io.StringIO(), width=50)
        console.print(terminal_view(rules))
        shown = console.file.getvalue()
        assert max(map(len, shown.splitlines())) <= 50
        assert all(words in " ".join(shown.split()) for words in (BOUNDS, "model's price", "mean gap", "1400"))


def test_a_long_formula_is_wrapped_between_its_terms(make, read_aloud):
    names = [f"area - floor {number}, in square metres" for number in range(4)]
    X = pd.DataFrame([[1, 2, 3, 4], [5, 6, 7, 8]], columns=names)
    long = Leaf(0, formula=Formula(5.0, Sum((0, 1, 2, 3), (2.0, -3.0, 4.0, 5.0))))
    graph = Graph.from_list([Rule((Literal(Threshold(0, 4.0)),), long), Rule((), Leaf(0, formula=Formula(7.0)))])
    rules = make.measured(graph, X, (0, 99))
    assert rules.to_text().splitlines()[3:7] == [
        f'1. IF ("{names[0]}" > 4 and not missing)',
        f'       THEN 2*"{names[0]}" - 3*"{names[1]}"',
        f'            + 4*"{names[2]}" + 5*"{names[3]}" + 5 (50%, 30)',
        "2. ELSE 7 (50%, 10)",
    ]
    assert read_aloud(rules, X) == [7, 65]


def test_the_table_has_formulas_gaps_and_bounds(houses):
    table = pd.read_csv(io.StringIO(houses.formulas.to_csv()), index_col="number")
    assert table.loc[3].to_dict() == {
        "rule": "otherwise",
        "formula": "1400*area + 31000*[district = centre] - 4000",
        "conditions": 0,
        "terms": 2,
        "coverage": 0.5,
        "mean_gap": 20,
        "low": 60000,
        "high": 520000,
    }
    (points,) = houses.points.to_frame()["points"]
    assert points.startswith("start at 52000; +1400 per unit of area; -300 per unit of area above 150; -420 per")


def test_drawings_show_the_amounts_the_name_and_the_bounds(houses):
    for rules, amount in (houses.points, "+1400  per unit of area"), (houses.formulas, "118000"):
        drawn = "".join(ElementTree.fromstring(rules.to_svg()).itertext())
        for text in drawn, rules.to_dot().replace("\N{NO-BREAK SPACE}", " "):
            assert all(words in text for words in (amount, "model's price", "between 60000 and 520000"))


def test_the_command_writes_each_format(houses, tmp_path):
    houses.formulas.save(tmp_path / "rules.json")
    formats = {"txt": "text", "csv": "csv", "sql": "sql", "py": "python", "pl": "prolog", "dot": "dot", "svg": "svg"}
    for suffix, name in formats.items():
        out = tmp_path / f"rules.{suffix}"
        assert export.main([str(tmp_path / "rules.json"), "--out", str(out)]) == 0
        assert out.read_text(encoding="utf-8").rstrip() == getattr(houses.formulas, f"to_{name}")().rstrip()
