import numpy as np
import pandas as pd
import pytest

from rulelens import extract
from rulelens.data.catalogue.builtin import BUILT_IN

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.errors.RulesWarning")


def fit(X, y, **settings):
    return extract(lambda rows: np.asarray(y)[rows.index], X, "cn2", **settings)


@pytest.mark.parametrize("quality", ["m_estimate", "laplace", "entropy"])
@pytest.mark.parametrize("name", ["monks1", "monks3"])
def test_a_monks_problem_becomes_a_short_exact_list(name, quality):
    X = BUILT_IN[name]()
    y = X.pop("label")
    rules = fit(X, y, quality=quality)
    assert rules.graph.shape == "list"
    assert rules.size.rule_count <= 9
    assert (rules.predict(X) == y).all()


def test_the_significance_test_keeps_rules_from_noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((200, 4)) < 0.5)
    y = rng.integers(2, size=200)
    assert fit(X, y, significance=1e-4).size.rule_count == 1
    assert fit(X, y, significance=1).size.rule_count > 3


def test_a_wide_beam_finds_the_rule_that_greedy_search_misses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((1000, 2)) < 0.5, columns=["a", "b"])
    both = (X["a"] & X["b"]).to_numpy()
    X["decoy"] = both ^ (rng.random(1000) < 0.1)
    y = np.where(both, 0, rng.integers(1, 5, size=1000))
    greedy, wide = (fit(X, y, beam_width=width, max_rules=2, max_conditions=2) for width in (1, 5))
    assert 2 in greedy.graph.features
    assert ((wide.predict(X) == 0) == both).all()


def test_the_default_rule_gives_the_class_of_the_rows_that_reach_it():
    X = pd.DataFrame({"x": np.arange(100.0)})
    rules = fit(X, np.repeat(["low", "middle", "high"], [60, 25, 15]), max_rules=2, quality="laplace")
    assert rules.to_frame()["label"].tolist() == ["low", "middle"]
