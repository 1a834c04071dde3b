"""`select` with weights, excluded columns, a budget of queries, saved predictions and raw text."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import rulelens
from rulelens.extractors import Cart, Trepan

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")
X = pd.DataFrame(np.random.default_rng(0).uniform(size=(200, 3)), columns=["a", "b", "c"])


def diagonal(rows):
    return rows["a"] > rows["b"]


def test_methods_without_weights_are_left_out_and_the_figure_is_weighted():
    model = LogisticRegression().fit(X, diagonal(X))
    train, test = X[:120], X[120:]
    selection = rulelens.select(
        model,
        train,
        sample_weight=train["c"],
        validation=test,
        validation_weight=test["c"],
        methods=["bdt", "cart"],
        max_rules=3,
    )
    assert selection.evidence.loc["bdt", "outcome"].startswith("not applicable: bdt cannot take sample_weight")
    agrees = selection.rules.predict(test) == model.predict(test)
    assert selection.fidelity == pytest.approx(np.average(agrees, weights=test["c"]))
    assert "Weighted fidelity" in selection.to_text()


def test_all_candidates_exclude_and_the_winner_reports_the_cost():
    selection = rulelens.select(diagonal, X, exclude=["a"], methods=[Cart(exclude=["c"], max_rules=2)])
    assert selection.rules.excluded == ["a", "c"]
    assert selection.rules.graph.features == [1]
    assert "Kept out of the rules: a, c.\nThat costs" in selection.to_text()
    assert rulelens.extract(diagonal, X, selection.method, **selection.settings).to_json() == selection.rules.to_json()


def test_methods_that_cannot_be_monotone_are_left_out():
    with pytest.raises(rulelens.NotApplicableError, match=r"cart \(not applicable: cart cannot make its rules mono"):
        rulelens.select(diagonal, X, monotone={"a": 1}, methods=["cart"])


def test_all_fits_share_one_budget():
    asked = []

    def model(rows):
        asked.append(rows)
        return diagonal(rows)

    methods = ["ann_dt", Trepan(tests="simple")]
    selection = rulelens.select(model, X[:150], validation=X[150:], methods=methods, max_rules=4, max_queries=900)
    assert len(X) < len(pd.concat(asked).drop_duplicates()) <= 900
    assert selection.extractor.details_["queries"] > 0


def test_saved_predictions_are_raced_on_their_own_rows():
    selection = rulelens.select(diagonal(X), X, methods=["cart", "ann_dt", "deepred"], max_rules=6)
    assert "saved predictions" in selection.evidence.loc["deepred", "outcome"]
    assert selection.fidelity > 0.8


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        (diagonal(X), {"validation": X}, "saved predictions cover only the rows of X"),
        (diagonal, {"validation": X, "max_queries": 300}, "max_queries=300 is too few"),
        (diagonal, {"validation_weight": X["c"]}, "without validation"),
        (diagonal, {"validation": X, "validation_weight": [1]}, "validation_weight has 1 weight"),
        (diagonal, {"exclude": ["d"]}, "exclude has 'd'"),
        (diagonal, {"effort": 2}, "select has no setting 'effort'"),
    ],
)
def test_bad_settings_are_refused(model, settings, cause):
    with pytest.raises(rulelens.InputError, match=cause):
        rulelens.select(model, X, **settings)


def test_no_text_is_asked_twice_in_a_whole_selection():
    rng = np.random.default_rng(0)
    words = ["a", "the", "plot", "cast", "film", "was", "dull", "slow", "superb"]
    texts = [" ".join(rng.choice(words, 4)) for _ in range(100)]
    asked = []

    def model(batch):
        asked.extend(batch)
        return ["superb" in text for text in batch]

    methods = ["cart", "ann_dt"]
    validation = [*texts[80:], "a superb", "a dull", "the plot"]
    selection = rulelens.select(model, texts[:80], validation=validation, methods=methods, max_queries=700)
    assert 100 < len(set(asked)) == len(asked) <= 700
    assert (selection.fidelity, selection.rules.size.length) == (1, 1)
