"""Small trained networks with awkward rows, on which methods are checked."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

_TRAINING = {"learning_rate_init": 0.02, "random_state": 0}
_GAP_SHARE = 0.15
_POST_COUNT = 400
_WORDS_PER_POST = 9


@dataclass(frozen=True, eq=False)
class People:
    """A network on a table with categories and gaps.

    Attributes
    ----------
    model : Pipeline
        It scales and one-hot encodes the rows. Its classes are numbers that are not their own positions.
    X, new : DataFrame
        The training rows, and others like them.
    odd : DataFrame
        New rows with gaps in every column, and unseen categories.
    """

    model: Any
    X: pd.DataFrame
    new: pd.DataFrame
    odd: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Posts:
    """A network on sparse word weights ``X``, whose columns have these ``names``. A few words tell the class."""

    model: Any
    X: Any
    names: list[str]


def people(answer: Literal["three classes", "two classes", "a number"] = "three classes") -> People:
    """Train a network that gives this kind of answer."""
    rng = np.random.default_rng(0)
    X = _people_table(500, rng)
    new = _people_table(150, rng)
    merit = X["age"] / 40 + X["net income"].fillna(10_000) / 40_000 + X["job"].isin(["pilot", "nurse"]) + X["score"]
    targets = {
        "three classes": np.array([7, 1, 3])[np.digitize(merit, [2.8, 3.6])],
        "two classes": np.where(merit > 3.2, 3, 7),
        "a number": merit,
    }
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["age", "net income", "score"]),
        (OneHotEncoder(handle_unknown="ignore"), ["job", "region"]),
    )
    kind = MLPRegressor if answer == "a number" else MLPClassifier
    network = kind(hidden_layer_sizes=(12, 6), max_iter=150, tol=0.01, **_TRAINING)

    odd = new.astype({"age": float, "job": object, "region": object})
    for column, value in ("age", np.nan), ("score", np.nan), ("job", "poet"), ("region", "west"), ("region", None):
        odd.loc[rng.random(len(odd)) < _GAP_SHARE, column] = value
    return People(make_pipeline(encoder, network).fit(X, targets[answer]), X, new, odd)


def posts(word_count: int) -> Posts:
    """Train a network of three classes on a vocabulary of this size."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=_POST_COUNT)
    X = sparse.random_array((_POST_COUNT, word_count), density=_WORDS_PER_POST / word_count, rng=rng).tolil()
    for _ in range(2):
        X[np.arange(_POST_COUNT), 3 * y + rng.integers(3, size=_POST_COUNT)] = 1 + rng.random(_POST_COUNT)
    X = sparse.csr_matrix(X, dtype=np.float32)
    network = MLPClassifier((8,), max_iter=60, tol=0.05, n_iter_no_change=2, **_TRAINING)
    labels = np.array(["cars", "faith", "space"])[y]
    return Posts(network.fit(X, labels), X, [f"w{index}" for index in range(word_count)])


def _people_table(count: int, rng: np.random.Generator) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "net income": rng.normal(52_000, 15_000, count),
            "job": rng.choice(np.array(["clerk", "nurse", "O'Neil & co", "pilot", np.nan], object), count),
            "score": rng.random(count).astype(np.float32),
            "region": rng.choice(["north", "south", "east"], count),
        }
    )
    table.loc[rng.random(count) < _GAP_SHARE, "net income"] = np.nan
    return table
