import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens._core.safe_csv import csv_text


def cells(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("dtype", [object, "str", "category"])
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "-1e1+A1", "@SUM(A1)", " =1", "\t1", "\r1"])
def test_formulas_become_text_in_cells_headers_and_the_index(text, dtype):
    frame = pd.DataFrame({text: pd.Series([text], [text], dtype)})
    assert cells(csv_text(frame, index=True)) == [["index", f"'{text}"], [f"'{text}"] * 2]


def test_everything_else_is_unchanged():
    frame = pd.DataFrame({"a": ["-1", "+", "a\r=1", "ž", None], "b": [-1.5, 0, 1e-9, 3, None]})
    expected = [["-1", "-1.5"], ["+", "0.0"], ["a\r=1", "1e-09"], ["ž", "3.0"], ["", ""]]
    assert cells(csv_text(frame, header=False)) == expected


@pytest.mark.parametrize("number", ["-0,44", "-1,200.50", "-1e-05"])
def test_a_signed_number_is_no_formula(number):
    assert cells(csv_text(pd.DataFrame({"a": [number]}), header=False)) == [[number]]


@given(data=st.data())
def test_the_rules_table_holds_no_formula(make, data):
    rules, _ = data.draw(make.random)
    header, *rows = cells(rules.to_csv())
    assert header[:3] == ["number", "rule", "label"]
    assert [row[1].removeprefix("'") for row in rows] == rules.to_frame()["rule"].tolist()
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "@", "+", "-")) and cell != "-1.0"]
