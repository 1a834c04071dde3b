"""The printout, as plain text and in a terminal."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from rulelens.exports.terminal import terminal_view
from rulelens.exports.wording import rule_text
from rulelens.rules.conditions import InSet, Literal, Threshold, above
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Rule
from rulelens.rules.record import CurvePoint
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.ruleset import RuleSet
from rulelens.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore:.*categories that the rules never saw")

LONG_NAME = "a name of 25 characters "


def body(rules, **options):
    return rules.to_text(**options).rpartition("\n\n")[0].splitlines()


def shown(rules, width, **options):
    console = Console(width=width, file=io.StringIO(), **options)
    console.print(terminal_view(rules))
    return console.file.getvalue()


def with_curve(rules, lengths):
    curve = tuple(CurvePoint(length, length, 1 - 1 / (4 * length), length, "list") for length in lengths)
    return RuleSet(replace(rules.record, curve=curve))


@settings(max_examples=120)
@given(data=st.data())
def test_a_reader_gets_the_same_class_rule_number_and_length(make, read_aloud, data):
    rules, X = data.draw(make.random)
    assert read_aloud(rules, X[::3]) == rules.predict(X[::3]).tolist()


def test_a_reader_can_follow_extreme_graphs(extreme, read_aloud):
    rules, X = extreme
    assert read_aloud(rules, X[:2]) == rules.predict(X[:2]).tolist()


def test_a_list_is_aligned(loans):
    assert body(loans[0]) == [
        "                                                  covers  agrees",
        "1. IF job = none                        THEN no      25%    100%",
        "2. ELSE IF age > 40* AND income > 5000  THEN yes     25%     50%",
        "3. ELSE                                      no      50%    100%",
    ]


def test_one_long_rule_does_not_widen_all_the_others(make):
    X = pd.DataFrame(np.eye(3), columns=["a", "b", 3 * LONG_NAME])
    listed = [Rule((Literal(Threshold(feature, 0.5)),), Leaf(1)) for feature in [0, 1] * 10 + [2]]
    lines = body(make.counted(Graph.from_list([*listed, Rule((), Leaf(0))]), X))
    assert {line.index("THEN") for line in lines[1:21]} == {len("20. ELSE IF b > 0.5  ")}


def test_small_weights_have_no_exponent(make, forms):
    score = Score((ClassScore(0, 0.01, ()), ClassScore(1, 0.0, (ScoreLine(1, 2e-5),))))
    assert "  +0.00002  per unit of debt (100 if missing)" in body(make.counted(Graph.from_score(score), forms.X))


def test_a_missing_category_is_named_only_where_it_counts_in_the_length(make):
    X = pd.DataFrame({"job": ["cook", "nurse", None]})
    listed = [Rule((Literal(InSet(0, (0,), missing), False),), Leaf(1)) for missing in (True, False)]
    rules = make.counted(Graph.from_list([*listed, Rule((), Leaf(0))]), X)
    assert rules.to_frame()["rule"].tolist() == ["(job != cook and not missing)", "job != cook", "otherwise"]
    assert rules.size.length == 3


def test_a_nested_list_prints_each_test_once(forms):
    assert body(forms.nested) == [
        "Read from the top until a line gives a class. If none in a block does, read on below the block.",
        "",
        "                                   covers  agrees",
        "   IF job = nurse:",
        "1.   IF 30 < age <= 50*  THEN yes     20%    100%",
        "2.   ELSE IF debt > 500  THEN no      20%    100%",
        "3. IF age > 50           THEN yes     20%    100%",
        "4. ELSE                       no      40%     75%",
    ]


def test_a_tree_keeps_the_order_of_its_rules(forms):
    assert body(forms.tree) == [
        "                              covers  agrees",
        "   IF job = nurse:",
        "1.   IF debt > 500  THEN no      30%    100%",
        "2.   ELSE                yes     20%    100%",
        "   ELSE IF age > 50:",
        "3.   IF debt > 500  THEN no      10%    100%",
        "4.   ELSE                yes      0%       -",
        "5. ELSE                  no      40%     75%",
    ]


def test_a_shared_test_starts_a_part(forms):
    assert body(forms.dag) == [
        "Start in part 1. Each of the 5 ways through the parts is a rule.",
        "",
        "                               covers  agrees",
        "Part 1",
        "   IF job = nurse    THEN go to part 2 (rules 1 to 2)",
        "   ELSE IF age > 50  THEN go to part 2 (rules 3 to 4)",
        "5. ELSE                   no      40%     75%",
        "Part 2",
        "   IF debt > 500     THEN no      40%    100%",
        "   ELSE                   yes     20%    100%",
    ]


def test_a_score_of_two_classes_has_one_total(forms):
    assert body(forms.score) == [
        "Add up the points of the lines that apply.",
        "An indented line counts only if the last unindented line above it applies.",
        "",
        "    +5  job = nurse",
        "    -3    and debt > 500",
        "  +0.1  per unit of age (41 if missing)",
        "",
        "Above 6:   yes  (rule 2, covers 40%, agrees 100%)",
        "Otherwise: no   (rule 1, covers 60%, agrees 83%)",
    ]


def test_a_slope_beside_a_threshold_counts_from_there(make, forms, read_aloud):
    young = ScoreLine(Literal(Threshold(0, 39.0, True), False), -52.0, (ScoreLine(0, 1.3),))
    indebted = ScoreLine(Literal(Threshold(1, 500.0)), -10.0, (ScoreLine(1, 0.02),))
    rules = make.counted(Graph.from_score(Score((ClassScore(0, -9, ()), ClassScore(1, 0, (young, indebted))))), forms.X)
    assert body(rules)[3:7] == [
        "   -1.3  age <= 39",
        "   -1.3    and per unit of age below 39 (41 if missing)",
        "         debt > 500:",
        "  +0.02    and per unit of debt above 500 (100 if missing)",
    ]
    assert read_aloud(rules, forms.X) == rules.predict(forms.X).tolist()


def test_a_score_of_more_classes_has_a_total_for_each(forms):
    assert body(forms.three_scores) == [
        "Add up each class's points. The highest total wins, and of equal totals the first.",
        "An indented line counts only if the last unindented line above it applies.",
        "",
        "1. no starts at 6  (covers 60%, agrees 83%)",
        "2. yes starts at 0  (covers 40%, agrees 100%)",
        "       +5  job = nurse",
        "       -3    and debt > 500",
        "     +0.1  per unit of age (41 if missing)",
        "3. ask starts at 2  (covers no row)",
        "       +4  debt > 500",
    ]


def test_the_limit_cuts_rules_short_but_not_a_score(forms):
    assert body(forms.tree, limit=1)[-1] == "... cut short: these are the first 1 of 5 rules."
    assert body(forms.dag, limit=1)[-1] == "... cut short: the parts hold 3 tests in all."
    assert body(forms.tree, limit=5) == body(forms.tree)
    assert body(forms.score, limit=1) == body(forms.score)


def test_a_scores_table_has_a_row_for_each_class(forms):
    table = forms.score.to_frame()
    assert table["rule"].tolist() == ["total <= 6", "total > 6"]
    assert table["points"].tolist() == [
        "start at 6",
        "start at 0; +5 if job = nurse; -3 if job = nurse AND debt > 500; +0.1 per unit of age",
    ]
    assert forms.three_scores.to_frame(limit=2)["rule"].tolist() == ["highest total"] * 2


def test_the_curve_shows_its_ends_and_the_rules_own_point(loans):
    assert with_curve(loans[0], range(1, 41)).to_text().split("\n\n")[1].splitlines() == [
        "Length                  1       2      [3]      6      12      22      40",
        "Held-back fidelity  75.0%   87.5%  [91.7%]  95.8%   97.9%   98.9%   99.4%",
    ]
    assert "[5]" in with_curve(loans[0], [1, 5, 9]).to_text()
    assert "Length" not in with_curve(loans[0], [3]).to_text()


def random_tree(make, test_count, class_count, name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((200, 10))).add_prefix(name)
    schema, _ = Schema.infer(X)
    builder = GraphBuilder()

    def grow(count):
        if count == 0:
            return builder.leaf(rng.integers(class_count))
        on_true_side = int(rng.integers(count))
        sides = grow(on_true_side), grow(count - 1 - on_true_side)
        return builder.branch(above(schema, rng.integers(10), round(rng.random(), 2)), *sides)

    return make.counted(builder.tree(grow(test_count)), X, [chr(ord("A") + index) for index in range(class_count)])


@pytest.mark.parametrize(
    "build",
    [
        lambda make: random_tree(make, 15, 2, LONG_NAME),
        lambda make: random_tree(make, 60, 2, LONG_NAME),
        lambda make: random_tree(make, 208, 26, "column_"),
        lambda make: random_tree(make, 208, 26, LONG_NAME),
        lambda make: make.deep_tree()[0],
        lambda make: make.long_list(208, 26)[0],
        lambda make: make.wide_score(26, 1, LONG_NAME)[0],
        lambda make: make.wide_score(26, 8, LONG_NAME)[0],
        lambda make: make.wide_score(2, 20, LONG_NAME)[0],
    ],
)
def test_the_text_stays_in_proportion_to_the_length(make, build):
    rules = with_curve(build(make), range(1, 300))
    assert len(rules.to_text()) < 60 * rules.size.length + 800


@given(data=st.data(), width=st.integers(30, 120))
def test_a_terminal_shows_every_condition_within_its_width(make, data, width):
    rules, _ = data.draw(make.random)
    narrow = shown(rules, width)
    assert max(map(cell_len, narrow.split("\n"))) <= width
    squeezed = "".join(narrow.split())
    for rule in rules.graph.rules() if rules.graph.shape == "list" else ():
        assert not rule.literals or "".join(rule_text(rule.literals, rules.schema).split()) in squeezed


def test_a_terminal_wraps_between_conditions(loans):
    assert shown(loans[0], 56).splitlines() == [
        "                                    covers  agrees",
        "1. IF job = none          THEN no      25%    100%",
        "2. ELSE IF age > 40",
        "       AND income > 5000  THEN yes     25%     50%",
        "3. ELSE                        no      50%    100%",
    ]


def test_a_terminal_reads_no_markup_in_names(make):
    X = pd.DataFrame({"[red]name": ["[/bold]", ":smile:"]})
    graph = Graph.from_list([Rule((Literal(InSet(0, (0, 1))),), Leaf(1)), Rule((), Leaf(0))])
    styled = shown(make.counted(graph, X, ["\x1b[2J", "[b]"]), 120, force_terminal=True, color_system="standard")
    assert '"[red]name" in {":smile:", "[/bold]"}' in styled
    assert '\x1b[1m"[b]"' in styled
    assert "\x1b[2J" not in styled


def test_a_test_does_not_name_missing_values_that_count_as_a_category(make):
    X = pd.DataFrame({"plan": ["None", "basic", "gold"]})
    code = make.counted(Graph((Leaf(0),)), X).schema[0].categories.index("gold")
    rules = make.counted(Graph.from_list([Rule((Literal(InSet(0, (code,), True)),), Leaf(1)), Rule((), Leaf(0))]), X)
    assert rules.predict(pd.DataFrame({"plan": [None, "gold"]})).tolist() == ["no", "yes"]
    assert rules.to_frame()["rule"].iloc[0] == "plan = gold"
