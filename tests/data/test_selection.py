from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from rulelens.data.data_settings import SelectionSettings, TextSettings
from rulelens.data.dataset import Dataset
from rulelens.data.preparation import feature_selection as selection
from rulelens.data.preparation.fold_features import fit_features
from rulelens.errors import InputError
from rulelens.schema import Schema


def least_entropy(values, y):
    sides = [(y[values <= cut], y[values > cut]) for cut in np.unique(values)]
    return min(sum(len(side) * stats.entropy(np.bincount(side)) for side in pair if len(side)) for pair in sides)


@given(st.integers(0, 1000), st.integers(1, 8))
def test_fsen_keeps_the_features_with_the_best_single_splits(seed, k):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 4, (30, 6)), rng.integers(0, 3, 30)
    keep = selection.select(*Schema.infer(X), y, SelectionSettings("fsen", k))
    entropies = np.array([least_entropy(values, y) for values in X.T])
    np.testing.assert_allclose(np.sort(entropies[keep]), np.sort(entropies)[:k])


def test_fsdt_counts_the_uses_in_a_full_tree():
    frame = pd.DataFrame(product(range(2), range(2), range(3)), columns=["noise", "once", "twice"])
    dataset = Dataset("d", frame, np.where(frame["once"] == 1, 2, frame["twice"] == 1))
    names = [fit_features(dataset, np.arange(12), SelectionSettings("fsdt", k))[0].names for k in (0, 1)]
    assert names == [["once", "twice"], ["twice"]]
    with pytest.raises(InputError, match="fsdt_2 keeps no feature"):
        fit_features(dataset, np.arange(12), SelectionSettings("fsdt", 2))


def test_selection_sees_training_rows_only_and_is_reused(read, tmp_path, monkeypatch):
    rows = ["the early bird,x", "the bird,y"] * 3 + ["late bird,x", "bird,y"] * 6
    dataset = read("\n".join(["text,label", *rows]), types={"text": "text"}, text=TextSettings(min_documents=1))
    best, cache = SelectionSettings("fsen", 1), tmp_path / "cache"
    schema, matrix = fit_features(dataset, np.arange(6), best, cache)
    assert schema.names == ["text:early"]
    assert sparse.issparse(matrix)
    np.testing.assert_array_equal(matrix.toarray(), schema.encode(dataset.rows(np.arange(6))).toarray())
    assert fit_features(dataset, np.arange(18), best, cache)[0].names == ["text:late"]
    for stored in cache.glob("*.json"):
        stored.write_text("[1")
    assert fit_features(dataset, np.arange(6), best, cache)[0].names == ["text:early"]
    monkeypatch.delattr(selection, "select")
    assert fit_features(dataset, np.arange(6), best, cache)[0].names == ["text:early"]
