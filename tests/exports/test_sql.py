import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from rulelens import InputError
from rulelens.rules.conditions import InSet, Literal, Sum, Threshold
from rulelens.rules.formula import Formula
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.schema import Schema
from rulelens.schema.vocabulary import Analyser, Vocabulary

ENGINE_ERRORS = (sqlite3.Error, duckdb.Error, psycopg.Error)
TYPES = {str: "TEXT", int: "BIGINT", float: "DOUBLE PRECISION", bool: "BOOLEAN"}


@pytest.fixture(scope="session")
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
        yield request.getfixturevalue("postgres")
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


@settings(max_examples=25)
@given(data=st.data())
def test_the_deciding_rule_and_the_totals_are_those_of_explain(database, make, data):
    rules, X = data.draw(make.random)
    matrix = rules.schema.encode(X)
    assert run(database, rules.to_sql(returns="rule"), X) == (rules.evaluator.positions(matrix) + 1).tolist()
    if rules.form == "score":
        totals = rules.evaluator.totals(matrix)
        first, second, *others = rules.graph.score.totals
        default = totals.max(axis=1) if first.lines or others else totals[:, 1]
        assert run(database, rules.to_sql(returns="score"), X) == default.tolist()
        expression = rules.to_sql(returns="score", score_of=rules.classes_.tolist()[second.label])
        assert run(database, expression, X) == totals[:, 1].tolist()


@settings(max_examples=15)
@given(data=st.data())
def test_numbers_are_those_of_predict_to_the_last_bit(database, make, data):
    rules, X = data.draw(make.random_numbers)
    assert repr([number + 0.0 for number in run(database, rules.to_sql(), X)]) == repr(
        (rules.predict(X) + 0.0).tolist()
    )


def test_a_number_has_its_rule_and_its_total_before_the_bounds(database, houses):
    X = pd.DataFrame({"area": [160, 10**9, -(10**9)], "age": [20, 70, 70], "district": ["centre", "north", "moon"]})
    prices = run(database, houses.points.to_sql(), X)
    assert repr(prices) == "[289600.0, 520000.0, 60000.0]"
    assert run(database, houses.points.to_sql(returns="score"), X)[1] == 1100 * 10**9 + 60600
    assert run(database, houses.points.to_sql(returns="rule"), X) == [1, 1, 1]
    assert run(database, houses.formulas.to_sql(returns="rule"), X) == [1, 1, 2]


def test_trees_give_numbers_at_the_deepest_nesting_and_as_a_loop(database, make):
    for width in 6, 7:
        rules, X = make.parity(width, "tree")
        leaves = (Leaf(0, formula=Formula(index / 7, Sum((0,), (0.1,)))) for index in count())
        nodes = tuple(next(leaves) if isinstance(node, Leaf) else node for node in rules.graph.nodes)
        rules = make.measured(Graph(nodes), X, (1, 8))
        assert run(database, rules.to_sql(), X) == rules.predict(X).tolist()


def test_a_class_is_not_asked_of_a_number_nor_a_number_of_a_class(houses, loans):
    with pytest.raises(InputError, match="give a number"):
        houses.points.to_sql(returns="class")
    with pytest.raises(InputError, match="give a number"):
        houses.points.to_sql(returns="score", score_of="price")
    with pytest.raises(InputError, match="give a class"):
        loans[0].to_sql(returns="number")


def test_loops_number_the_rules_too(database, make):
    for rules, X in make.parity(7, "tree"), make.parity(40, "dag"):
        assert run(database, rules.to_sql(returns="rule"), X) == rules.explain(X)["number"].tolist()


def test_a_result_that_the_rules_lack_is_refused(make, forms):
    for rules, options, reason in [
        (forms.tree, {"returns": "score"}, "use returns='rule'"),
        (forms.tree, {"returns": "points"}, "returns"),
        (forms.tree, {"engine": "oracle"}, "engine"),
        (forms.score, {"score_of": "yes"}, "needs returns='score'"),
        (forms.score, {"returns": "score", "score_of": "maybe"}, "'no', 'yes'"),
        (make.parity(70, "dag")[0], {"returns": "rule"}, "cannot number"),
    ]:
        with pytest.raises(InputError, match=reason):
            rules.to_sql(**options)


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


def engine_of(database):
    return {"sqlite3": "sqlite", "psycopg": "postgresql"}.get(type(database).__module__, "duckdb")


@settings(max_examples=8)
@given(data=st.data())
def test_words_are_matched_in_raw_text_or_refused(database, make, data):
    rules, X = data.draw(make.over_words(["presence", "counts"]))
    engine = engine_of(database)
    if engine == "sqlite":
        with pytest.raises(InputError, match=r"SQLite cannot.*word_columns=True"):
            rules.to_sql(engine=engine)
        found = run(database, rules.to_sql(word_columns=True), rules.feature_values(X))
    else:
        found = run(database, rules.to_sql(engine=engine), X)
    assert found == rules.predict(X).tolist()


def test_unusual_characters_are_read_as_predict_reads_them(database, make):
    if engine_of(database) == "sqlite":
        pytest.skip("SQLite is refused")
    terms = ["a", "ab", "a b", "é", "tm", "1", "1.1", "a'b", "ας", "ασ", "ασα", "i̇", "i", "ß", "한", "ガ", "कि", "ệ"]
    pieces = [
        *terms,
        *"AÉ™①１.,'’-_ΣΑİIẞ\t\x1f\x85\u2028\u3000\u200b\u00ad´😀𝐚ª½ⓐ\u0301%\\§",
        "ｶﾞ",
        "e\u0302\u0323",
        "한",
    ]
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"text": ["".join(rng.choice(pieces, size)) for size in rng.integers(1, 5, 1500)]})
    # Each term is one binary digit of the total.
    lines = tuple(ScoreLine(Literal(Threshold(index, 0.0)), 2.0**index) for index in range(len(terms)))
    encoded = Schema.infer(X, vocabularies=[Vocabulary.of_presence("text", terms)])
    rules = make.counted(Graph.from_score(Score((ClassScore(0, 0.0, ()), ClassScore(1, 0.0, lines)))), encoded)
    expression = rules.to_sql("t", {"text": "body"}, engine=engine_of(database), returns="score")
    expected = rules.evaluator.totals(encoded[1])[:, 1].tolist()
    assert run(database, expression, X.set_axis(["body"], axis=1)) == expected


@pytest.mark.parametrize(
    ("analyser", "term", "threshold", "reason"),
    [
        (Analyser(language="english"), "win", 0.0, "stems"),
        (Analyser("characters"), "win", 0.0, "n-grams"),
        (Analyser(), "<rare>", 0.0, "<rare>"),
        (Analyser(numbers="replace"), "<number>", 0.0, "<number>"),
        (Analyser(), "win", 0.5, "TF-IDF"),
    ],
)
def test_words_that_no_engine_finds_exactly_are_refused(make, analyser, term, threshold, reason):
    vocabulary = Vocabulary("text", analyser, (term,), (term,), (1.5,))
    encoded = Schema.infer(pd.DataFrame({"text": ["win 5", ""]}), vocabularies=[vocabulary])
    with pytest.raises(InputError, match=reason):
        first_match(make, encoded, [Threshold(0, threshold)], "ab").to_sql(engine="duckdb")


def test_word_lists_need_an_engine(make):
    encoded = Schema.infer(pd.DataFrame({"text": ["win", ""]}), vocabularies=[Vocabulary.of_presence("text", ["win"])])
    with pytest.raises(InputError, match="pass engine='duckdb'"):
        first_match(make, encoded, [Threshold(0, 0.0)], "ab").to_sql()


@pytest.mark.filterwarnings("ignore:.*dummy column")
def test_a_category_is_read_from_its_dummy_columns(database, dummies):
    rules, X = dummies
    renamed = {"job_nurse": "is nurse"}
    assert run(database, rules.to_sql(columns=renamed), X.rename(columns=renamed)) == rules.predict(X).tolist()
    for unreadable in X.drop(columns="job_pilot"), X.assign(job_pilot="maybe"):
        with pytest.raises(ENGINE_ERRORS):
            run(database, rules.to_sql(), unreadable)


def test_an_interval_is_found_by_its_bounds(database, make):
    rules = first_match(make, pd.DataFrame({"age": pd.cut([20, 40], [0, 30, 50])}), [InSet(0, (1,))], "ab")
    X = pd.DataFrame({"age": ["(30, 50]", "(30.0, 50.0]", "(0, 30]", None]})
    assert run(database, rules.to_sql(), X) == rules.predict(X).tolist() == ["a", "a", "b", "b"]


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
