from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rulelens
from rulelens.evaluation.multiple_tests import holm
from rulelens.rules.conditions import Literal, Threshold
from rulelens.rules.graph import Branch, Graph, Leaf, Rule
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.rules.support import Support
from rulelens.schema import Schema

POSITIVE = Threshold(0, 0.0)
FORMS = {
    "list": Graph.from_list([Rule((Literal(POSITIVE),), Leaf(1)), Rule((), Leaf(0))]),
    "tree": Graph((Branch(POSITIVE, 1, 2), Leaf(1), Leaf(0)), "tree"),
    "graph": Graph((Branch(POSITIVE, 1, 2), Leaf(1), Leaf(0)), "dag"),
    "score": Graph.from_score(Score((ClassScore(1, 0, (ScoreLine(Literal(POSITIVE), 2),)), ClassScore(0, 1, ())))),
}


def draw(seed, count=1000, shift=0.0):
    return pd.DataFrame(np.random.default_rng(seed).normal(shift, size=(count, 4)), columns=list("abcd"))


def answers(rows):
    return (rows["a"] + 0.3 * rows["b"] > 0).to_numpy()


def counted(graph, rows, weights=None):
    schema, matrix = Schema.infer(rows)
    labels = answers(rows).astype(int)
    return rulelens.RuleSet.with_support(graph, schema, np.array([False, True]), matrix, labels, weights=weights)


@pytest.mark.parametrize("form", FORMS)
def test_each_shift_is_found_in_the_measure_that_moved(form):
    rules = counted(FORMS[form], draw(0))
    fresh = draw(1)
    shifted = draw(1, shift=np.array([0.5, 0, 0, 0]))
    refused = answers(fresh) & (fresh["c"] < 0.5)

    assert rulelens.evaluate(rules, answers, fresh).drift.moved.empty
    moved = rulelens.evaluate(rules, answers, shifted).drift.moved
    assert moved["coverage_moved"].tolist() == [True, True]
    assert moved.loc[1, "coverage"] == (shifted["a"] > 0).mean()
    evaluation = rulelens.evaluate(rules, refused, fresh)
    assert evaluation.drift.moved[["coverage_moved", "agreement_moved"]].loc[[1]].to_numpy().tolist() == [[False, True]]
    assert "agreement fell from" in str(evaluation.drift)
    assert "moved_rules=1" in repr(evaluation)


def test_a_rise_in_agreement_has_the_p_value_of_fishers_test():
    rows, fresh = draw(0), draw(1)
    table = rulelens.evaluate(counted(FORMS["list"], rows), fresh["a"] > 0, fresh).drift.table

    expected = []
    for label in True, False:
        is_right = answers(rows)[(rows["a"] > 0) == label] == label
        counts = [[((fresh["a"] > 0) == label).sum(), 0], [is_right.sum(), (~is_right).sum()]]
        expected.append(2 * stats.fisher_exact(counts, alternative="greater").pvalue)
    assert table["agreement_p"].tolist() == pytest.approx(holm(np.array([*expected, 1, 1]))[:2], rel=1e-6, abs=0)


def test_rules_that_fit_their_own_rows_too_well_raise_few_false_alarms():
    def noisy(rows):
        return (rows.sum(axis=1) + np.sin(1000 * rows["d"]) > 0).to_numpy()

    alarms = 0
    for seed in range(10):
        rows, fresh = draw(seed, 400), draw(100 + seed, 2000)
        rules = rulelens.extract(noisy(rows), rows, "cart")
        evaluation = rulelens.evaluate(rules, noisy(fresh), fresh)
        assert rules.score(rows, noisy(rows)) > evaluation.fidelity + 0.1
        alarms += not evaluation.drift.moved.empty
    assert alarms <= 1


def test_weights_move_shares_but_their_unit_and_their_noise_do_not():
    def uneven(rows):
        return np.where((rows["a"] > 0) & (rows["c"] > 1.5), 30.0, 1.0)

    rows = draw(0)
    rules = counted(FORMS["list"], rows, 1000 * uneven(rows))
    batches = [draw(seed) for seed in range(1, 21)]
    drifts = [rulelens.evaluate(rules, answers(fresh), fresh, sample_weight=uneven(fresh)).drift for fresh in batches]
    assert sum(not drift.moved.empty for drift in drifts) <= 1

    drift = rulelens.evaluate(counted(FORMS["list"], rows), answers, rows, sample_weight=1 + 2 * (rows["a"] > 0)).drift
    assert drift.moved["coverage_moved"].tolist() == [True, True]
    assert "Only the new rows have weights" in str(drift)


def test_a_rule_that_no_row_reached_before():
    rules = counted(FORMS["list"], draw(0, shift=-10))
    moved = rulelens.evaluate(rules, answers, draw(1)).drift.moved

    assert moved.loc[1, ["coverage_before", "coverage_moved", "agreement_moved"]].tolist() == [0, True, False]


def test_rules_without_counts_have_no_drift():
    record = replace(counted(FORMS["list"], draw(0)).record, support=Support.unknown(2))

    assert rulelens.evaluate(rulelens.RuleSet(record), answers, draw(1)).drift is None
