"""Models for the contract suite."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def _people(count, rng):
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "net income": rng.normal(52_000, 15_000, count),
            "job": rng.choice(np.array(["clerk", "nurse", "O'Neil & co", "pilot", np.nan], object), count),
            "score": rng.random(count).astype(np.float32),
            "region": rng.choice(["north", "south", "east"], count),
        }
    )
    frame.loc[rng.random(count) < 0.15, "net income"] = np.nan
    return frame


@pytest.fixture(scope="session")
def people():
    """A scaled, one-hot encoded network on a table with gaps, and new rows with worse ones."""
    rng = np.random.default_rng(0)
    X, new = _people(500, rng), _people(150, rng)
    merit = X["age"] / 40 + X["net income"].fillna(10_000) / 40_000 + X["job"].isin(["pilot", "nurse"]) + X["score"]
    y = np.array([7, 1, 3])[np.digitize(merit, [2.8, 3.6])]
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["age", "net income", "score"]),
        (OneHotEncoder(handle_unknown="ignore"), ["job", "region"]),
    )
    network = MLPClassifier((12, 6), learning_rate_init=0.02, max_iter=150, tol=0.01, random_state=0)
    odd = new.astype({"age": float, "job": object, "region": object})
    for column, value in ("age", np.nan), ("score", np.nan), ("job", "poet"), ("region", "west"), ("region", None):
        odd.loc[rng.random(len(odd)) < 0.15, column] = value
    return SimpleNamespace(model=make_pipeline(encoder, network).fit(X, y), X=X, new=new, odd=odd)


@pytest.fixture(scope="session")
def posts():
    """A network on sparse word weights, of which a few words tell the class."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=400)
    X = sparse.random_array((400, 3000), density=0.003, rng=rng).tolil()
    for _ in range(2):
        X[np.arange(400), 3 * y + rng.integers(3, size=400)] = 1 + rng.random(400)
    X = sparse.csr_matrix(X, dtype=np.float32)
    network = MLPClassifier((8,), learning_rate_init=0.02, max_iter=60, tol=0.05, n_iter_no_change=2, random_state=0)
    labels = np.array(["cars", "faith", "space"])[y]
    return SimpleNamespace(model=network.fit(X, labels), X=X, names=[f"w{index}" for index in range(3000)])


@pytest.fixture(scope="session")
def reviews():
    """Short texts, and a function that likes those with one of two words."""
    rng = np.random.default_rng(0)
    words = ["a", "the", "plot", "cast", "film", "was", "dull", "slow", "long", "ending", "superb", "moving"]
    texts = [" ".join(rng.choice(words, 4)) for _ in range(120)]

    def model(batch):
        return ["good" if {"superb", "moving"} & set(text.split()) else "bad" for text in batch]

    return SimpleNamespace(model=model, texts=texts)
