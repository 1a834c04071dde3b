import numpy as np
import pandas as pd
import pytest

from rulelens import InputError, extract
from rulelens.extractors.c45 import pessimistic_errors, prune_pessimistically
from rulelens.induction.tree import Node


def fit(X, y, method="c45", **settings):
    return extract(lambda rows: y[rows.index], X, method, **settings)


def test_pessimistic_error_rates_are_those_of_quinlans_example():
    rows = np.array([6, 9, 1])
    assert pessimistic_errors(0, rows, 0.25) / rows == pytest.approx([0.206, 0.143, 0.750], abs=5e-4)


@pytest.mark.parametrize(("rare", "kept"), [(1, False), (6, True)])
def test_a_split_is_kept_only_if_its_leaves_are_expected_to_err_less(rare, kept):
    def node(*counts, children=None):
        return Node(np.arange(sum(counts)), np.array(counts), children=children)

    root = node(15, rare, children=(node(6, 0), node(9, rare, children=(node(9, 0), node(0, rare)))))
    prune_pessimistically(root, 0.25)
    assert (root.children is not None) == kept


def test_gain_ratio_prefers_the_clean_split_that_gain_passes_over():
    index = np.arange(400)
    y = (index < 200).astype(int)
    X = pd.DataFrame({"even": (y == 1) ^ (index % 25 < 6), "clean": index < 60, "idle": index % 2 == 0})
    assert fit(X, y, "cart", criterion="entropy", max_rules=2).graph.features == [0]
    assert fit(X, y, max_conditions=1).graph.features == [1]


def test_pruning_removes_what_only_fits_noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((600, 8)) < 0.5)
    y = (X[0] & X[1]).to_numpy() ^ (rng.random(600) < 0.08)
    assert fit(X, y, max_rules=None, confidence=None).size.rule_count > 10
    rules = fit(X, y, max_rules=None)
    assert rules.size.rule_count == 3
    assert (rules.predict(X) == (X[0] & X[1])).all()


def test_a_confidence_factor_in_percent_is_refused():
    with pytest.raises(InputError, match="confidence must be a number between"):
        extract(None, None, "c45", confidence=25)
