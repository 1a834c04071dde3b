"""Far cells, and remarks among numbers."""

import numpy as np
import pandas as pd
import pytest

from rulelens import InputError
from rulelens._core.matrix import canonical
from rulelens._core.outliers import usual_range
from rulelens.networks.training.trainer import train
from rulelens.networks.training.training_settings import Architecture, Training
from rulelens.schema import Schema

RNG = np.random.default_rng(0)


def table(**columns):
    return pd.DataFrame({"label": np.arange(300) % 2, "other": RNG.random(300)} | columns).to_csv(index=False)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*range(100), -9999], (0, 99)),
        ([*range(100), -9999, 9999, 99999], (0, 99)),
        ([*range(100), *[-9999] * 300], (0, 99)),
        ([0, 1] * 50 + [999], (0, 1)),
        ([1, 2, 3, 4, 5] * 20 + [99, np.nan], (1, 5)),
        ([*range(100), 500], None),
        ([0, 1] * 50, None),
        ([0] * 500 + [3, 254], None),
        (np.random.default_rng(0).lognormal(size=1000), None),
    ],
)
def test_the_usual_range_ends_at_a_gap_that_dwarfs_it(values, expected):
    assert usual_range(np.array(values, float)) == expected


def test_the_account_names_far_cells(read):
    summary = read(table(age=[-9999] * 4 + [*RNG.integers(20, 61, 296)])).summary
    assert "check age: 4 cells (-9999) far from the rest (20 to 60)" in summary
    assert "--missing=-9999" in summary


@pytest.mark.parametrize("layout", [np.asarray, canonical])
@pytest.mark.parametrize(("column", "count"), [(0, 4), (2, 4), (2, 150)])
def test_far_cells_do_not_spoil_the_network(layout, column, count):
    rows = np.random.default_rng(1).normal(size=(1600, 3))
    y = (rows[:, 0] + rows[:, 1] / 2 > 0).astype(int)
    rows[:count, column] = rows[600 : 600 + count, column] = -9999
    schema, matrix = Schema.infer(layout(rows[:600]))
    network = train(schema, matrix, y[:600], np.arange(2), Architecture(), Training(device="cpu"), 0)
    assert np.mean(network.labels(layout(rows[600:])) == y[600:]) > 0.96


@pytest.mark.parametrize("whole", [False, True])
def test_numbers_with_several_kinds_of_remark_stop_the_run_and_list_them(read, whole):
    numbers = RNG.integers(9000, size=200) if whole else RNG.random(200).round(3)
    remarks = ["<0.1", "n.d.", "pending", "see note", ">100"]
    content = table(level=[*numbers, *remarks * 20])
    with pytest.raises(
        InputError, match=r"row 201 holds '<0.1', and other rows hold 'n.d.', 'pending', 'see note', '>100'"
    ):
        read(content)
    assert read(content, file={"missing": remarks}).X["level"].isna().sum() == 100


def test_codes_of_which_many_are_numbers_are_still_identifiers(read):
    tickets = [f"A/{number}" if number % 4 == 0 else str(number * 37) for number in range(300)]
    assert "left out as identifier: ticket" in read(table(ticket=tickets)).summary


def test_one_number_is_one_class(read):
    assert read(table(label=["1", "1.0", "other"] * 100)).classes.tolist() == ["1", "other"]
    content = table(label=["0.5", "0.50", "1", "1.000"] * 75)
    with pytest.raises(InputError, match="writes one number in several ways"):
        read(content)
    assert read(content, types={"label": "number"}).classes.tolist() == [0.5, 1]
    assert len(read(content, types={"label": "category"}).classes) == 4


def test_documents_are_text_even_if_they_recur_or_are_stored_as_categories(read, tmp_path):
    notes = [f"the customer called again about invoice {number} and asked for time" for number in range(300)]
    assert list(read(table(note=notes[:60] * 5)).text_specs) == ["note"]
    pd.DataFrame({"note": pd.Categorical(notes), "label": np.arange(300) % 2}).to_parquet(tmp_path / "data.parquet")
    assert list(read(None, "data.parquet").text_specs) == ["note"]


@pytest.mark.parametrize("gap", [7.0, np.nan])
def test_a_far_cell_does_not_spoil_the_typical_value(gap):
    schema, _ = Schema.infer(np.array([[-9999, gap, 6.9, 7.1, 7.2, 7.2, 7.2, 7.3, 7.4, 7.5]]).T)
    assert schema[0].fill == 7.2
