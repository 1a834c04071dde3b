"""``exclude``: what its names mean, what the model still gets, and what it costs."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rulelens
from rulelens._core.intervals import paired_interval
from rulelens.extractors import Cart
from rulelens.extractors.exclusion.donors import Donors
from rulelens.networks.problem import Problem
from rulelens.rules.column_names import find_excluded
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.renumbering import renumbered
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.schema import Schema
from rulelens.schema.vocabulary import Analyser, Vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")


@pytest.fixture(scope="module")
def X():
    """Applicants whose ``title`` tells their ``sex`` nine times in ten."""
    rng = np.random.default_rng(0)
    is_female = rng.random(2000) < 0.5
    has_female_title = is_female ^ (rng.random(2000) < 0.1)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, 2000),
            "sex": np.where(is_female, "f", "m"),
            "title": np.where(has_female_title, "Ms", "Mr"),
            "noise": rng.random(2000),
        }
    )


def by_sex(rows):
    return rows["sex"] == "f"


def test_the_cost_is_what_the_best_stand_in_misses_and_is_kept_with_the_rules(X, tmp_path):
    rules = rulelens.extract(by_sex, X, "cart", exclude="Sex", max_rules=2)
    assert [rules.schema[feature].name for feature in rules.graph.features] == ["title"]
    assert rules.excluded == ["sex"]
    cost = rules.exclusion_cost
    assert (cost.unrestricted_fidelity, cost.row_count) == (1, 500)
    assert cost.low < 0.1 < cost.high < cost.low + 0.06

    rules.save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path / "rules.json")
    assert (loaded.excluded, loaded.exclusion_cost) == (["sex"], cost)


def test_the_cost_is_measured_on_rows_that_the_rules_have_not_learnt(X):
    # Without the title, a full tree learns its training rows by heart, and guesses on others.
    rules = rulelens.extract(by_sex, X, "cart", exclude=["sex", "title"], max_rules=None)
    assert rulelens.evaluate(rules, by_sex, X).fidelity > 0.95
    assert rules.exclusion_cost.loss == pytest.approx(0.5, abs=0.07)


def test_the_cost_is_weighted(X):
    has_other_title = (X["sex"] == "f") != (X["title"] == "Ms")
    weights = np.where(has_other_title, 3, 1)
    rules = rulelens.extract(by_sex, X, "cart", exclude=["sex"], max_rules=2, sample_weight=weights)
    assert rules.exclusion_cost.loss == pytest.approx(0.25, abs=0.06)


def test_a_column_that_the_model_ignores_costs_nothing(X):
    rules = rulelens.extract(lambda rows: rows["age"] > 40, X, "cart", exclude=["sex"])
    assert rules.exclusion_cost.loss == 0
    assert "no fidelity" in rules.exclusion_cost.describe()


def test_the_interval_of_the_cost_covers_the_true_difference():
    counts = np.random.default_rng(0).multinomial(200, [0.06, 0.02, 0.92], size=1000)
    intervals = np.array([paired_interval(lost / 200, gained / 200, 200) for lost, gained, _ in counts])
    assert 0.94 < np.mean((intervals[:, 0] < 0.04) & (intervals[:, 1] > 0.04)) < 0.98


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_queries_take_the_excluded_values_that_go_with_their_other_columns(X, container):
    problem = Problem.of(by_sex, X)
    problem = Problem(problem.network, container(problem.rows), problem.probabilities)
    donors = Donors(problem, np.array([False, True, False, False]), seed=0)
    queries = problem.rows[:, [0, 2, 3]]
    completed = sparse.csr_array(donors.complete(queries)).toarray()
    assert completed[:, [0, 2, 3]].tolist() == sparse.csr_array(queries).toarray().tolist()
    # "f" and "Mr" have the code 0.
    assert np.mean(completed[:, 1] != completed[:, 2]) == pytest.approx(0.9, abs=0.03)
    assert (sparse.csr_array(donors.complete(queries[:5])).toarray() == completed[:5]).all()


def test_a_dummy_column_stands_for_its_whole_category(X):
    dummies = pd.get_dummies(X)
    for name in "sex", "sex_f":
        rules = rulelens.extract(lambda rows: rows["sex_f"], dummies, "cart", exclude=[name], max_rules=2)
        assert rules.excluded == ["sex"]
        assert rules.predict(dummies.drop(columns=["sex_f", "sex_m"])).tolist() == dummies["title_Ms"].tolist()


@pytest.fixture(scope="module")
def text_schema():
    table = pd.DataFrame({"stars": [1, 5], "title": ["good", "bad"], "body": ["not good", "running"]})
    title = Vocabulary.of_presence("title", ["good", "not good", "goods", "stars"])
    body = Vocabulary("body", Analyser(language="english"), ("good", "run"), ("good", "runs"), (1.0, 1.0))
    return Schema.infer(table, vocabularies=[title, body])[0]


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("body", ["body:good", "body:runs"]),
        ("Good", ["title:good", "title:not good", "body:good"]),
        ("title:good", ["title:good", "title:not good"]),
        ("not good", ["title:not good"]),
        ("running", ["body:runs"]),
        ("stars", ["stars"]),
        ("title:stars", ["title:stars"]),
        ("title:absent", []),
    ],
)
def test_words_and_text_columns_are_found(text_schema, name, features):
    mask = find_excluded([name], text_schema).mask
    assert np.array(text_schema.names)[mask].tolist() == features


def test_an_unknown_word_could_be_a_mistyped_column(text_schema):
    with pytest.raises(rulelens.InputError, match="write 'title:bodyy'"):
        find_excluded(["bodyy"], text_schema)


@pytest.mark.parametrize(
    ("exclude", "cause"),
    [
        (["gender"], "'gender', which is none of the model's columns 'age', 'sex'"),
        (["age", "sex", "title", "noise"], "leaves nothing"),
        ([None], "exclude must be a list"),
        (True, "exclude must be a list"),
        (iter(["sex"]), "exclude must be a list"),
    ],
)
def test_a_bad_exclude_is_refused(X, exclude, cause):
    with pytest.raises(rulelens.InputError, match=cause):
        rulelens.extract(by_sex, X, "cart", exclude=exclude)


def test_renumbered_rules_decide_as_before():
    rows = np.random.default_rng(0).integers(3, size=(200, 5)).astype(float)
    schema, _ = Schema.infer(rows, categorical=[3])
    kept = [1, 3, 4]
    first, second, third = Literal(Threshold(0, 0.5)), Literal(InSet(1, (2,))), Literal(Threshold(2, 1.5), False)
    plane = WeightedSum(Sum((0, second.condition, 2), (1.0, 2.0, -1.0)), 0.5)
    tests = [MofN(3, (first, second, third)), plane, third.condition]
    listed = [Rule((Literal(test),), Leaf(label)) for label, test in enumerate(tests, start=1)]
    lines = (ScoreLine(first, 1, (ScoreLine(second, 2),)), ScoreLine(2, -1))
    score = Score((ClassScore(0, 0, ()), ClassScore(1, 0, lines)))
    for graph in Graph.from_list([*listed, Rule((), Leaf(0))]), Graph.from_score(score):
        expected = Evaluator(graph, schema.subset(kept)).labels(rows[:, kept])
        assert Evaluator(renumbered(graph, kept), schema).labels(rows).tolist() == expected.tolist()


class RisingWithAge(Cart):
    def _monotone_columns(self, schema):
        return {"noise": -1, "age": 1}


def test_steering_survives_sorted_keys_but_not_an_edit(X, tmp_path):
    extractor = RisingWithAge(exclude=["sex"])
    rules = rulelens.extract(lambda rows: rows["age"] > 40, X, extractor, max_rules=2)
    assert extractor.max_rules == 64
    assert not hasattr(extractor, "rules_")

    path = tmp_path / "rules.json"
    path.write_text(json.dumps(json.loads(rules.to_json()), sort_keys=True))
    assert rulelens.load(path).monotone == {"age": 1, "noise": -1}
    assert rulelens.load(path).record.effects == rules.record.effects != ()

    path.write_text(rules.to_json().replace('"above": 40.0', '"above": 41.0'))
    edited = rulelens.load(path)
    assert (edited.monotone, edited.excluded, edited.exclusion_cost, edited.record.effects) == ({}, [], None, ())

    path.write_text(rules.to_json().replace('"age": 1', '"age": 2'))
    with pytest.raises(rulelens.InputError, match="damaged"):
        rulelens.load(path)


def test_an_unknown_name_suggests_the_dummy_that_was_made_from_it():
    rows = pd.DataFrame({"age": [30, 50, 40], "sex_Male": [0, 1, 1]})
    with pytest.raises(rulelens.InputError, match="write 'sex_Male' if you mean that"):
        rulelens.extract(lambda rows: rows["age"] > 35, rows, "cart", exclude=["sex"])


def test_the_cost_for_a_number_is_the_share_of_its_variance_that_no_other_column_tells(X):
    def premium(rows):
        return 100.0 * (rows["age"] > 48) + 100.0 * (rows["sex"] == "f")

    rules = rulelens.extract(premium, X, "cart", output="number", exclude=["sex"], max_rules=4)
    assert {rules.schema[feature].name for feature in rules.graph.features} == {"age", "title"}
    cost = rules.exclusion_cost
    assert cost.unrestricted_fidelity == pytest.approx(1, abs=1e-3)
    # Sex has half of the variance, and the title leaves 4 * 0.9 * 0.1 of that unexplained.
    assert cost.low < 0.18 < cost.high < cost.low + 0.15
    assert (cost.low + cost.high) / 2 == pytest.approx(cost.loss)
