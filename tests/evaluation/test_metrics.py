import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens._core.intervals import wilson_interval

X = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7, 8]})


def network(rows):
    return np.select([rows["x"] <= 4, rows["x"] <= 7], ["low", "high"], "top")


@pytest.fixture(scope="module")
def rules():
    with pytest.warns(rulelens.RulesWarning, match="no rule gives the classes 'top'"):
        return rulelens.extract(network, X, "cart", max_rules=2)


def test_known_figures(rules):
    result = rulelens.evaluate(rules, network, X, ["low", "low", "high", None, "high", "other", "high", "top"])
    assert (result.fidelity, result.accuracy, result.network_accuracy) == (7 / 8, 4 / 7, 5 / 7)
    assert result.per_class["fidelity"].to_dict() == {"high": 1, "low": 1, "top": 0}
    assert result.per_class["accuracy"].to_dict() == {"high": 2 / 3, "low": 1, "top": 0}
    assert result.confusion.loc["top", "high"] == 1
    assert result.terms_read == 1


def test_the_baseline_and_each_class_against_the_network(rules):
    result = rulelens.evaluate(rules, network, X)
    assert (result.commonest_class, result.baseline_fidelity) == ("low", 0.5)
    assert result.per_class["recall"].to_dict() == {"high": 1, "low": 1, "top": 0}
    assert result.per_class["precision"].dropna().to_dict() == {"high": 3 / 4, "low": 1}
    assert result.rare_class is None
    assert repr(result) == "Evaluation(fidelity=0.8750, baseline=0.5000, length=1, rules=2, rows=8)"


def test_a_rare_class_is_named_though_no_rule_gives_it(rules):
    rare = rulelens.evaluate(rules, network, pd.DataFrame({"x": [1] * 9 + [8]})).rare_class
    assert (rare.label, rare.share, rare.recall) == ("top", 0.1, 0)
    assert np.isnan(rare.precision)


def test_rows_of_one_class_and_no_labels(rules):
    result = rulelens.evaluate(rules, network, X[:2])
    assert (result.fidelity, result.accuracy) == (1, None)
    assert (result.baseline_fidelity, result.rare_class) == (1, None)


@pytest.mark.parametrize(("y", "cause"), [(["low"], "1 labels for 8 rows"), (range(8), "none of the labels")])
def test_labels_that_do_not_fit_are_named(rules, y, cause):
    with pytest.raises(rulelens.InputError, match=cause):
        rulelens.evaluate(rules, network, X, y)


def test_wilson_interval():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 0) == pytest.approx((0, 1))


def test_whole_weights_give_the_figures_of_repeated_rows(rules):
    y = np.array(["low", "low", "high", None, "high", "other", "high", "top"])
    weights = np.array([3, 0, 1, 2, 5, 0, 1, 4])
    copies = np.repeat(np.arange(8), weights)
    weighted = rulelens.evaluate(rules, network, X, y, sample_weight=weights)
    repeated = rulelens.evaluate(rules, network, X.iloc[copies], y[copies])
    for figure in "fidelity", "baseline_fidelity", "accuracy", "network_accuracy", "terms_read", "rare_class":
        assert getattr(weighted, figure) == getattr(repeated, figure)
    pd.testing.assert_frame_equal(weighted.per_class, repeated.per_class, check_dtype=False)
    pd.testing.assert_frame_equal(weighted.confusion, repeated.confusion, check_dtype=False)

    # Weights add no evidence, so the interval is wider than that of the six rows alone.
    effective_count = 16**2 / 56
    assert (weighted.row_count, weighted.effective_count) == (6, pytest.approx(effective_count))
    assert weighted.fidelity_interval == pytest.approx(wilson_interval(0.75 * effective_count, effective_count))


def test_the_decision_is_the_one_that_was_evaluated():
    def risk(rows):
        return rows["x"] / 10

    rules = rulelens.extract(risk, X, "cart", threshold=0.25, classes=["repaid", "default"])
    remembered = rulelens.evaluate(rules, risk, X)
    assert remembered.fidelity == 1
    assert "default where its probability of that class is at least 0.25" in repr(remembered)
    moved = rulelens.evaluate(rules, risk, X, threshold=0.45)
    assert moved.fidelity == 6 / 8
    assert "at least 0.45" in moved.decision


def test_an_unknown_setting_is_named(rules):
    with pytest.raises(rulelens.InputError, match=r"evaluate has no setting 'treshold'; .* threshold"):
        rulelens.evaluate(rules, network, X, treshold=0.2)
