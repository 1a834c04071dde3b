"""The bit-set search and the soft list's gradient against plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from rulelens._core.bitsets import class_sets, pack, unpack
from rulelens._core.deadline import Deadline
from rulelens.extractors.distill.binned_rows import index_rows
from rulelens.extractors.distill.cuts import best_cut
from rulelens.extractors.distill.lists.annealing import Annealer, Budget
from rulelens.extractors.distill.lists.ordering import Ordering
from rulelens.extractors.distill.lists.refit import refit
from rulelens.extractors.distill.lists.soft import F, pull_on_sums
from rulelens.induction.binning import fit_bins
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph
from rulelens.schema import Schema

seeds = st.integers(0, 10_000)


def random_table(rng):
    frame = pd.DataFrame(
        {
            "a": rng.integers(-4, 5, 256),
            "b": np.where(rng.random(256) < 0.2, np.nan, rng.integers(0, 6, 256)),
            "c": rng.choice(np.array([*"pqrs", None]), 256),
        }
    )
    schema, rows = Schema.infer(frame)
    labels = (np.nan_to_num(rows, nan=7) @ rng.normal(size=3) + rng.normal(size=256)).astype(int) % 3
    bins = fit_bins(rows, schema)
    return schema, rows, bins, index_rows(bins, rows, labels, 3)


@given(seeds, st.integers(1, 5))
def test_the_listed_rules_fire_where_the_annealer_believes(seed, terms):
    rng = np.random.default_rng(seed)
    schema, rows, bins, table = random_table(rng)
    annealer = Annealer(table, Budget(6, 3, terms), rng)
    annealer.anneal(3e6, Deadline())
    positions = Evaluator(Graph.from_list(annealer.listed(bins, schema)), schema).positions(rows)
    assert (positions == unpack(annealer.rules.fires).argmax(axis=0)).all()
    assert annealer.rules.errors() == (annealer.rules.labels[positions] != table.labels).sum()


@given(seeds, st.integers(1, 5))
def test_a_redraw_without_heat_never_loses_and_finds_the_best_single_test(seed, terms):
    rng = np.random.default_rng(seed)
    _, rows, _, table = random_table(rng)
    gains = np.where(table.labels == 0, 1, -1) * (rng.random(256) < 0.8)
    parts = np.full((1, terms), -1), np.zeros((1, terms), np.uint64), np.zeros(1, np.int64)
    state = np.array([seed, 0], np.uint64)
    totals = [
        gains @ unpack(refit(table, *parts, pack(gains > 0), pack(gains < 0), 1e-6, 1e-3, 0.0, state)) for _ in range(4)
    ]
    sides = [side for column in rows.T[:2] for cut in range(-4, 6) for side in (column > cut, column <= cut)]
    singles = [side | (gap & np.isnan(rows[:, 1]) & (i >= 20)) for i, side in enumerate(sides) for gap in (False, True)]
    best = max(gains @ mask for mask in singles if 0 < mask.sum() < 200)
    assert totals == sorted(totals)
    assert totals[0] >= best


@given(seeds)
def test_worth_and_moves_against_recounting(seed):
    rng = np.random.default_rng(seed)
    truth, labels, fires = rng.integers(3, size=128), rng.integers(3, size=6), rng.random((6, 128)) < 0.3
    fires[-1] = True

    def errors(order):
        return (labels[order][fires[order].argmax(axis=0)] != truth).sum()

    rules = Ordering(class_sets(truth, 3), labels, pack(fires), (np.arange(6),))
    assert rules.worth().tolist() == [errors(np.delete(range(6), rule)) - errors(np.arange(6)) for rule in range(5)]
    rules.move(2, 0.0, rng)
    assert rules.errors() == errors(rules.parts[0]) == min(errors(np.insert([0, 1, 3, 4, 5], at, 2)) for at in range(5))


def test_the_pull_on_each_sum_is_the_gradient_of_the_soft_list():
    rng = np.random.default_rng(0)
    sums, rule_labels, labels = rng.normal(size=(6, 40)), np.array([0, 1, 0, 2]), rng.integers(3, size=40)

    def gain(sums):
        fires = np.vstack([special.expit(sums).reshape(3, 2, -1).prod(axis=1), np.ones(40)])
        reach = np.vstack([np.ones(40), np.cumprod(1 - fires[:-1], axis=0)])
        return np.log((reach * fires * (rule_labels[:, None] == labels)).sum(axis=0) + 0.1)

    expected = [(gain(sums + step[:, None]) - gain(sums - step[:, None])) / 2e-5 for step in 1e-5 * np.eye(6)]
    pulls = sums.astype(F)
    pull_on_sums(pulls, rule_labels, labels.astype(np.int32), F(1), F(0.1))
    assert pulls == pytest.approx(np.array(expected), abs=0.03)


def test_slack_buys_a_shorter_cut():
    values, gains = np.array([0.9, 0.97, 1.02, 1.03, 1.3]), np.array([-5, -5, -1, 5, 5])
    assert (best_cut(values, gains, 0), best_cut(values, gains, 1)) == (1.02, 1)
