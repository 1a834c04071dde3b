"""Edited and hand-written rules: what they mean, what is said about mistakes, and the caps."""

import re
import sqlite3
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import rulelens
from rulelens import InputError, RulesWarning, parse
from rulelens.parsing import limits
from rulelens.parsing.grammar.page import read_document
from rulelens.parsing.meaning.reading import reading_of

X = pd.DataFrame(
    {
        "age": [20, 30, 40, 45, 50, 60, 70, 40],
        "net income": [0.0, 900.5, None, 100.0, 700.0, 800.0, 0.0, 600.0],
        "job": ["cook", "nurse", "nurse", "nurse", "head nurse", "cook", "pilot", "pilot"],
        "size": pd.Categorical(list("SMLSMLSM"), list("SML"), ordered=True),
        "band": pd.cut([20, 30, 40, 45, 50, 60, 70, 40], [0, 30, 50, 100]),
    }
)
TEXTS = ["great match today", "the match was not good", "shares fell today", "good shares, rare gem", "cup match"] * 3


def model(rows):
    return np.where(rows["age"] > 40, "accept", "refuse")


def topic(texts):
    return ["sport" if "match" in text else "business" for text in texts]


def accepted(text, rows=X):
    return (parse(text, model, X).predict(rows) == "accept").tolist()


@pytest.mark.parametrize(
    ("tests", "query"),
    [
        ("age > 40 AND job = nurse", "age > 40 and job == 'nurse'"),
        ("AGE>=40 and Job==NURSE", "age >= 40 and job == 'nurse'"),
        ("age < 40", "age < 40"),
        ("40 ≤ age < 60", "40 <= age < 60"),
        ("60 > age > 30", "30 < age < 60"),
        ("45 < age", "age > 45"),
        ("age = 40", "age == 40"),
        ("age != 40", "age != 40"),
        ("net income <= 600", "`net income` <= 600"),
        ("“net income” is missing", "`net income` != `net income`"),
        ("(net income > 650 or missing)", "not `net income` <= 650"),
        ("job is head nurse", "job == 'head nurse'"),
        ("job not in {'cook', ‘pilot’}", "job not in ['cook', 'pilot']"),
        ("job = cook OR age > 60", "job == 'cook' or age > 60"),
        ("(job = cook OR job = pilot) AND age > 30", "job in ['cook', 'pilot'] and age > 30"),
        ("NOT (age > 30 AND job = nurse)", "not (age > 30 and job == 'nurse')"),
        ("at most 1 of {age > 40, job = cook}", "not (age > 40 and job == 'cook')"),
        ("size > S", "size != 'S'"),
        ("30 < band <= 50", "30 < age <= 50"),
        ("2*age − 50*[job != cook] >= 40", "2 * age - 50 * (job != 'cook') >= 40"),
    ],
)
def test_hand_written_tests_mean_what_pandas_makes_of_them(tests, query):
    rules = parse(f"IF {tests} THEN accept\nELSE refuse", model, X)
    expected = np.where(X.eval(query, engine="python"), "accept", "refuse").tolist()
    assert rules.predict(X).tolist() == expected
    assert parse(rules.to_text(), model, X).to_text() == rules.to_text()


def test_inclusive_bounds_print_as_written_and_hold_in_every_export():
    rules = parse("IF age = 40 THEN refuse ELSE IF 0 <= net income < 700 THEN accept ELSE refuse", model, X)
    assert rules.to_frame()["rule"].tolist()[:2] == ["age = 40", '0 <= "net income" < 700']
    expected = ["accept", "refuse", "refuse", "accept", "refuse", "refuse", "accept", "refuse"]
    module = {}
    exec(rules.to_python(), module)
    assert [module["predict"](row) for row in X.to_dict("records")] == expected
    with sqlite3.connect(":memory:") as database:
        X[["age", "net income"]].to_sql("t", database)
        assert [label for (label,) in database.execute(f"SELECT {rules.to_sql()} FROM t")] == expected


def test_an_edited_printout_is_counted_afresh_and_claims_nothing_of_the_original(tmp_path):
    text = (
        "\ufeff                       covers  agrees\r\n"
        "7. else if age > 55    then accept (proven)  1%  2%   # raised\r\n"
        "if job = “head nurse”\tTHEN accept\r\n"
        "7. Else  refuse  (estimated) 50%  >99%\r\n\r\n"
        "Length 1 [3]\r\nHeld-back fidelity 75.0% [91.7%]\r\n\r\n"
        "Kept out of the rules, though the model may use them: job.\r\n"
        "A larger age never changes the rules' answer from accept to refuse.\r\n"
    )
    rules = parse(text, model, X)
    assert rules.to_frame()["coverage"].tolist() == [2 / 8, 1 / 8, 5 / 8]
    assert rules.to_frame()["confidence"].tolist() == [1, 1, 4 / 5]
    assert (rules.excluded, rules.monotone, rules.marks_proofs, len(rules.curve)) == ([], {}, False, 0)
    rules.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path / "rules.json").to_text() == rules.to_text()


def test_weights_count_like_repeated_rows():
    weights = [0, 1, 2, 3, 1, 1, 1, 1]
    text = "IF job = nurse THEN accept ELSE refuse"
    weighted = parse(text, model, X, sample_weight=weights).to_frame()
    pd.testing.assert_frame_equal(weighted, parse(text, model, X.loc[X.index.repeat(weights)]).to_frame())


def test_the_text_and_not_the_data_says_what_happens_to_missing_numbers():
    gap = pd.DataFrame({"age": [np.nan]})
    note = "\n\nA missing value meets only the tests that say so."
    assert accepted("IF age > 30 THEN accept ELSE refuse", gap) == [True]
    assert accepted("IF age > 30 THEN accept ELSE refuse" + note, gap) == [False]
    assert accepted("IF age > 60* THEN accept ELSE refuse", gap) == [True]
    assert accepted(f"IF 2*age > 130 THEN accept ELSE refuse{note}\nIn a sum it counts as 66 for age.", gap) == [True]
    assert accepted(f"IF 2*age > 50 THEN accept ELSE refuse{note}\nIn a sum it counts as 0.", gap) == [False]
    assert accepted("+1 per unit of age (66 if missing)\nAbove 65: accept\nOtherwise: refuse", gap) == [True]


def test_a_hand_written_score_with_bends():
    text = """
        10 to start with
        age > 30 AND job = nurse: +3
        -2    age <= 39
        -0.5    and per unit of age below 39
        +0.25 per unit of age above 50
        Above 11: accept
        Otherwise: refuse"""
    totals = parse(text, model, X).explain(X)["totals"]
    assert [total["accept"] for total in totals] == [-1.5, 3.5, 13, 13, 10, 12.5, 15, 10]


def test_words_and_phrases_that_the_vocabulary_lacks():
    rules = parse('IF text mentions any of {"Offside", "own goal", match} THEN sport\nELSE business', topic, TEXTS)
    assert rules.predict(["OFFSIDE!", "an own-goal", "own the goal"]).tolist() == ["sport", "sport", "business"]
    assert rules.to_frame()["coverage"].tolist() == [0.6, 0.4]
    lists = parse('business: shares 2, "rare gem" 1\nsport: match 3, offside 2', topic, TEXTS)
    assert lists.predict(["offside", "offside shares", "a match"]).tolist() == ["sport", "business", "sport"]
    assert rulelens.evaluate(lists, topic, TEXTS).fidelity == 1


def test_words_of_a_sparse_matrix():
    matrix = sparse.csr_array([[0.0, 0.5], [0.3, 0.0], [0.1, 0.2]])

    def read(text):
        return parse(text, lambda rows: rows[:, [0]].toarray().ravel() > 0.2, matrix, feature_names=["win", "cup"])

    rules = read('IF contains "win" AND "cup" <= 0.1 THEN True ELSE False')
    assert rules.predict(matrix).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("text", "line", "word", "message"),
    [
        ("IF agee > 4 THEN accept\nELSE refuse", 1, "agee", "no such column; did you mean age?"),
        ("IF age > 4 AND\n  job = nures THEN accept\nELSE refuse", 2, "nures", "did you mean nurse?"),
        ("IF age > 4 THEN accept\n\nELSE refuze", 3, "refuze", "did you mean refuse?"),
        ("IF job = 7 THEN accept\nELSE refuse", 1, "7", 'expected one of cook, "head nurse"'),
        ("IF age > 4 THNE accept\nELSE refuse", 1, "THNE", "did you mean THEN?"),
        ("IF job = cook THNE accept\nELSE refuse", 1, "THNE", "did you mean THEN?"),
        ("IFF age > 4 THEN accept\nELSE refuse", 1, "IFF", "did you mean IF?"),
        ("IF age > 4 THEN accept\n2. ESLE IF age > 2 THEN accept\nELSE refuse", 2, "ESLE", "did you mean ELSE?"),
        ("IF age > 4 THEN accept\nELSEE refuse", 2, "ELSEE", "did you mean ELSE?"),
        ("IF age > 4 THEN accept", 1, "IF", "add ELSE"),
        ("ELSE refuse\nIF age > 4 THEN accept", 2, "IF", "no row can reach this rule"),
        ("ELSE refuse\n\nA note.\nIF age > 4 THEN accept", 4, "IF", "have ended with line 1"),
        ("IF age > 4,5 THEN accept\nELSE refuse", 1, ",", "with a decimal point"),
        ("IF age > old THEN accept\nELSE refuse", 1, "old", "expected a number"),
        ("IF age > 1e999 THEN accept\nELSE refuse", 1, "1e999", "too large"),
        ("IF age > 4 THEN >50K\nELSE refuse", 1, ">", "in double quotes"),
        ("IF age > 4 THEN\n", 1, "THEN", "expected a class"),
        ('IF job = "cook THEN accept\nELSE refuse', 1, '"cook THEN accept', "not closed"),
        ("IF job > cook THEN accept\nELSE refuse", 1, "job", "no order"),
        ("IF band > 40 THEN accept\nELSE refuse", 1, "40", "cuts the one from 30 to 50"),
        ("IF age > 4 AND job = cook OR age > 9 THEN accept\nELSE refuse", 1, "OR", "add brackets"),
        ('IF contains "a" THEN accept\nELSE refuse', 1, '"a"', "reads no text"),
        ("IF age > 4:\nELSE refuse", 1, "IF", "no rule indented under it"),
        ("IF age > 4:\n    IF age > 5 THEN accept\n  IF age > 6 THEN accept\nELSE refuse", 3, "IF", "unclear"),
        ("IF age > 4 THEN go to part 1\nELSE refuse", 1, "1", "only to a later part"),
        ("IF age > 4 THEN accept\n... cut short: these are the first 1 of 2 rules.", 2, ".", "limit="),
        ("+1 age <= 50\n+1 and per unit of age below 39\nAbove 1: accept\nOtherwise: refuse", 2, "39", "same thresh"),
        ("+1 age > 50\nAbove 1: accept\nOtherwise: refuse\n+2 job = cook", 4, "+", "has ended"),
        ("accept starts at 1\naccept starts at 2", 2, "accept", "named twice"),
        ("IF __import__('os').getcwd() > 1 THEN accept\nELSE refuse", 1, "(", "expected a comparison"),
    ],
)
def test_an_error_names_the_line_and_the_word(text, line, word, message):
    with pytest.raises(InputError, match=re.escape(f"line {line}, at {word!r}") + ".*" + re.escape(message)):
        parse(text, model, X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sport: match 3, world cup 2", "at 'world'.*phrase in double quotes"),
        ("sport: match 3\n\nbusiness: shares", "line 3, at 'shares'.*expected points"),
        ("sport: match 3\n\nA word is a run of letters.\nbusiness: shares 2", "line 4.*has ended"),
        ('sport: "a, b" 3', "punctuation"),
        ('IF count("match") > 1 THEN sport ELSE business', r'measure a word as has\("match"\)'),
        ('IF txet contains "a" THEN sport ELSE business', "did you mean text?"),
        ("sport: win 3\n\nWords with the same stem (Snowball, english) count as one.", "the words are stems"),
    ],
)
def test_errors_about_words(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, topic, TEXTS)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("age > 30 AND age <= 20", "no row can meet this rule"),
        ("age > 60 AND job = cook", "no row can reach this rule, because line 1 takes"),
        ("age <= 10", "no row of the data"),
    ],
)
def test_a_rule_without_rows_is_kept_and_pointed_out(rule, message):
    with pytest.warns(RulesWarning, match=f"line 2, at 'IF'.*{message}"):
        rules = parse(f"IF age > 50 THEN accept\nIF {rule} THEN accept\nELSE refuse", model, X)
    assert rules.to_frame()["coverage"].tolist() == [0.25, 0, 0.75]


def test_a_forgotten_threshold_is_pointed_out():
    def risk(rows):
        return rows["age"].to_numpy() / 100

    text = rulelens.extract(risk, X, method="cart", output="probabilities", threshold=0.35).to_text()
    with warnings.catch_warnings(action="error"):
        assert parse(text, risk, X, output="probabilities", threshold=0.35).to_text() == text
    with pytest.warns(RulesWarning, match="another decision"):
        parse(text, risk, X, output="probabilities")


def test_a_text_file_is_not_a_rules_file(tmp_path):
    path = tmp_path / "rules.txt"
    path.write_text("ALWAYS accept")
    with pytest.raises(InputError, match="rulelens parse"):
        rulelens.load(path)
    with pytest.raises(InputError, match="read_text"):
        parse(path, model, X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(" " * (limits.MAX_CHARACTERS + 1), "more than 5,000,000 characters", id="size"),
        pytest.param("a\n" * (limits.MAX_LINES + 1), "more than 100,000 lines", id="lines"),
        pytest.param("IF " + "a " * 100_000, "expected a column", id="name"),
        pytest.param("IF " + "(" * 100_000, "at most 20 deep", id="brackets"),
        pytest.param("IF " + "not " * 100_000, "at most 20 deep", id="negations"),
        pytest.param("IF " + "at least 1 of {" * 10_000, "at most 20 deep", id="sets"),
        pytest.param("IF " + "[" * 100_000, "at most 20 deep", id="indicators"),
        pytest.param("".join(" " * depth + "IF age > 1:\n" for depth in range(500)), "at most 60 deep", id="blocks"),
        pytest.param("IF " + '"\\' * 100_000, "line 1", id="escapes"),
        pytest.param("", "expected rules", id="nothing"),
    ],
)
def test_caps_are_checked_before_the_model_is_asked(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, model=None, X=None)


PIECES = [
    *("IF", "ELSE", "THEN", "AND", "OR", "not", "in", "is", "missing", "or missing", "at least", "of", "go to part"),
    *("Part", "Above", "Otherwise", "per unit of", "below", "starts at", "and", "contains", "mentions", "has", "false"),
    *("age", "job", "nurse", "yes", "no", "0", "2", "1.", "1e308", "inf", "\n", "\n\n", "\t", "\0", "\ud800", "é"),
    *"()[]{}<>=*+-:,.%#\"'\\“",
]


@pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")
@settings(max_examples=150)
@given(
    form=st.sampled_from(["nested", "dag", "score", "three_scores"]),
    edits=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 4), st.sampled_from(["", *PIECES])), max_size=4),
)
def test_damaged_text_is_read_or_refused_with_its_line(forms, form, edits):
    rules = getattr(forms, form)
    pieces = re.findall(r"\w+ *|\W", rules.to_text())
    for position, length, piece in edits:
        start = position % len(pieces)
        pieces[start : start + length] = [piece + " "]
    try:
        graph = reading_of(read_document("".join(pieces)), rules.schema, rules.classes_).graph
    except InputError as error:
        assert re.match(r"line \d+, at ", str(error))
    else:
        assert set(graph.features) <= {0, 1, 2}
