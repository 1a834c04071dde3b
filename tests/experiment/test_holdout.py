import numpy as np
import pandas as pd
import pytest

from rulelens import InputError
from rulelens.data.dataset import Dataset
from rulelens.experiment.holdout import choosers, save_choosers

X = pd.DataFrame({"age": range(20, 28), "zip": [101, 102] * 4})
LABELS = np.array(list("aaaabbbb"))
CHOSEN = [True] * 3 + [False] * 5


@pytest.fixture
def path(tmp_path):
    save_choosers(Dataset("people", X, LABELS), np.arange(3), tmp_path / "rows.npz")
    return tmp_path / "rows.npz"


def test_a_retyped_column_is_a_changed_column(path):
    retyped = Dataset("people", X.astype({"zip": "category"}), LABELS)
    assert choosers(retyped, path).tolist() == CHOSEN
    with pytest.raises(InputError, match="both the rows and the columns differ"):
        choosers(retyped.take(np.arange(7)), path)


def test_a_list_without_the_columns_types_still_opens(path):
    with np.load(path) as stored:
        older = {name: stored[name] for name in ("format", "keys", "positions", "classes", "columns")}
    np.savez(path, **older)
    assert choosers(Dataset("people", X[:7], LABELS[:7]), path).tolist() == CHOSEN[:7]
