from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.utils import Bunch

from rulelens.data.data_settings import DataSettings
from rulelens.data.load import load
from rulelens.errors import InputError


@pytest.mark.parametrize(
    ("name", "shape", "smallest", "largest"),
    [
        ("iris", (150, 4), 50, 50),
        ("wine", (178, 13), 48, 71),
        ("breast_cancer", (569, 30), 212, 357),
        ("digits", (1797, 64), 174, 183),
        ("tic_tac_toe", (958, 9), 332, 626),
        ("monks1", (432, 6), 216, 216),
        ("monks2", (432, 6), 142, 290),
        ("monks3", (432, 6), 204, 228),
    ],
)
def test_built_in_sets_have_their_published_sizes(name, shape, smallest, largest):
    dataset = load(DataSettings(name=name))
    counts = np.bincount(dataset.y)
    assert (dataset.X.shape, counts.min(), counts.max()) == (shape, smallest, largest)


def test_xor_depends_on_two_of_ten_features():
    dataset = load(DataSettings(name="xor"))
    assert dataset.X.shape == (1000, 10)
    assert ((dataset.labels == "positive") == ((dataset.X["x0"] > 0.5) ^ (dataset.X["x1"] > 0.5))).all()


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match=r"'iris'.*'spambase'.*'irsi'"):
        load(DataSettings(name="irsi"))


@pytest.mark.parametrize(("name", "fetcher"), [("magic", "fetch_openml"), ("20newsgroups", "fetch_20newsgroups")])
def test_offline_the_error_points_at_a_local_copy(monkeypatch, name, fetcher):
    def offline(**_):
        raise URLError("no network")

    monkeypatch.setattr(datasets, fetcher, offline)
    with pytest.raises(InputError, match=r"no network.*--data FILE --target COLUMN"):
        load(DataSettings(name=name))


def test_fetched_sets_are_typed_like_files(monkeypatch):
    table = pd.DataFrame({"age": [25, 38], "job": pd.Categorical(["Private", None])})
    posts = Bunch(data=["a rocket to orbit", " \n", "my car broke"], target=[1, 0, 0], target_names=["autos", "space"])
    monkeypatch.setattr(datasets, "fetch_openml", lambda **_: Bunch(data=table, target=pd.Categorical(["1", "0"])))
    monkeypatch.setattr(datasets, "fetch_20newsgroups", lambda **_: posts)
    assert "category: job (1 value, 1 missing)" in load(DataSettings(name="adult")).summary
    news = load(DataSettings(name="20newsgroups"))
    assert (list(news.text_specs), news.labels.tolist()) == (["text"], ["space", "autos"])


def table(**counts):
    labels = [label for label, count in counts.items() for _ in range(count)]
    return "a,label\n" + "".join(f"{row}.5,{label}\n" for row, label in enumerate(labels))


def sizes(dataset):
    return pd.Series(dataset.labels).value_counts().to_dict()


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"a": 4, "it": 6, "c": 5}, {"it": 6, "not it": 6}),
        ({"a": 1, "it": 9, "c": 2}, {"it": 3, "not it": 3}),
        ({"no": 9, "yes": 2}, {"no": 2, "yes": 2}),
    ],
)
def test_the_binary_task_is_balanced(read, counts, expected):
    dataset, whole = read(table(**counts), binary=True), read(table(**counts))
    assert sizes(dataset) == expected
    largest, rows = next(iter(expected)), dataset.X["a"].astype(int)
    assert ((whole.labels[rows] == largest) == (dataset.labels == largest)).all()


def test_rare_classes_merge_without_joining_a_class_named_other(read):
    assert sizes(read(table(a=5, b=2, c=1), merge_below=3)) == {"a": 5, "other": 3}
    assert sizes(read(table(other=5, b=2, c=1), merge_below=3)) == {"other": 5, "other (merged)": 3}


def test_without_a_target_there_are_no_labels(read):
    dataset = read(table(x=2, y=2), target=None)
    assert dataset.labels is None
    with pytest.raises(InputError, match="--target"):
        dataset.require_labels()
