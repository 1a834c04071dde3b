import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens.cli import main

ENDINGS = {"text": "txt", "sql": "sql", "python": "py", "dot": "dot", "svg": "svg", "html": "HTML", "csv": "csv"}


@pytest.fixture
def rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"id": range(6), "věk": [10, 20, 30, 50, 60, 70]})
    X.to_csv("rows.csv", sep=";", index=False)
    found = rulelens.extract(lambda rows: np.where(rows["věk"] > 40, "starší", "=young"), X[["věk"]], method="cart")
    found.save("rules.json")
    return found


@pytest.mark.parametrize("kind", ENDINGS)
def test_each_format_is_printed_or_chosen_by_the_ending(rules, kind, capsys, tmp_path):
    assert main(["export", "rules.json", "--format", kind]) == 0
    assert main(["export", "rules.json", "--out", f"out.{ENDINGS[kind]}"]) == 0
    written = (tmp_path / f"out.{ENDINGS[kind]}").read_text(encoding="utf-8")
    assert capsys.readouterr().out == written == getattr(rules, f"to_{kind}")().rstrip("\n") + "\n"


def test_a_terminal_gets_styled_text_but_plain_code(rules, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    main(["export", "rules.json"])
    printed = capsys.readouterr().out
    assert "\x1b[" in printed and "věk" in printed
    main(["export", "rules.json", "--format", "sql"])
    assert capsys.readouterr().out.strip() == rules.to_sql().strip()


def test_options_reach_the_export(rules, capsys):
    main(["export", "rules.json", "--format", "sql", "--table", "t", "--column", "věk=age"])
    assert '"t"."age"' in capsys.readouterr().out
    main(["export", "rules.json", "--rows", "rows.csv", "--keep", "id"])
    assert capsys.readouterr().out.splitlines()[:2] == ["id,věk", "0,10.0"]


def test_rows_whose_categories_look_like_formulas_go_to_parquet_unchanged(rules, capsys):
    X = pd.DataFrame({"grade": ["-low", "high"] * 3})
    X.to_csv("rows.csv", index=False)
    rulelens.extract(lambda rows: np.where(rows["grade"] == "high", 1, 0), X, method="cart").save("rules.json")
    assert main(["export", "rules.json", "--rows", "rows.csv"]) == 2
    assert "'-low' as a formula" in capsys.readouterr().err
    assert main(["export", "rules.json", "--rows", "rows.csv", "--out", "rows.parquet"]) == 0
    assert pd.read_parquet("rows.parquet")["grade"].tolist() == X["grade"].tolist()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("absent.json", "absent.json"),
        ("rows.csv", "not a JSON rules file"),
        ("rules.json --out rules.json", "overwrite"),
        ("rules.json --rows rows.csv --out rows.csv", "overwrite"),
        ("rules.json --out no/such/folder.sql", "cannot write"),
        ("rules.json --out rules.PNG", "cannot write a .PNG file"),
        ("rules.json --out rules.parquet", "cannot write a .parquet file"),
        ("rules.json --rows rows.csv --out rows.xlsx", "writes CSV or Parquet"),
        ("rules.json --format sql --limit 1", "--limit applies only"),
        ("rules.json --rows rows.csv --limit 1", "--limit applies only to exported rules"),
        ("rules.json --keep id", "--keep needs --rows"),
        ("rules.json --format sql --rows rows.csv", "writes CSV"),
    ],
)
def test_bad_input_is_one_line(rules, arguments, reason, capsys):
    assert main(["export", *arguments.split()]) == 2
    assert reason in capsys.readouterr().err
    assert rulelens.load("rules.json").to_json() == rules.to_json()
