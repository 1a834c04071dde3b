from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special

from rulelens.induction.binning import bin_rows, fit_bins
from rulelens.induction.grower import grow, root_of
from rulelens.induction.pool import Pool
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import descendants, prune_to, to_graph
from rulelens.rules.evaluator import Evaluator, holds
from rulelens.schema import Schema

seeds = st.integers(0, 10_000)


def random_pool(seed, classes=2, rows=60):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "whole": rng.integers(-3, 4, rows),
            "gappy": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
            "kind": rng.choice(np.array([*"abcd", None]), rows),
        }
    )
    schema, matrix = Schema.infer(frame)
    shares = rng.dirichlet(np.ones(classes), rows)
    return Pool(matrix, schema, shares.argmax(axis=1), classes, shares)


def impurity(pool, rows, criterion):
    counts = np.bincount(pool.labels[rows], minlength=pool.class_count)
    return {
        "gini": len(rows) - (counts**2).sum() / len(rows),
        "entropy": len(rows) * special.entr(counts / len(rows)).sum(),
        "variance": len(rows) * pool.probabilities[rows].var(axis=0).sum(),
    }[criterion]


def every_mask(values, is_category):
    if is_category:
        codes = np.nan_to_num(values, nan=9)
        return [np.isin(codes, chosen) for size in (1, 2) for chosen in combinations(np.unique(codes), size)]
    return [(values > cut) | (np.isnan(values) & high) for cut in np.unique(values) for high in (False, True)]


@given(seeds, st.sampled_from(["gini", "entropy", "variance"]))
def test_every_split_of_a_tree_is_the_best_by_brute_force(seed, criterion):
    pool = random_pool(seed)
    for node in descendants(grow(pool, FeatureSearch(pool, criterion), max_leaves=5)):
        if node.children:
            rows = node.rows

            def gain(mask, rows=rows):
                return impurity(pool, rows, criterion) - sum(impurity(pool, rows[m], criterion) for m in (mask, ~mask))

            masks = []
            for feature, is_category in enumerate(pool.schema.is_category):
                masks += every_mask(pool.matrix[rows, feature], is_category)
            masks = [mask for mask in masks if mask.any() and not mask.all()]
            assert node.split.gain == pytest.approx(max(map(gain, masks)), abs=1e-7)
            assert node.split.gain == pytest.approx(gain(node.split.mask), abs=1e-7)
            assert (holds(node.split.condition, pool.matrix[rows], pool.schema) == node.split.mask).all()


@given(seeds)
def test_a_full_tree_fits_its_rows(seed):
    pool = random_pool(seed, classes=4)
    pool = pool.relabelled(np.nan_to_num(pool.matrix).sum(axis=1).astype(int) % 4, 4)
    graph = to_graph(grow(pool, FeatureSearch(pool)))
    assert (Evaluator(graph, pool.schema).labels(pool.matrix) == pool.labels).all()


@given(seeds)
def test_sparse_and_dense_rows_give_the_same_gains(seed):
    rng = np.random.default_rng(seed)
    X = rng.choice([0, 0, 0, -1.5, 2.0], (200, 6))
    labels = rng.integers(3, size=200)
    gains = []
    for rows in X, sparse.csr_array(X):
        schema, matrix = Schema.infer(rows)
        pool = Pool(matrix, schema, labels, 3)
        gains.append(FeatureSearch(pool, "entropy").candidates(root_of(pool)).gain)
    assert gains[0] == pytest.approx(gains[1])


@given(seeds, st.integers(1, 6))
def test_pruning_keeps_the_best_subtree(seed, budget):
    pool = random_pool(seed, classes=3)
    root = grow(pool, FeatureSearch(pool), max_leaves=9)

    def options(node):
        """Return the errors and the number of leaves of every subtree."""
        found = [(node.errors, 1)]
        if node.children:
            for (true_errors, true_leaves), (false_errors, false_leaves) in product(*map(options, node.children)):
                found.append((true_errors + false_errors, true_leaves + false_leaves))
        return found

    best = min(option for option in options(root) if option[1] <= budget)
    prune_to(root, budget)
    leaves = [node for node in descendants(root) if not node.children]
    assert (sum(leaf.errors for leaf in leaves), len(leaves)) == best


def test_threads_count_the_same_histogram(monkeypatch):
    pool = random_pool(0, classes=3, rows=600)
    alone = FeatureSearch(pool).candidates(root_of(pool)).gain
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr("rulelens.induction.splits._ENTRIES_PER_THREAD", 10)
    monkeypatch.setattr("rulelens.induction.splits._THREAD_ENTRIES_PER_CELL", 0)
    assert FeatureSearch(pool).candidates(root_of(pool)).gain.tolist() == alone.tolist()


def test_bins_are_even_and_hold_their_values():
    X = np.random.default_rng(0).lognormal(size=(5000, 1))
    schema, matrix = Schema.infer(X)
    bins = fit_bins(matrix, schema, 20)
    binned = bin_rows(bins, matrix)
    found = np.where(binned.stop > binned.start, binned.entries[binned.start], bins.common[0])
    assert (found == np.searchsorted(bins.upper, X[:, 0])).all()
    assert len(bins.upper) == 20
    assert np.bincount(found).max() < 1.4 * 250
    assert all(len(repr(cut)) <= 5 for cut in bins.upper.tolist())


def test_a_very_deep_tree_needs_no_recursion():
    X = np.eye(1500, dtype=np.float32)
    schema, matrix = Schema.infer(sparse.csr_array(X))
    pool = Pool(matrix, schema, np.where(np.arange(1500) < 1200, np.arange(1500) % 12 + 1, 0), 13)
    graph = to_graph(grow(pool, FeatureSearch(pool)))
    assert max(len(rule.literals) for rule in graph.rules()) > 1100
