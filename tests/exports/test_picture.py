import shutil
import subprocess
from itertools import combinations
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulelens import InputError
from rulelens.exports.abridging import Abridger
from rulelens.exports.picture import Picture, picture_of
from rulelens.exports.wording import literal_text, rule_text
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.evaluator import holds

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def squeezed(lines):
    return "".join("".join(lines).split())


def all_lines(picture):
    if isinstance(picture, Picture):
        return [line for box in picture.boxes.values() for line in box.lines]
    return [*picture.caption, *(line for card in picture.cards for line in card.lines)]


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


@given(data=st.data())
def test_following_the_boxes_gives_the_prediction(make, data):
    rules, X = data.draw(make.of_shapes(["list", "tree", "dag", "nested"]))
    matrix, picture = rules.encode(X), Picture(rules, None)
    literals = [Literal(test, side) for test in rules.graph.conditions for side in (True, False)]
    met = {literal: holds(literal.condition, matrix, rules.schema) == literal.holds for literal in literals}
    premises = [(literal,) for literal in literals]
    if rules.graph.shape != "dag":
        # A box may join tests that follow each other.
        items = [step.item for step in rules.graph.steps()]
        runs = [tuple(items[start:end]) for start, end in combinations(range(len(items) + 1), 2)]
        premises += [run for run in runs if all(isinstance(item, Literal) for item in run)]
    meaning = {squeezed(rule_text(premise, rules.schema)): premise for premise in premises}
    for row, label in enumerate(rules.decide(matrix)):
        box = picture.boxes[0]
        while box.class_index is None:
            box = picture.boxes[box.yes if all(met[item][row] for item in meaning[squeezed(box.lines)]) else box.no]
        assert box.class_index == label


@given(data=st.data(), limit=st.none() | st.integers(1, 3))
def test_the_svg_shows_each_box_as_text_and_none_overlap(make, data, limit):
    rules, _ = data.draw(make.random)
    svg = rules.to_svg(limit)
    assert {line.lstrip() for line in all_lines(picture_of(rules, limit))} <= set(texts(svg))
    boxes = [
        [int(r.get(k)) for k in ("x", "y", "width", "height")]
        for r in ElementTree.fromstring(svg).findall("{*}rect")[1:]
    ]
    for (x, y, width, height), (u, v, wide, high) in combinations(boxes, 2):
        assert x + width < u or u + wide < x or y + height < v or v + high < y


@needs_graphviz
@settings(max_examples=20)
@given(data=st.data())
def test_graphviz_draws_each_line_as_written(make, data):
    rules, _ = data.draw(make.random)
    drawn = texts(subprocess.check_output(["dot", "-Tsvg"], input=rules.to_dot().encode()))
    lines = all_lines(picture_of(rules, None))
    assert sorted(squeezed(text) for text in drawn if text not in (" yes", " no")) == sorted(map(squeezed, lines))


@needs_graphviz
def test_extreme_graphs_are_drawn_in_full_or_in_part(extreme):
    rules, _ = extreme
    assert len(texts(rules.to_svg())) >= min(rules.size.node_count, rules.size.rule_count)
    assert subprocess.check_output(["gc", "-n"], input=rules.to_dot(20).encode()).split()[0].isdigit()
    assert (
        any(" more " in text for text in texts(rules.to_svg(20))) or rules.size.rule_count < 20 or rules.form == "score"
    )


def test_long_conditions_say_what_they_leave_out(loans):
    schema = loans[0].schema
    abridger = Abridger(schema, 1)
    old = Threshold(0, 40.0, True)
    assert abridger.texts([Literal(old)])[0] == literal_text(Literal(old), schema)
    assert not abridger.has_shortened
    assert abridger.texts([Literal(WeightedSum(Sum((old, 0), (9.0, 2.0)), 3.0))]) == ["2*age + … 1 smaller terms > 3"]
    assert abridger.texts([Literal(MofN(2, (Literal(old),) * 3))]) == ["at least 2 of {age > 40, … 2 more}"]
    assert Abridger(schema, 2).texts([Literal(InSet(2, (0, 1, 2)))]) == ["job in {cook, none, … 1 more}"]


@pytest.mark.parametrize("export", ["to_dot", "to_svg", "to_text", "to_csv"])
def test_a_negative_limit_is_refused(loans, export):
    with pytest.raises(InputError, match="limit must be at least 0, not -1"):
        getattr(loans[0], export)(-1)
