"""Growing and pruning under ``max_length``, against enumeration and known answers."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rulelens
from rulelens._core.deadline import Deadline
from rulelens.induction.grower import grow, root_of
from rulelens.induction.lengths import length_limits
from rulelens.induction.pool import Pool
from rulelens.induction.pruning import prune
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import descendants, prune_to, to_graph
from rulelens.rules.conditions import InSet
from rulelens.rules.evaluator import Evaluator, holds
from rulelens.rules.graph import Branch, Graph, Leaf
from rulelens.rules.size import length
from rulelens.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")
seeds = st.integers(0, 10_000)
TOWNS = [f"town {number:02}" for number in range(20)]


def random_pool(seed, columns=("town", "job", "age")):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "town": pd.Categorical(rng.choice(np.array([*"abcdefghi", None]), 120)),
            "job": rng.choice([*"uvwxyz"], 120),
            "age": rng.integers(0, 4, 120),
        }
    )
    schema, matrix = Schema.infer(frame[list(columns)])
    shares = rng.dirichlet(np.ones(3), 120)
    return Pool(matrix, schema, shares.argmax(axis=1), 3, shares)


def impurity(pool, is_in, criterion):
    counts = np.bincount(pool.labels[is_in], minlength=pool.class_count)
    rows = counts.sum()
    return {
        "gini": rows - (counts**2).sum() / rows,
        "entropy": rows * special.entr(counts / rows).sum(),
        "variance": rows * pool.probabilities[is_in].var(axis=0).sum(),
    }[criterion]


def gain(pool, mask, criterion):
    unsplit = impurity(pool, np.ones(len(pool), bool), criterion)
    return unsplit - impurity(pool, mask, criterion) - impurity(pool, ~mask, criterion)


@given(seeds, st.integers(1, 4), st.sampled_from(["gini", "entropy", "variance"]))
def test_a_short_set_fits_and_gains_what_it_says(seed, room, criterion):
    pool = random_pool(seed, ["town"])
    node = root_of(pool)
    node.max_test_length = room
    split = FeatureSearch(pool, criterion)(node)
    assert split.length <= room
    assert split.mask.tolist() == holds(split.condition, pool.matrix, pool.schema).tolist()
    assert split.gain == pytest.approx(gain(pool, split.mask, criterion))
    if room == 1:
        codes = np.nan_to_num(pool.matrix[:, 0], nan=99)
        best_single = max(gain(pool, codes == code, criterion) for code in np.unique(codes))
        assert split.gain == pytest.approx(best_single)


@given(seeds, st.integers(1, 15), st.integers(1, 9))
def test_the_grower_uses_up_the_length(seed, budget, min_rows):
    pool = random_pool(seed)
    root = grow(pool, FeatureSearch(pool, min_rows=min_rows), max_length=budget)
    used = sum(node.split.length for node in descendants(root) if node.children)
    assert used == budget if min_rows == 1 else used <= budget
    assert min(len(node.rows) for node in descendants(root)) >= min_rows


def test_the_grower_passes_over_a_test_that_its_search_cannot_shorten():
    pool = random_pool(0, ["town"])
    long_split = FeatureSearch(pool)(root_of(pool))
    assert grow(pool, lambda node: long_split, max_length=long_split.length - 1).children is None


@given(seeds, st.integers(1, 14))
def test_pruning_keeps_the_best_subtree_of_a_length(seed, budget):
    pool = random_pool(seed)
    root = grow(pool, FeatureSearch(pool), max_leaves=9)

    def options(node):
        """Return the errors and the length of every subtree."""
        found = [(node.errors, 0)]
        if node.children:
            for true_side, false_side in product(*map(options, node.children)):
                found.append((true_side[0] + false_side[0], true_side[1] + false_side[1] + node.split.length))
        return found

    best = min(option for option in options(root) if option[1] <= budget)
    prune_to(root, None, budget)
    errors = sum(node.errors for node in descendants(root) if not node.children)
    assert (errors, length(to_graph(root))) == best


@given(seeds, st.integers(1, 12))
def test_a_graph_is_pruned_to_a_length(seed, budget):
    pool = random_pool(seed)
    graph = to_graph(grow(pool, FeatureSearch(pool), max_leaves=20), "dag")
    pruned = prune(graph, pool, max_length=budget)
    assert length(pruned) <= budget
    correct = Evaluator(pruned, pool.schema).labels(pool.matrix) == pool.labels
    assert correct.sum() >= np.bincount(pool.labels).max()


def test_pruning_a_graph_lists_the_shorter_side_of_a_set():
    schema, matrix = Schema.infer(pd.DataFrame({"job": [*"abcdef"] * 5}))
    graph = Graph((Branch(InSet(0, (0, 1, 2, 3, 4)), 1, 2), Leaf(1), Leaf(0)))
    pool = Pool(matrix, schema, Evaluator(graph, schema).labels(matrix), 2)
    pruned = prune(graph, pool, max_length=1)
    assert pruned.conditions == (InSet(0, (5,)),)
    assert Evaluator(pruned, schema).labels(matrix).tolist() == pool.labels.tolist()


def test_the_limits_to_try():
    assert list(length_limits(None, 8, Deadline())) == [None]
    assert list(length_limits(3, 8, Deadline())) == [1, 2, 3]
    assert list(length_limits(4, None, Deadline())) == [1, 2, 4]
    assert list(length_limits(40, 8, Deadline(0))) == [1]


@pytest.mark.parametrize("method", ["cart", "c45", "ann_dt", "trepan", "cn2", "deepred", "eclaire", "bdt", "hypinv"])
def test_a_set_that_does_not_fit_keeps_its_commonest_values(method):
    rng = np.random.default_rng(0)
    weights = np.array([30, 20, *[1] * 8, *[6] * 10])
    X = pd.DataFrame({"town": pd.Categorical(rng.choice(TOWNS, 2000, p=weights / weights.sum()))})
    model = make_pipeline(OneHotEncoder(), LogisticRegression(C=100)).fit(X, X["town"].isin(TOWNS[:10]))
    rules = rulelens.extract(model, X, method, max_length=2)
    assert rules.predict(X).tolist() == X["town"].isin(TOWNS[:2]).tolist()


def test_on_numbers_cart_has_a_leaf_more_than_its_length():
    X = np.random.default_rng(0).normal(size=(2000, 4))

    def model(rows):
        return np.sin(3 * rows).sum(axis=1) > 0

    # The default of 64 rules gives way to the length.
    by_length = rulelens.extract(model, X, "cart", max_length=99)
    assert by_length.graph == rulelens.extract(model, X, "cart", max_rules=100).graph
    assert by_length.size.rule_count > 64


def test_a_short_plane_weighs_one_input_for_its_copies():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 1000))
    # Each copy of `a` has a smaller weight than `b` and its copy, but together they matter as much.
    X = np.column_stack([a] * 6 + [b] * 2) + rng.normal(scale=0.001, size=(1000, 8))
    model = LogisticRegression().fit(X, a + b > 0)
    rules = rulelens.extract(model, X, "hypinv", max_length=2)
    assert rulelens.evaluate(rules, model, X).fidelity > 0.99
