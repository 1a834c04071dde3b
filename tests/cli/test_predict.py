import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rulelens
from rulelens.cli import main

FRAME = pd.DataFrame(
    {
        "age": np.tile([20.5, 60.25, np.nan], 32),
        "code": np.repeat(["007", "7", "NA", "?"], 24),
        "zone": pd.Categorical(np.tile(np.repeat([1, 2], 6), 8)),
        "member": np.tile(np.repeat([True, False], 3), 16),
        "unused": 0.5,
    }
)


def model(rows):
    second = rows["code"].isin(["007", "?"]) & (rows["zone"] == 2) | rows["member"].astype(bool) & (rows["age"] > 40)
    return np.where(second, "=1+1", "no")


@pytest.fixture(scope="module")
def rules():
    return rulelens.extract(model, FRAME, method="cart")


@pytest.fixture
def predict(rules, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rules.save("rules.json")

    def run(content, *options, name="new.csv"):
        Path(name).write_text(content, encoding="utf-8")
        status = main(["predict", "rules.json", name, *options])
        out, run.errors = capsys.readouterr()
        return pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False) if out else status

    return run


EXPECTED = [label.replace("=", "'=") for label in model(FRAME)]


def test_each_row_gets_its_label_and_deciding_rule(rules, predict):
    answers = predict(FRAME.to_csv(index=False))
    assert answers["label"].tolist() == EXPECTED
    listed = rules.to_frame().loc[answers["number"].astype(int)]
    assert listed["rule"].tolist() == answers["rule"].tolist()
    assert listed["label"].tolist() == model(FRAME).tolist()
    assert predict.errors == ""


def test_columns_match_by_name_and_cells_by_value(predict):
    frame = FRAME.drop(columns="unused").astype({"zone": float}).iloc[:, ::-1].rename(columns=str.upper)
    content = frame.to_csv(index=False, sep=";", decimal=",").replace("True", "TRUE").replace("NA;", " na;")
    assert predict("New customers\n\n" + content)["label"].tolist() == EXPECTED
    assert predict.errors == ""


def test_a_file_in_which_codes_look_like_numbers_is_read_as_in_training(predict):
    assert predict("age,code,zone,member\n1,7,2,false\n")["label"].tolist() == ["no"]
    assert predict("age,code,zone,member\n1,007,2,false\n")["label"].tolist() == ["'=1+1"]


def test_unseen_categories_are_answered_and_reported(predict):
    assert len(predict("age,code,zone,member\n1,008,2,false\n")) == 1
    assert "'code' has categories that the rules never saw, in 1 row: '008'" in predict.errors


def test_kept_cells_are_copied_as_text(predict):
    answers = predict("id,label,age,code,zone,member\n0012,@SUM(A1),1,7,2,false\n", "--keep", "id,label")
    assert answers.iloc[0, :3].to_dict() == {"id": "0012", "input_label": "'@SUM(A1)", "label": "no"}


@pytest.mark.parametrize(
    ("content", "out", "message"),
    [
        ("code,zone,member\n7,2,false\n", "old.csv", "no column 'age'"),
        ("age,code,zone,member\nold,7,2,false\n", "old.csv", "data row 1 holds 'old'"),
        ("age,code,zone,member\n1,7,2,false\n", "new.csv", "overwrite the input"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(predict, content, out, message):
    Path("old.csv").write_text(content)
    assert predict(content, "--out", out) == 2
    assert message in predict.errors
    assert Path(out).read_text() == content


@pytest.mark.parametrize("out", ["answers.xlsx", "answers.parquet", "answers.csv.gz"])
def test_csv_is_not_written_under_the_ending_of_another_format(predict, out):
    assert predict(FRAME.to_csv(index=False), "--out", out) == 2
    assert "this writes CSV" in predict.errors
    assert not Path(out).exists()


def test_svmlight_indices_line_up_whichever_the_file_mentions(predict):
    rows = sparse.csr_array(np.eye(3))
    rules = rulelens.extract(
        lambda X: X.toarray()[:, 1].astype(int), rows, method="cart", feature_names=["f0", "f1", "f2"]
    )
    rules.save("rules.json")
    assert predict("0 1:1\n0 7:1\n", name="new.svm")["label"].tolist() == ["1", "0"]


def test_no_heavy_library_is_imported(predict):
    predict(FRAME.to_csv(index=False))
    code = (
        "import sys; from rulelens.cli import main; main(['predict', 'rules.json', 'new.csv', '--out', 'out.csv']); "
        "print({'sklearn', 'torch', 'mlflow', 'hydra', 'onnx', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
    assert pd.read_csv("out.csv")["label"].tolist() == EXPECTED


def test_one_column_with_decimal_commas(predict):
    rulelens.extract(lambda X: (X["age"] > 40).astype(int), FRAME[["age"]], method="cart").save("rules.json")
    assert predict("age\n20,5\n60,25\n61,5\n")["label"].tolist() == ["0", "1", "1"]


def test_sparse_arff_columns_match_by_name(predict):
    rows = sparse.csr_array(np.eye(2))
    rulelens.extract(lambda X: X.toarray(), rows, method="cart", feature_names=["tea", "win"]).save("rules.json")
    header = "@relation r\n@attribute id {a,b}\n@attribute win real\n@attribute tea real\n@data\n"
    answers = predict(header + "{0 b, 1 1}\n{2 1}\n", "--keep", "id", name="new.arff")
    assert answers[["id", "label"]].to_numpy().tolist() == [["b", "1"], ["a", "0"]]
