"""The bit-set search and the soft list's gradient against plain NumPy."""

from typing import NamedTuple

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
from rulelens.extractors.distill.lists.annealing import Annealer, Budget, draw_settings
from rulelens.extractors.distill.lists.coverage import CoverageList
from rulelens.extractors.distill.lists.redrawing import empty_body, redraw_rule
from rulelens.extractors.distill.lists.soft_kernels import sums_to_gradients
from rulelens.induction.binning import fit_bins
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph
from rulelens.schema import Schema

seeds = st.integers(0, 10_000)


class Numbered(NamedTuple):
    numbers: np.ndarray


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
    positions = Evaluator(Graph.from_list(annealer.to_rules(bins, schema)), schema).positions(rows)
    assert (positions == unpack(annealer.rules.covers).argmax(axis=0)).all()
    assert annealer.rules.error_count() == (annealer.rules.labels[positions] != table.labels).sum()


@given(seeds, st.integers(1, 5))
def test_a_redraw_without_noise_never_loses_and_finds_the_best_single_test(seed, terms):
    rng = np.random.default_rng(seed)
    _, rows, _, table = random_table(rng)
    gains = np.where(table.labels == 0, 1, -1) * (rng.random(256) < 0.8)
    body = empty_body(1, terms)
    settings = draw_settings(temperature=1e-6, penalty=1e-3)
    state = np.array([seed, 0], np.uint64)
    totals = []
    for _ in range(4):
        cover = redraw_rule(table, body, pack(gains > 0), pack(gains < 0), False, settings, state)
        totals.append(gains @ unpack(cover))
    singles = []
    for column in rows.T[:2]:
        for cut in range(-4, 6):
            for side in (column > cut, column <= cut):
                singles += [side, side | np.isnan(column)]
    best = max(gains @ mask for mask in singles if 0 < mask.sum() < 200)
    assert totals == sorted(totals)
    assert totals[0] >= best


@given(seeds)
def test_worth_and_moves_against_recounting(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=128)
    labels = rng.integers(3, size=6)
    covers = rng.random((6, 128)) < 0.3
    covers[-1] = True

    def errors(order):
        return (labels[order][covers[order].argmax(axis=0)] != truth).sum()

    rules = CoverageList(class_sets(truth, 3), labels, pack(covers), Numbered(np.arange(6)))
    assert rules.worth().tolist() == [errors(np.delete(range(6), rule)) - errors(np.arange(6)) for rule in range(5)]
    rules.move(2, 0.0, rng)
    fewest = min(errors(np.insert([0, 1, 3, 4, 5], place, 2)) for place in range(5))
    assert rules.error_count() == errors(rules.bodies.numbers) == fewest


def test_the_soft_lists_gradient_against_finite_differences():
    rng = np.random.default_rng(0)
    sums = rng.normal(size=(6, 40))
    rule_labels = np.array([0, 1, 0, 2])
    labels = rng.integers(3, size=40)

    def gain(sums):
        covers = np.vstack([special.expit(sums).reshape(3, 2, -1).prod(axis=1), np.ones(40)])
        reach = np.vstack([np.ones(40), np.cumprod(1 - covers[:-1], axis=0)])
        return np.log((reach * covers * (rule_labels[:, None] == labels)).sum(axis=0) + 0.1)

    expected = [(gain(sums + step[:, None]) - gain(sums - step[:, None])) / 2e-5 for step in 1e-5 * np.eye(6)]
    gradients = sums.astype(np.float32)
    sums_to_gradients(gradients, rule_labels, labels.astype(np.int32), np.float32(1), np.float32(0.1))
    assert gradients == pytest.approx(np.array(expected), abs=0.03)


def test_slack_buys_a_shorter_cut():
    values = np.array([0.9, 0.97, 1.02, 1.03, 1.3])
    gains = np.array([-5, -5, -1, 5, 5])
    assert best_cut(values, gains, slack=0) == 1.02
    assert best_cut(values, gains, slack=1) == 1
