"""One file gets the same answers by every route, or that route fails."""

import csv
import io
import json
import sqlite3
from pathlib import Path

import duckdb
import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow.pyfunc import scoring_server

import rulelens
from rulelens import InputError, RulesWarning
from rulelens.cli import main

RNG = np.random.default_rng(0)
ROWS = 240


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("routes")


@pytest.fixture
def trained(folder, monkeypatch, capsys):
    """Train on a column of cells whose class is given for each, and return the routes for files like that."""
    monkeypatch.chdir(folder)

    def train(classes, *options, separator=","):
        cells = RNG.choice(list(classes), ROWS)
        lines = [("cell", "noise", "label")]
        lines += [(cell, str(RNG.integers(999)), classes[cell]) for cell in cells]
        Path("data.csv").write_text("".join(separator.join(line) + "\n" for line in lines))
        quick = ["folds=2", "consistency_seeds=0", "extractor=cart", "--out", "out"]
        assert main(["run", "--data", "data.csv", "--target", "label", *options, *quick]) == 0
        capsys.readouterr()
        return Routes(separator[0], capsys), [classes[cell] for cell in cells]

    return train


class Routes:
    def __init__(self, separator, capsys):
        self.rules, self.separator, self.capsys = rulelens.load("out/rules.json"), separator, capsys

    def frame(self, **options):
        return pd.read_csv("data.csv", sep=self.separator, **options)

    def records(self):
        return list(csv.DictReader(Path("data.csv").read_text().splitlines(), delimiter=self.separator))

    def command(self):
        assert main(["predict", "out/rules.json", "data.csv"]) == 0
        return pd.read_csv(io.StringIO(self.capsys.readouterr().out))["label"].tolist()

    def pandas(self):
        return self.rules.predict(self.frame()).tolist()

    def pandas_text(self):
        return self.rules.predict(self.frame(dtype=str, keep_default_na=False)).tolist()

    def _module(self, records):
        exec(self.rules.to_python(), module := {})
        return list(map(module["predict"], records))

    def python(self):
        return self._module(self.frame().to_dict("records"))

    def python_text(self):
        return self._module(self.records())

    def served(self):
        model = mlflow.pyfunc.load_model("out/model")
        body = Path("data.csv").read_text().replace(self.separator, ",")
        response = scoring_server.invocations(body, "text/csv", model, model.metadata.get_input_schema())
        return json.loads(response.response)["predictions"]

    def _sqlite(self, frame):
        frame.rename(columns=str.strip).to_sql("t", database := sqlite3.connect(":memory:"))
        return [label for (label,) in database.execute(f"SELECT {self.rules.to_sql()} FROM t ORDER BY rowid")]

    def sqlite(self):
        return self._sqlite(self.frame())

    def sqlite_text(self):
        return self._sqlite(pd.DataFrame(self.records()))

    def duckdb_text(self):
        database = duckdb.connect()
        database.register("t", pd.DataFrame(self.records()).rename(columns=str.strip).reset_index())
        return [
            label for (label,) in database.execute(f"SELECT {self.rules.to_sql()} FROM t ORDER BY index").fetchall()
        ]


FROM_TEXT = ["command", "pandas_text", "python_text", "sqlite_text", "duckdb_text"]
THROUGH_PANDAS = ["pandas", "python", "served", "sqlite"]


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        ({" Private": "a", " State-gov": "b", " ?": "c"}, []),
        ({"None": "a", "Some": "b", "Lots": "c"}, []),
        ({"NA": "a", "EU": "b", "": "a"}, ["--missing", "NA"]),
        ({"01": "a", "02": "b", "10": "c"}, []),
        ({"01": "a", "02": "b", "": "c"}, []),
        ({"TRUE": "a", "FALSE": "b", "": "c"}, []),
        ({"1": "a", "2": "b", "-9": "c"}, ["--type", "cell=category", "--missing=-9"]),
        ({"-2.5": "a", "3.5": "b", "-999": "c", "": "c"}, ["--missing=-999"]),
        ({"-2.5": "a", "3.5": "b", "": "c", "?": "c", "NA": "c"}, []),
    ],
    ids=str,
)
def test_every_route_reads_the_cells_as_training_did(trained, classes, options):
    routes, expected = trained(classes, *options)
    for route in FROM_TEXT + THROUGH_PANDAS:
        if route == "duckdb_text" and "3.5" in classes:  # It makes no number of an empty text.
            with pytest.raises(duckdb.ConversionException):
                routes.duckdb_text()
        else:
            assert getattr(routes, route)() == expected, route


def test_a_route_that_lost_a_category_among_missing_values_fails(trained):
    routes, expected = trained({"NA": "a", "EU": "b", "": "c"})
    for route in FROM_TEXT:
        assert getattr(routes, route)() == expected, route
    for route in routes.pandas, routes.python, routes.served:
        with pytest.raises((ValueError, mlflow.MlflowException), match="NaN, which may be"):
            route()


def test_a_number_that_two_categories_spell_fails(trained):
    routes, expected = trained({"01": "a", "1": "b"})
    for route in FROM_TEXT:
        assert getattr(routes, route)() == expected, route
    for route in routes.pandas, routes.python:
        with pytest.raises(ValueError, match="the number 1 may be '01' or '1'"):
            route()


def test_the_decimal_mark_is_remembered(trained):
    routes, expected = trained({"8.500": "a", "12.250": "a", "900": "b"}, "--decimal", ",", separator=";")
    for route in routes.command, routes.pandas_text, routes.python_text:
        assert route() == expected
    assert routes.rules.predict(routes.frame(thousands=".", decimal=",")).tolist() == expected
    for route in routes.pandas, routes.python:
        with pytest.raises(ValueError, match=r"separates? thousands"):
            route()
    for route in routes.sqlite, routes.sqlite_text, routes.duckdb_text:
        with pytest.raises((sqlite3.Error, duckdb.Error), match=r"(?i)overflow"):
            route()
    Path("data.csv").write_text("cell;share\n8.500;0.25\n")  # Its other column shows that this file has points.
    assert routes.command() == ["b"]


def test_letter_case_and_padding_make_no_difference_anywhere(trained):
    routes, _ = trained({"Žena": "a", "Muž": "b", "Other": "c"})
    Path("data.csv").write_text("Cell\nŽENA\n žena \nMUŽ\nmuž\t\nOTHER\n")
    for route in [*FROM_TEXT, "pandas", "python", "sqlite"]:
        assert getattr(routes, route)() == ["a", "a", "b", "b", "c"], route


def test_every_route_in_python_reports_unseen_categories(trained, capsys):
    routes, _ = trained({"cook": "a", "pilot": "b"})
    Path("data.csv").write_text("cell,noise\ndiver,1\ncook,2\n")
    rules, rows, network = routes.rules, routes.frame(), "out/network.safetensors"
    calls = [rules.predict, rules.predict_proba, rules.explain, rules.feature_values]
    calls += [lambda X, check=check: check(rules, network, X) for check in (rulelens.evaluate, rulelens.audit)]
    calls += [lambda X: rules.counterfactual(X[:1]), lambda X: rulelens.explain(rules, X[:1], network)]
    for call in calls:
        with pytest.warns(
            RulesWarning, match="'cell' has categories that the rules never saw, in 1 row: 'diver'"
        ) as told:
            call(rows)
        assert [warning.filename for warning in told] == [__file__]
    for route in routes.python, routes.served:
        with pytest.warns(UserWarning, match="never saw.*'diver'"):
            route()


def test_rules_from_a_dataframe_read_a_file_as_pandas_did(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    Path("data.csv").write_text("n, job\n" + "1, Private\n2, ?\n3,NA\n4, State-gov\n" * 5)
    frame = pd.read_csv("data.csv")
    expected = ["a", "b", "c", "d"] * 5
    names = {" Private": "a", " ?": "b", " State-gov": "d"}
    rules = rulelens.extract(lambda rows: rows[" job"].map(names).fillna("c"), frame[[" job"]], "cart")
    Path("out").mkdir(exist_ok=True)
    rules.save("out/rules.json")
    routes = Routes(",", capsys)
    for route in routes.command, routes.pandas, routes.pandas_text, routes.python, routes.python_text:
        assert route() == expected


def test_text_that_is_no_number_is_refused_in_python(trained):
    routes, _ = trained({"-2.5": "a", "3.5": "b"})
    with pytest.raises(InputError, match=r"must hold numbers, but holds 'n\.d\.'"):
        routes.rules.predict({"cell": "n.d."})
