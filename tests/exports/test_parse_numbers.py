"""Edited and hand-written rules that give a number."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulelens
from rulelens import InputError, RulesWarning, parse
from rulelens.parsing.grammar.page import read_document
from rulelens.parsing.meaning.reading import reading_of

X = pd.DataFrame(
    {
        "area": [50, 80, 100, 120, 160, 200, 240, 90],
        "age": [5, 70, None, 30, 20, 65, 0, 40],
        "year built": [2001, 2004, 2007, 2010, 2013, 2016, 2019, 2020],
        "district": ["centre", "north"] * 4,
    }
)
WIDE_BOUNDS = "\nThe answer stays between -1e9 and 1e9."


def price(rows):
    return 2000.0 * rows["area"].rename(None) + 20_000


def is_large(rows):
    return np.where(rows["area"] > 100, "large", "small")


def read(text, **given_settings):
    return parse(text, price, X, output="number", **given_settings)


@pytest.mark.parametrize(
    ("text", "expression"),
    [
        ("IF area > 100 THEN 2000*area + 50000 ELSE 120000", "(area > 100) * (2000 * area - 70000) + 120000"),
        ("if area > 100 then area else -5", "(area > 100) * (area + 5) - 5"),
        ("IF area > 100 THEN -area, ELSE 3; ", "(area > 100) * (-area - 3) + 3"),
        ("ALWAYS 7 + area × 2 − 3 - 0.5*year built", "4 + 2 * area - 0.5 * `year built`"),
        ("ALWAYS area\n  + 5*[district != north]\n  - 1", "area + 5 * (district != 'north') - 1"),
        ("ALWAYS 2*(age, 11 if missing)", "2 * age.fillna(11)"),
        ("50 to start with\n2 per unit of area\n\n-7 district = north", "50 + 2 * area - 7 * (district == 'north')"),
        (
            "area > 100 AND district = north: +3\n\narea <= 80: -1",
            "3 * (area > 100) * (district == 'north') - (area <= 80)",
        ),
        ("+3 per unit of area above 150", "3 * (area - 150).clip(0)"),
        ("+3 per unit of age below 50 (44 if missing)", "3 * (50 - age.fillna(44)).clip(0)"),
        ("+9 per unit of (year built - 2010)\n-1 per unit of (area + 5)", "9 * (`year built` - 2010) - area - 5"),
        ("+2 per unit of area where district = north", "2 * area * (district == 'north')"),
        ("+2 per unit of (year built - 2010) where area > 90", "2 * (`year built` - 2010) * (area > 90)"),
        ("+4 area > 90\n+2 and per unit of (year built - 2010)", "(4 + 2 * (`year built` - 2010)) * (area > 90)"),
    ],
)
def test_hand_written_rules_give_what_pandas_works_out(text, expression):
    rules = read(text + WIDE_BOUNDS)
    assert rules.predict(X) == pytest.approx(X.eval(expression, engine="python").tolist())
    assert read(rules.to_text()).to_text() == rules.to_text()


def test_the_bounds_are_the_texts_or_else_the_models_range():
    rows = pd.DataFrame({"area": [0, 100, 9000]})
    rules = read("ALWAYS 2000*area")
    assert rules.predict(rows).tolist() == [120_000, 200_000, 500_000]
    edited = rules.to_text().replace("120000 and 500000", "-5 and 150000.5")
    assert read(edited).predict(rows).tolist() == [0, 150_000.5, 150_000.5]
    assert read("the answer stays between 1 and 2\n+1 per unit of area").predict(rows).tolist() == [1, 2, 2]
    with pytest.warns(RulesWarning, match="line 2, at '0'.*nearer of 120000 and 500000"):
        read("IF area > 100 THEN 400000\nELSE 0")


def test_an_edited_printout_is_counted_afresh_and_can_be_saved(houses, tmp_path):
    rules = read(houses.formulas.to_text().replace("THEN 118000", "THEN 170000"))
    gaps = (rules.predict(X) - price(X)).abs()
    assert rules.to_frame()["mean_gap"].tolist() == pytest.approx([gaps[4:7].mean(), 10_000, gaps[[0, 2, 3, 7]].mean()])
    assert (rules.target, rules.monotone) == ("price", {})
    rules.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path / "rules.json").to_text() == rules.to_text()


def test_the_notes_say_on_which_side_a_missing_value_lies():
    gap = pd.DataFrame({"area": [np.nan]})
    text = f"+1 per unit of area below 60{WIDE_BOUNDS}\n\nA missing value meets only the tests that say so.\n"
    assert read(text).predict(gap).tolist() == [0]
    assert read(text + "In a sum it counts as 45 for area.").predict(gap).tolist() == [15]
    assert read(text + "In a sum it counts as 0.").predict(gap).tolist() == [60]


def test_another_number_than_that_of_the_text_is_pointed_out(houses):
    with pytest.warns(RulesWarning, match=r"line 1, at 'price.'.*the model's rent.*classes=\['price'\]"):
        assert read(houses.points.to_text(), classes=["rent"]).target == "rent"


@pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")
def test_a_tree_that_is_printed_out_of_order_comes_back_as_that_tree():
    rows = pd.DataFrame({"x": np.arange(256.0)})
    rules = rulelens.extract(lambda table: table["x"] + 0.5, rows, output="number", method="cart", max_length=255)
    parsed = parse(rules.to_text(), lambda table: table["x"] + 0.5, rows, output="number")
    assert rules.size.rule_count > 2**7
    assert parsed.graph == rules.graph


def test_words_in_points_and_formulas():
    texts = ["great match", "a dull match", "great shares", "nothing"]

    def stars(rows):
        return np.array([1.5 + 2.0 * ("great" in text) for text in rows])

    for text in '1.5 to start with\n+2 contains "great"', 'ALWAYS has("great")*2 + 1.5':
        printed = parse(text, stars, texts, output="number").to_text()
        assert parse(printed, stars, texts, output="number").predict(texts).tolist() == stars(texts).tolist()


@pytest.mark.parametrize(
    ("text", "line", "word", "message"),
    [
        ("IF area > 9 THEN 2*aera + 5\nELSE area", 1, "aera", "did you mean area?"),
        ("IF area > 9 THEN area\nELSE 120,000", 2, ",", "with a decimal point"),
        ("IF area > 9 THEN area\nELSE 120k", 2, "120k", "no number, column or formula"),
        ("IF area > 9 THEN area", 1, "IF", "add ELSE"),
        ("ALWAYS 2000 area", 1, "area", "the end of the rule"),
        ("ALWAYS area*age", 1, "*", "only by a number"),
        ("ALWAYS 2*(area - age)", 1, "-", "multiply any other out"),
        ("ALWAYS 2*district", 1, "district", "use a test such as [district = centre]"),
        ("ALWAYS 1e308 + 1e308", 1, "1e308", "too large"),
        ("IF area > 9 THEN go to part 2\nELSE area\nPart 2\nALWAYS age", 1, "IF", "have no parts"),
        ("2000*area + 50000", 1, "*", "start the line with ALWAYS"),
        ("+2 per area\n+3 age > 4", 1, "per", "'per unit of' and a column"),
        ("52,000 to start with", 1, ",", "with a decimal point"),
        ("5 to start with\n+2 per unit of aera", 2, "aera", "did you mean area?"),
        ("5 to start with\n\nper unit of area", 3, "per", "expected points before"),
        ("5 to start with\n\nA remark.\n2 per unit of area", 4, "2", "has ended"),
        ("+2 per unit of (area 5)", 1, "5", "as in (year - 2010)"),
        ("+2 per unit of (area - age)", 1, "-", "and then a number"),
        ("+2 per unit of area above 5 where age > 3", 1, "where", "not both"),
        ("+2 per unit of area where 3 < age <= 9", 1, "3", "only one comparison"),
        ("+1 age > 3\n+2 and per unit of area where age > 9", 2, "age", "depend on one test"),
        ("ALWAYS area\nThe answer stays between 9 and 5.", 2, "9", "least answer first"),
        ("ALWAYS area\nThe answer stays betwen 5 and 9.", 2, "betwen", "expected 'between'"),
        ("ALWAYS area\nThe answer stays between 5 and 9,000.", 2, ",", "with a decimal point"),
        ("ALWAYS area" + 2 * WIDE_BOUNDS, 3, "The", "line 2 gives bounds too"),
        ("IF area > 9 THEN large\nELSE small", 1, "large", "but the model gives a number"),
        ("    covers  agrees\n1. ALWAYS 1  100%  50%", 1, "covers", "but the model gives a number"),
        ("+1 area > 9\nAbove 0: large\nOtherwise: small", 2, "large", "but the model gives a number"),
    ],
)
def test_an_error_names_the_line_and_the_word(text, line, word, message):
    with pytest.raises(InputError, match=re.escape(f"line {line}, at {word!r}") + ".*" + re.escape(message)):
        read(text)


def test_rules_for_a_number_are_refused_for_a_classifier(houses):
    texts = [houses.points.to_text(), "ALWAYS 2*area", "+1 area > 9", "ALWAYS large" + WIDE_BOUNDS]
    for text in texts:
        with pytest.raises(InputError, match=r"line \d.*but the model gives the classes 'large'.*output='number'"):
            parse(text, is_large, X)


PIECES = [
    *("IF", "ELSE", "THEN", "AND", "and", "where", "per unit of", "above", "to start with", "if missing", "go to part"),
    *("area", "district", "centre", "0", "1.", "1e308", "inf", "\n", "\n\n", "\nThe answer stays", *'()[]<=*+-:,.%#"'),
]


@pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")
@settings(max_examples=100)
@given(
    form=st.sampled_from(["points", "formulas"]),
    edits=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 4), st.sampled_from(["", *PIECES])), max_size=4),
)
def test_damaged_text_is_read_or_refused_with_its_line(houses, form, edits):
    rules = getattr(houses, form)
    pieces = re.findall(r"\w+ *|\W *", rules.to_text())
    for position, length, piece in edits:
        start = position % len(pieces)
        pieces[start : start + length] = [piece + " "]
    try:
        graph = reading_of(read_document("".join(pieces)), rules.schema, rules.record.classes, rules.graph.bounds).graph
    except InputError as error:
        assert re.match(r"line \d+, at ", str(error))
    else:
        assert graph.gives_number and graph.shape != "dag"
