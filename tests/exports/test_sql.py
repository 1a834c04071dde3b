import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from rulelens import InputError
from rulelens.rules.conditions import InSet, Literal, Threshold
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.schema import Schema

ENGINE_ERRORS = (sqlite3.Error, duckdb.Error, psycopg.Error)
TYPES = {str: "TEXT", int: "BIGINT", float: "DOUBLE PRECISION", bool: "BOOLEAN"}


def postgres():
    """A throwaway server that listens on a Unix socket only."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [Path(found).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        call("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C")
        call("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses= -c fsync=off", "start")
        try:
            with psycopg.connect(host=folder, user="test", dbname="postgres", autocommit=True) as connection:
                connection.execute("SET jit = off")
                yield connection
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def database(request):
    if request.param == "postgresql":
        yield from postgres()
    else:
        connection = sqlite3.connect(":memory:") if request.param == "sqlite" else duckdb.connect(config={"threads": 1})
        yield connection
        connection.close()


def run(database, expression, X, missing=None):
    columns = ['"row" INTEGER']
    for name, column in X.items():
        kind = "REAL" if column.dtype == "float32" else TYPES[type(column.dropna().tolist()[0])]
        columns.append('"{}" {}'.format(name.replace('"', '""'), kind))
    database.execute("DROP TABLE IF EXISTS t")
    database.execute(f"CREATE TABLE t ({', '.join(columns)})")
    cells = X.astype(object).where(X.notna(), missing).to_numpy().tolist()
    marks = ", ".join(["%s" if isinstance(database, psycopg.Connection) else "?"] * len(columns))
    values = [value for place, row in enumerate(cells) for value in (place, *row)]
    database.execute(f"INSERT INTO t VALUES {', '.join([f'({marks})'] * len(X))}", values)
    return [row[0] for row in database.execute(f'SELECT {expression} FROM t ORDER BY "row"').fetchall()]


def first_match(make, X, tests, labels):
    rules = [Rule((Literal(test),), Leaf(index)) for index, test in enumerate(tests)]
    return make.counted(Graph.from_list([*rules, Rule((), Leaf(len(tests)))]), X, labels)


@given(data=st.data())
def test_random_rules_decide_edge_rows_as_predict_does(database, make, data):
    rules, X = data.draw(make.random)
    assert run(database, rules.to_sql(), X) == rules.predict(X).tolist()


def test_extreme_graphs_stay_within_the_engines_limits(database, extreme):
    rules, X = extreme
    expression = rules.to_sql()
    assert expression.startswith("CASE") and expression.endswith("END")
    assert run(database, expression, X) == rules.predict(X).tolist()


def test_every_threshold_is_read_back_to_the_last_bit(database, make):
    rng = np.random.default_rng(0)
    # SQLite 3.40 reads the digits of the first three as a neighbouring float.
    cuts = [0.002877, 0.005754, 0.011227, *rng.random(100).round(6), *rng.lognormal(0, 30, 200)]
    cuts = sorted(map(float, cuts), reverse=True)
    X = pd.DataFrame({"x": [*cuts, *np.nextafter(cuts, math.inf)]})
    rules = first_match(make, X, [Threshold(0, cut) for cut in cuts], range(len(cuts) + 1))
    assert run(database, rules.to_sql(), X) == [*range(1, len(cuts) + 1), *range(len(cuts))]


def test_nan_is_missing(database, make):
    X = pd.DataFrame({"x": [0.0, 2.0, None]})
    rules = first_match(make, X, [Threshold(0, 1.0)], ["high", "low"])
    assert run(database, rules.to_sql(), X, missing=math.nan) == ["low", "high", "low"]


def test_words_from_raw_text_are_read_from_feature_values(database, mails):
    rules, X = mails
    assert "feature_values" in rules.to_sql()
    assert run(database, rules.to_sql(), rules.feature_values(X)) == ["spam", "ham", "ham", "ham"]


def test_columns_can_be_renamed_and_qualified(database, loans):
    rules, X = loans
    expression = rules.to_sql(table="t", columns={"age": "years"})
    assert '"t"."years"' in expression
    assert run(database, expression, X.rename(columns={"age": "years"})) == rules.predict(X).tolist()
    with pytest.raises(InputError, match="'agee'"):
        rules.to_sql(columns={"agee": "years"})


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"a": ["x", "y"], "A": [1, 2]}, "only in case"),
        ({"": ["x", "y"]}, "empty"),
        ({"a\0": ["x", "y"]}, "NUL"),
        ({"a": [1, "1"]}, "both as text and as a number"),
    ],
)
def test_what_sql_cannot_say_is_refused(make, columns, reason):
    with pytest.raises(InputError, match=reason):
        first_match(make, pd.DataFrame(columns), [InSet(0, (0,))], "ab").to_sql()


def test_huge_rules_are_refused(loans, monkeypatch):
    monkeypatch.setattr("rulelens.exports.limits.MAX_TERMS", 2)
    with pytest.raises(InputError, match="3 terms"):
        loans[0].to_sql()


def test_cells_that_a_text_import_leaves_are_read_as_predict_reads_them(database, loans):
    rules, _ = loans
    incomes = ["", " ", "?", "NA", "6000", " 6e3 ", "+4000.", "5.5e+03"]
    X = pd.DataFrame({"age": ["50"] * 8, "income": incomes, "job": [" Cook", "NURSE\t"] * 4})
    expected = [*["no"] * 4, "yes", "yes", "no", "yes"]
    assert rules.predict(X).tolist() == expected
    if isinstance(database, sqlite3.Connection):
        assert run(database, rules.to_sql(), X) == expected
    else:  # They have typed columns, and refuse a text where a number belongs.
        with pytest.raises(ENGINE_ERRORS):
            run(database, rules.to_sql(), X)
    typed = X.assign(age=50, income=6000.0, job=[" Cook", "NONE\t"] * 4)
    assert run(database, rules.to_sql(), typed) == rules.predict(typed).tolist() == ["yes", "no"] * 4


@pytest.mark.parametrize("cell", ["n.d.", "6,000", "6000,5", "-", ".", "1.2.3", "10-20", "2020-01-05", "$6000"])
def test_a_cell_that_is_no_plain_number_stops_the_query(database, loans, cell):
    X = pd.DataFrame({"age": [50], "income": [cell], "job": ["cook"]})
    with pytest.raises(ENGINE_ERRORS, match=r"(?i)overflow|out of range|could not convert|operator does not exist"):
        run(database, loans[0].to_sql(), X)


@pytest.mark.parametrize("name", ["age", "job"])
def test_an_absent_column_stops_the_query(database, loans, name):
    rules, X = loans
    with pytest.raises(ENGINE_ERRORS):
        run(database, rules.to_sql(), X.rename(columns={name: "renamed"}))


@pytest.mark.parametrize("name", ["Smoker", "a */ OR TRUE /* `b`", "/*/*/", "*/*", "**//**"])
def test_so_does_one_that_is_named_like_its_category(database, make, name):
    X = pd.DataFrame({name: [name, "other"]})
    expression = first_match(make, X, [InSet(0, (0,))], "ab").to_sql()
    assert run(database, expression, X) == ["a", "b"]
    with pytest.raises(ENGINE_ERRORS):
        run(database, expression, X.set_axis(["renamed"], axis=1))


def test_word_rules_stop_at_a_table_of_raw_text(database, make):
    rules = first_match(make, Schema.infer(sparse.eye_array(2), ["tea", "prize"]), [Threshold(1, 0.0)], "ab")
    assert run(database, rules.to_sql(), pd.DataFrame({"prize": [0.5, 0.0]})) == ["a", "b"]
    for column in "body", "prize":
        with pytest.raises(ENGINE_ERRORS):
            run(database, rules.to_sql(), pd.DataFrame({column: ["win a prize"]}))


def test_categories_that_differ_only_in_case_or_padding_stay_apart(database, make):
    for categories in ["Yes", "yes"], [" a", "a"], ["i", "İ"], ["NA", "na"]:
        X = pd.DataFrame({"x": [*categories, None]})
        rules = first_match(make, X, [InSet(0, (0,)), InSet(0, (1,))], "abc")
        assert run(database, rules.to_sql(), X) == rules.predict(X).tolist() == ["a", "b", "c"]


def test_a_whole_number_too_long_for_a_float_is_still_a_number(database, make):
    X = pd.DataFrame({"x": [0, 2**53 + 1, 2**62 + 1]})
    assert run(database, first_match(make, X, [Threshold(0, 1.0)], "ab").to_sql(), X) == ["b", "a", "a"]
