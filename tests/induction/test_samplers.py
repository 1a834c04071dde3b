import numpy as np
import pandas as pd
from scipy import sparse

from rulelens.induction.grower import grow
from rulelens.induction.pool import Pool
from rulelens.induction.samplers import Interpolator, NodeSampler, meets_all
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.teacher import Teacher
from rulelens.induction.tree import descendants
from rulelens.networks.problem import Problem
from rulelens.schema import Schema


def table(rng, count=200):
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, count),
            "code": rng.choice([10, 20, 40], count),
            "size": np.where(rng.random(count) < 0.1, np.nan, rng.lognormal(size=count)),
            "kind": rng.choice(list("abc"), count),
        }
    )


def test_interpolated_rows_are_new_but_valid_rows():
    rng = np.random.default_rng(0)
    schema, matrix = Schema.infer(table(rng))
    age, code, size, kind = Interpolator(matrix, schema, rng)(*rng.integers(200, size=(2, 5000))).T
    assert (age == np.rint(age)).all()
    assert schema[0].low <= age.min() < age.max() <= schema[0].high
    assert (set(code), set(kind)) == ({10, 20, 40}, {0, 1, 2})
    assert np.nanmin(size) > 0
    assert 0.05 < np.isnan(size).mean() < 0.15
    assert len(np.unique(size)) > 3000


def test_interpolated_texts_use_only_the_words_of_their_two_sources():
    rng = np.random.default_rng(0)
    X = sparse.random_array((50, 400), density=0.05, rng=rng, format="csr")
    schema, matrix = Schema.infer(X, [f"w{i}" for i in range(400)])
    first, second = rng.integers(50, size=(2, 300))
    queries = Interpolator(matrix, schema, rng)(first, second)
    assert queries.has_canonical_format
    assert 0.9 < queries.nnz / 300 / (X.nnz / 50) < 1.1
    assert ((queries.toarray() == X[first].toarray()) | (queries.toarray() == X[second].toarray())).all()


def test_queries_meet_their_nodes_path_and_carry_the_networks_label():
    rng = np.random.default_rng(0)

    def model(rows):
        return rows["age"] / 30 + rows["size"].fillna(0) + (rows["kind"] == "a") > 3

    problem = Problem.of(model, table(rng))
    pool = Pool.of(problem)
    root = grow(pool, FeatureSearch(pool), top_up=NodeSampler(pool, Teacher(problem), 300, rng), max_leaves=8)
    assert len(root.rows) == 300
    assert len(pool) > 1500
    assert (pool.labels == problem.network.labels(pool.matrix)).all()
    assert all(meets_all(node.path, pool.matrix[node.rows], pool.schema).all() for node in descendants(root)[1:])
