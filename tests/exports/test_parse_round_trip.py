"""Whatever is printed is read back as rules that decide and print alike."""

import io
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console
from sklearn.neural_network import MLPClassifier

import rulelens
from rulelens.exports.terminal import terminal_view
from rulelens.extractors import METHODS
from rulelens.parsing.grammar.page import read_document
from rulelens.parsing.meaning.reading import reading_of
from rulelens.rules.conditions import InSet, Literal
from rulelens.rules.formula import Bounds
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.ruleset import RuleSet

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")

WORD_KINDS = ["presence", "counts", "tfidf", "stems", "ngrams", "numbers", "rare"]


def read_back(text, rules):
    """The rules of a text over the schema of other rules, and with their figures."""
    reading = reading_of(read_document(text), rules.schema, rules.record.classes, rules.graph.bounds and Bounds(0, 1))
    return RuleSet(replace(rules.record, graph=reading.graph, schema=reading.schema))


def on_terminal(rules, width):
    page = io.StringIO()
    Console(file=page, width=width, force_terminal=True, color_system="standard").print(terminal_view(rules))
    return page.getvalue()


def assert_round_trip(rules, X):
    text = rules.to_text()
    parsed = read_back(text, rules)
    rows = rules.schema.encode(X)
    if rules.gives_number:
        assert parsed.numbers(rows) == pytest.approx(rules.numbers(rows), rel=1e-9, abs=1e-9), text
    else:
        assert parsed.decide(rows).tolist() == rules.decide(rows).tolist(), text
    # "true" and "false" do not say which column they were about.
    if not any(word in text for word in (" true", " false", "true,", "false,", "true}", "false}", "false]")):
        assert parsed.to_text() == text


@settings(max_examples=30)
@given(data=st.data())
def test_random_rules_with_awkward_names(make, data):
    assert_round_trip(*data.draw(make.random))


@settings(max_examples=40)
@given(data=st.data(), width=st.integers(50, 120))
def test_random_rules_for_a_number_also_as_a_terminal_wraps_them(make, data, width):
    rules, X = data.draw(make.random_numbers)
    assert_round_trip(rules, X)
    complete = X.dropna()
    shown = read_back(on_terminal(rules, width), rules)
    assert shown.predict(complete) == pytest.approx(rules.predict(complete), rel=1e-9, abs=1e-9)


@settings(max_examples=20)
@given(data=st.data(), width=st.integers(50, 120))
def test_random_rules_over_words_also_as_a_terminal_wraps_them(make, data, width):
    rules, X = data.draw(make.over_words(WORD_KINDS))
    assert_round_trip(rules, X)
    assert read_back(on_terminal(rules, width), rules).predict(X).tolist() == rules.predict(X).tolist()


@pytest.mark.parametrize("width", [30, 45, 60, 100])
@pytest.mark.parametrize("form", ["nested", "tree", "dag", "score", "three_scores"])
def test_each_form_as_a_terminal_shows_it(forms, form, width):
    rules = getattr(forms, form)
    parsed = read_back(on_terminal(rules, width), rules)
    assert parsed.form == rules.form
    assert on_terminal(parsed, width) == on_terminal(rules, width)


@pytest.mark.parametrize("width", [30, 45, 100])
@pytest.mark.parametrize("form", ["points", "formulas"])
def test_each_form_of_a_number_as_a_terminal_shows_it(houses, form, width):
    rules = getattr(houses, form)
    assert read_back(on_terminal(rules, width), rules).to_text() == rules.to_text()


def test_extreme_shapes(extreme):
    rules, X = extreme
    parsed = read_back(rules.to_text(), rules)
    assert parsed.predict(X).tolist() == rules.predict(X).tolist()


def test_dummy_columns(dummies):
    assert_round_trip(*dummies)


@settings(max_examples=40)
@given(data=st.data())
def test_ordered_categories_and_bands(make, data):
    sizes = ["S", "M", "in", "X L", data.draw(st.sampled_from([None, "S"]))]
    training = pd.DataFrame(
        {
            "size": pd.Categorical(sizes, sizes[:4], ordered=True),
            "band": pd.cut([-5, 20, 40, 70, 70], [-np.inf, 0, 30, 50, np.inf], right=data.draw(st.booleans())),
        }
    )
    codes = st.sets(st.integers(0, 3), min_size=1, max_size=3).map(sorted).map(tuple)
    literal = data.draw(st.builds(Literal, st.builds(InSet, st.integers(0, 1), codes, st.booleans()), st.booleans()))
    rules = make.counted(Graph.from_list([Rule((literal,), Leaf(1)), Rule((), Leaf(0))]), training)
    unusual = pd.DataFrame({"size": ["XXL", None], "band": ["(1, 2]", None]})
    assert_round_trip(rules, pd.concat([training.astype(object), unusual], ignore_index=True))


@settings(max_examples=30)
@given(names=st.lists(st.text(max_size=6) | st.text("ae_1./-²", max_size=4), min_size=3, max_size=3))
def test_any_text_as_a_name(make, forms, names):
    column, category, label = names
    age, debt, job = forms.nested.schema.features
    features = (age._replace(name=f"{column}."), debt._replace(name=column), job._replace(categories=("\0", category)))
    for rules in forms.nested, forms.three_scores:
        schema = replace(rules.schema, features=features)
        classes = np.array([label, "\0", "\1"][: len(rules.classes_)], object)
        if len({*classes, "\0"}) == len(classes) and category != "\0" and column != "job":
            renamed = RuleSet(replace(rules.record, schema=schema, classes=classes))
            assert read_back(renamed.to_text(), renamed).to_text() == renamed.to_text()


@pytest.mark.parametrize(
    "name", ["part", "always", "above", "below", "go", "per", "count", "starts", "any", "inf", "rule"]
)
def test_words_of_the_grammar_as_names(forms, name):
    age, debt, job = forms.nested.schema.features
    features = (age._replace(name=name), debt, job._replace(categories=("cook", name)))
    for rules in forms.nested, forms.dag, forms.score, forms.three_scores:
        classes = np.array([name.title(), name, "ask"][: len(rules.classes_)], object)
        renamed = RuleSet(replace(rules.record, schema=replace(rules.schema, features=features), classes=classes))
        assert read_back(renamed.to_text(), renamed).to_text() == renamed.to_text()


@pytest.fixture(scope="module")
def network():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 3)).round(2), columns=["net income", "if", "věk"])
    y = np.where(X["net income"] - X["if"] + 0.5 * X["věk"].abs() > 0.3, "go on", "ELSE")
    with warnings.catch_warnings(action="ignore"):
        return MLPClassifier((3,), solver="lbfgs", max_iter=60, random_state=0).fit(X, y), X


@pytest.mark.parametrize("method", METHODS)
def test_every_method(network, method):
    model, X = network
    settings = {"max_queries": 600} if method == "distill" else {}
    rules = rulelens.extract(model, X, method=method, max_length=10, **settings)
    parsed = rulelens.parse(rules.to_text(), model, X)
    new_rows = pd.concat([X, 1.5 * X[::-1], X.mask(X > 0.8)], ignore_index=True)
    assert parsed.predict(new_rows).tolist() == rules.predict(new_rows).tolist()
    assert parsed.curve.empty and not parsed.marks_proofs
    if not rules.marks_proofs:
        assert parsed.to_text() == RuleSet(replace(rules.record, curve=())).to_text()
