"""What every method promises about weights, excluded columns, queries and raw text."""

import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens.extractors import METHODS, make_extractor
from rulelens.networks.problem import Problem

# The methods that read the model's layers or gradients.
LOOK_INSIDE = {"deepred", "eclaire", "hypinv", "bdt"}
QUICK = {"distill": {"effort": 0.02}, "trepan": {"min_samples": 200}}

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")


def quick(method, **settings):
    return make_extractor(method, **QUICK.get(method, {}), **settings)


def methods_but(*others):
    return pytest.mark.parametrize("method", [method for method in METHODS if method not in others])


class Recorded:
    """A model that keeps the rows that it is asked about."""

    def __init__(self, model):
        self.model = model
        self.batches = []

    def __call__(self, rows):
        self.batches.append(rows)
        return self.model(rows)


@methods_but(*LOOK_INSIDE)
def test_the_one_test_that_fits_serves_the_heavy_rows(method):
    X = pd.DataFrame(np.random.default_rng(0).integers(10, size=(400, 2)), columns=["a", "b"])
    X["shop"] = np.arange(400) % 4

    def model(rows):
        return np.where(rows["shop"] == 0, rows["a"], rows["b"]) > 4

    for weights, column in (None, "b"), (np.where(X["shop"] == 0, 0.5, 0.01), "a"):
        rules = quick(method, max_length=1).fit(model, X, sample_weight=weights).rules_
        assert rules.graph.features == [X.columns.get_loc(column)]
        covered = pd.Series(1 if weights is None else weights, X.index).groupby(rules.predict(X)).sum()
        assert rules.to_frame().groupby("label")["coverage"].sum().tolist() == pytest.approx(covered / covered.sum())


@pytest.mark.parametrize("method", sorted(LOOK_INSIDE))
def test_a_method_without_weights_says_so_first(method, people):
    with pytest.raises(rulelens.NotApplicableError, match=f"{method} cannot take sample_weight.*cart.*cn2$"):
        rulelens.extract(
            lambda rows: pytest.fail("the model was asked"), people.X, method, sample_weight=people.X["age"]
        )


@methods_but("hypinv", "bdt")
def test_excluded_columns_stay_out_of_the_rules(method, people):
    extractor = quick(method, exclude=["age", "job"], max_rules=8)
    rules = extractor.fit_problem(Problem.of(people.model, people.X), is_trial=True).rules_
    assert {"net income"} <= {rules.schema[feature].name for feature in rules.graph.features}
    assert rules.schema.names == list(people.X.columns)
    assert rules.predict(people.odd.drop(columns=["age", "job"])).tolist() == rules.predict(people.odd).tolist()


@pytest.mark.parametrize("method", ["hypinv", "bdt"])
def test_a_method_that_cannot_exclude_says_so_first(method, people):
    with pytest.raises(rulelens.NotApplicableError, match=f"{method} cannot take exclude.*fit: distill, cart"):
        rulelens.extract(people.model, people.X, method, exclude=["age"])


@methods_but("distill")
def test_monotone_is_refused(method, people):
    with pytest.raises(rulelens.NotApplicableError, match="cannot make its rules monotone; use distill"):
        rulelens.extract(people.model, people.X, method, monotone={"age": 1})


@methods_but(*LOOK_INSIDE)
def test_queries_keep_to_the_budget_are_counted_and_vary_excluded_columns(method):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(39, 3)), columns=["a", "b", "c"])
    model = Recorded(lambda rows: rows.sum(axis=1) > 0)
    extractor = quick(method, exclude=["c"], max_rules=8).fit(model, X, max_queries=700)
    asked = pd.concat(model.batches).drop_duplicates()
    assert len(asked) <= len(X) + extractor.details_["queries"] <= 700
    if extractor.details_["queries"]:
        assert asked["c"][len(X) :].nunique() > 5


@methods_but(*LOOK_INSIDE)
def test_saved_predictions_are_enough(method, people):
    saved = people.model.predict(people.X)
    extractor = quick(method, max_length=12).fit(saved, people.X)
    assert extractor.details_["queries"] == 0
    assert rulelens.evaluate(extractor.rules_, people.model, people.new).fidelity > 0.55


@pytest.mark.parametrize(
    ("method", "settings"), [("ann_dt", {"criterion": "absvar-var"}), ("hypinv", {"search": "evolutionary"})]
)
def test_a_search_that_needs_queries_says_so_first(method, settings, people):
    with pytest.raises(rulelens.NotApplicableError, match="but may ask about 100;"):
        rulelens.extract(people.model, people.X, method, max_queries=len(people.X) + 100, **settings)


@pytest.mark.parametrize(
    ("method", "settings"), [("ann_dt", {"criterion": "absvar-var"}), ("hypinv", {"next_point": "farthest"})]
)
def test_a_search_goes_on_when_its_queries_are_spent(method, settings, people):
    extractor = make_extractor(method, max_rules=4, **settings)
    extractor.fit(people.model, people.X, max_queries=len(people.X) + 1600)
    assert 1400 < extractor.details_["queries"] <= 1600
    assert rulelens.evaluate(extractor.rules_, people.model, people.new).fidelity > 0.55


@methods_but(*LOOK_INSIDE)
def test_a_text_model_is_asked_about_each_string_once(method, reviews):
    model = Recorded(reviews.model)
    extractor = quick(method, max_length=6, exclude=["plot"]).fit(model, reviews.texts, max_queries=600)
    asked = [text for batch in model.batches for text in batch]
    assert len(set(asked)) == len(asked) <= 600
    assert {word for text in asked for word in text.split()} <= set(" ".join(reviews.texts).split())
    assert extractor.rules_.predict(["a superb plot", "a dull plot"]).tolist() == ["good", "bad"]
