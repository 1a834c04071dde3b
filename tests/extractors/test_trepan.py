from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rulelens import extract
from rulelens._core.matrix import dense
from rulelens.data.catalogue.builtin import BUILT_IN
from rulelens.extractors.trepan import Trepan
from rulelens.extractors.trepan.queries import QuerySampler
from rulelens.induction.grower import root_of
from rulelens.induction.pool import Pool
from rulelens.induction.samplers import meets_all
from rulelens.induction.teacher import Teacher
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Literal, MofN, Threshold

ROBOTS = BUILT_IN["monks2"]().drop(columns="label")
BITS = np.array(list(product([0.0, 1.0], repeat=10)))


def count_first_values(robots):
    """Count the features in which each robot has the first value, as the second MONK's problem does."""
    return (robots == ROBOTS.iloc[0]).sum(axis=1).to_numpy()


@pytest.mark.parametrize(("m", "n"), [(1, 4), (2, 3), (2, 5), (3, 6), (3, 7), (5, 7), (4, 4), (4, 8)])
def test_an_m_of_n_concept_is_recovered_as_one_test(m, n):
    def concept(rows):
        return (rows[:, 1:n].sum(axis=1) + 1 - rows[:, 0] >= m).astype(int)

    rules = extract(concept, np.random.default_rng(0).permutation(BITS)[:200], "trepan")
    assert (rules.predict(BITS) == concept(BITS)).all()
    (test,) = rules.graph.conditions
    assert len(test.literals) == n


@pytest.mark.parametrize("seed", range(4))
def test_exactly_two_of_six_is_recovered_from_a_part_of_the_robots(seed):
    rules = extract(
        lambda rows: count_first_values(rows) == 2, ROBOTS.sample(169, random_state=seed), "trepan", seed=seed
    )
    assert (rules.predict(ROBOTS) == (count_first_values(ROBOTS) == 2)).all()
    assert rules.size.rule_count == 3
    assert "!=" not in rules.to_text()


def test_richer_tests_give_smaller_trees():
    trees = [
        extract(lambda rows: count_first_values(rows) >= 2, ROBOTS, "trepan", tests=t)
        for t in ("m_of_n", "one_of_n", "simple")
    ]
    assert all((tree.predict(ROBOTS) == (count_first_values(ROBOTS) >= 2)).all() for tree in trees)
    assert 1 == trees[0].size.node_count < trees[1].size.node_count < trees[2].size.node_count
    assert {test.m for test in trees[1].graph.conditions if isinstance(test, MofN)} == {1}
    assert not any(isinstance(test, MofN) for test in trees[2].graph.conditions)


@pytest.mark.filterwarnings("ignore::rulelens.errors.RulesWarning")
@pytest.mark.parametrize(("order", "depth"), [("breadth_first", 2), ("best_first", 3)])
def test_only_best_first_follows_the_errors_down_one_branch(order, depth):
    def concept(rows):
        return np.where(rows[:, 0] > 0, 4 + (rows[:, 3] > 8), 2 * rows[:, 1] + rows[:, 2]).astype(int)

    X = BITS.copy()
    X[:, 3] = np.arange(len(X)) % 10
    rules = extract(concept, X, "trepan", tests="simple", order=order, max_rules=4, prune=False, min_samples=0)
    assert rules.to_frame()["conditions"].max() == depth


@pytest.mark.filterwarnings("ignore::rulelens.errors.RulesWarning")
@pytest.mark.parametrize(("prune", "label"), [(True, 1), (False, 0)])
def test_queries_far_from_the_data_outvote_the_training_rows_only_as_published(prune, label):
    def model(rows):
        return ((rows.sum(axis=1) == 1) & (rows[:, 0] == 0)).astype(int)

    rules = extract(model, np.repeat(np.eye(8), 20, axis=0), "trepan", max_rules=1, prune=prune)
    assert rules.to_frame()["label"].tolist() == [label]


def test_a_nearly_pure_node_is_a_leaf():
    def rare(rows):
        return rows[:, :6].all(axis=1).astype(int)

    with pytest.warns(match="no rule gives"):
        assert extract(rare, BITS, "trepan", epsilon=0.05).size.rule_count == 1
    assert (extract(rare, BITS, "trepan").predict(BITS) == rare(BITS)).all()


def queries_for(X, path, count):
    problem = Problem.of(lambda rows: np.tile([0.4, 0.6], (rows.shape[0], 1)), X)
    pool = Pool.of(problem)
    top_up = QuerySampler(pool, Teacher(problem), count, np.random.default_rng(0))
    top_up(root_of(pool))
    node = root_of(pool, np.flatnonzero(meets_all(path, problem.rows, problem.schema)))
    node.path = path
    added = top_up(node)
    assert len(node.rows) + len(added) == count
    return dense(pool.matrix[added])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("holds", [True, False])
def test_queries_follow_the_model_restricted_to_the_constraints(container, holds):
    test = MofN(2, tuple(Literal(Threshold(feature, 0.5)) for feature in range(4)))
    drawn = queries_for(container(BITS), (Literal(test, holds),), 6000)
    met = drawn[:, :4].sum(axis=1).astype(int)
    patterns = np.array([0, 0, 6, 4, 1] if holds else [1, 4, 0, 0, 0])
    assert set(met) == set(np.flatnonzero(patterns))
    assert np.bincount(met, minlength=5) / len(met) == pytest.approx(patterns / patterns.sum(), abs=0.04)
    assert drawn[:, 4:].mean(axis=0) == pytest.approx(0.5, abs=0.04)


def test_a_node_whose_rows_differ_gets_its_own_densities_with_independent_features():
    rng = np.random.default_rng(0)
    side = rng.integers(2, size=400)
    shared = rng.random(400)
    drawn = queries_for(np.c_[side, 10 * side + shared, shared], (Literal(Threshold(0, 0.5)),), 2000)
    assert drawn[:, 1].min() > 9.5
    assert abs(np.corrcoef(drawn[:, 1], drawn[:, 2])[0, 1]) < 0.15
    assert len(np.unique(drawn[:, 2])) > 1000


def test_queries_stay_within_their_memory(monkeypatch):
    monkeypatch.setattr("rulelens.extractors.trepan.queries._MAX_VALUES", 20_000)
    extractor = Trepan(tests="simple").fit(lambda rows: rows.sum(axis=1) > 4, BITS)
    assert 1000 < extractor.details_["queries"] <= 2000


def test_the_model_is_asked_only_about_valid_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 200), "job": rng.choice(["a", "b", "c"], 200)})

    def model(rows):
        assert rows["age"].between(X["age"].min(), X["age"].max()).all()
        assert rows["job"].isin(["a", "b", "c"]).all()
        return ((rows["age"] > 40) ^ (rows["job"] == "a")).to_numpy()

    extractor = Trepan().fit(model, X)
    assert extractor.details_["queries"] >= 800
    assert (extractor.predict(X) == model(X)).all()
