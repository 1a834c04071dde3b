import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
import torch
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC

import rulelens
from rulelens.errors import InputError, NotApplicableError, RulesWarning
from rulelens.networks.options import ModelOptions
from rulelens.networks.problem import Problem
from rulelens.networks.text import TextModel, remembering
from rulelens.networks.text.budget import max_queries_at
from rulelens.schema.words import phrases_in, words_in


def likes(text):
    return "good" in words_in(text) and "not good" not in phrases_in(text)


class Spy:
    """A model of strings that notes what it has answered, and fails on the batches that ``fails`` picks."""

    def __init__(self, fails=lambda texts, call: False):
        self.fails = fails
        self.calls = 0
        self.given = 0
        self.answered = []

    def __call__(self, texts):
        assert all(type(text) is str for text in texts)
        self.calls += 1
        self.given += len(texts)
        if self.fails(texts, self.calls):
            raise RuntimeError("out of memory")
        self.answered += list(texts)
        return ["yes" if likes(text) else "no" for text in texts]


def edits(problem, count, origins=None):
    origins = problem.network.origins if origins is None else origins
    return problem.network.edits(origins, count, np.random.default_rng(0))


def likes_encoded(problem, rows):
    good, not_good = (rows[:, [problem.schema.names.index(f"text:{term}")]].toarray() for term in ("good", "not good"))
    return ((good > 0) & (not_good == 0)).ravel()


def test_rules_find_a_phrase_take_raw_text_and_store_no_document(reviews, tmp_path):
    rules = rulelens.extract(Spy(), reviews, "cart")
    assert rules.predict(["So GOOD!", "not good", "not. good", None, ""]).tolist() == ["yes", "no", "yes", "no", "no"]
    assert rulelens.evaluate(rules, Spy(), ["good", "it is not good", None]).fidelity == 1
    rules.save(tmp_path / "rules.json")
    assert not any(f"name{index}" in (tmp_path / "rules.json").read_text() for index in range(200))


@pytest.mark.parametrize("form", [list, np.array, pd.Series, lambda texts: pd.DataFrame({"body": texts})])
def test_a_function_gets_the_form_that_the_user_gave(reviews, form):
    X = form(reviews)

    def model(rows):
        assert type(rows) is type(X)
        return [float(likes(text)) for text in np.ravel(rows)]

    problem = Problem.of(model, X)
    assert problem.labels.tolist() == list(map(likes, reviews))
    assert edits(problem, 50)[0].shape[0] == 50


def test_edits_are_encoded_as_the_model_saw_them_and_use_only_the_given_rows(reviews):
    spy = Spy()
    problem = Problem.of(spy, reviews)
    rows, probabilities = edits(problem, 500, origins=np.arange(20))
    assert rows.shape[0] == 500
    np.testing.assert_array_equal(probabilities.argmax(axis=1), likes_encoded(problem, rows))
    assert (rows != problem.schema.encode(spy.answered[200:])).nnz == 0
    assert set(" ".join(spy.answered[200:]).split()) <= set(" ".join(reviews[:20]).split())


def test_few_short_texts_run_out_of_edits():
    problem = Problem.of(Spy(), ["good a", "a b", "b good"])
    assert 0 < edits(problem, 5000)[0].shape[0] < 200


def test_no_text_is_asked_twice_and_a_missing_one_is_empty(reviews):
    spy = Spy()
    problem = Problem.of(spy, [*reviews, *reviews, None, "", np.nan])
    first, _ = edits(problem, 300)
    again, _ = edits(problem, 300)
    problem.network.probabilities(problem.rows[:50])
    assert len(problem) == 403 and (first != again).nnz == 0
    assert len(spy.answered) == len(set(spy.answered)) == 501


def test_a_budget_below_the_rows_takes_a_sample(reviews):
    spy = Spy()
    problem = Problem.of(spy, reviews, max_queries=120)
    sample = [reviews[position] for position in problem.network.origins]
    assert sorted(spy.answered) == sorted(sample) and len(sample) == 120 and max(problem.network.origins) > 150
    assert problem.labels.tolist() == list(map(likes, sample))
    assert edits(problem, 10)[0].shape[0] == 0


def test_a_budget_bounds_edits_and_queries(reviews):
    spy = Spy()
    problem = Problem.of(spy, reviews, max_queries=260)
    with pytest.raises(NotApplicableError, match="max_queries"):
        problem.network.probabilities(problem.rows[:100] + problem.rows[100:])
    edits(problem, 1000)
    assert spy.given == 260 and problem.network.queries_left == 0


def test_the_recorded_budget_repeats_a_run(reviews):
    by_default, repeated = Spy(), Spy()
    problem = Problem.of(by_default, reviews)
    assert problem.network.output.max_queries == 200 + 20_000
    edits(problem, 100)
    edits(Problem.of(repeated, reviews, max_queries=20_200), 100)
    assert (by_default.answered, by_default.calls) == (repeated.answered, repeated.calls)


def test_the_default_budget_follows_from_speed_only_for_a_slow_model():
    assert max_queries_at(1e-6, 5000, None) == max_queries_at(1e-3, 5000, None) == 105_000
    assert max_queries_at(0.025, 5000, None) == 13_000
    assert max_queries_at(0.025, 5000, time_limit=10) == 200


def test_any_encoded_row_is_answered_by_an_edited_text(reviews):
    spy = Spy()
    problem = Problem.of(spy, reviews)
    rng = np.random.default_rng(0)
    mixed = [" ".join(rng.choice(" ".join(reviews[:8]).split(), 6)) for _ in range(100)]
    rows = problem.schema.encode([*mixed, ""])
    np.testing.assert_array_equal(problem.network.labels(rows), likes_encoded(problem, rows))
    asked = {tuple(row) for row in problem.schema.encode(spy.answered).toarray()}
    assert np.mean([tuple(row) in asked for row in rows.toarray()]) > 0.95

    phrase_alone = np.eye(len(problem.schema))[[problem.schema.names.index("text:not good")]]
    problem.network.labels(phrase_alone)
    assert "not good" in spy.answered[-1]


def test_a_method_that_makes_its_own_queries_works(reviews):
    rules = rulelens.extract(Spy(), reviews, "trepan", max_rules=3, min_samples=50)
    assert rulelens.evaluate(rules, Spy(), reviews).fidelity == 1


def test_a_batch_that_fails_once_loses_nothing(reviews):
    spy = Spy(lambda texts, call: call == 3)
    assert len(Problem.of(spy, reviews)) == 200
    assert sorted(spy.answered) == sorted(reviews)


def test_a_text_that_the_model_cannot_take_costs_only_itself(reviews):
    def fails(texts, call):
        return reviews[7] in texts

    with pytest.warns(RulesWarning, match="199 of the 200 rows, because .*RuntimeError: out of memory"):
        rules = rulelens.extract(Spy(fails), reviews, "cart")
    with pytest.raises(InputError, match=r"1 of 200 texts, first for the one at position 7: .*out of memory"):
        rulelens.evaluate(rules, Spy(fails), reviews)


def test_a_model_that_goes_down_keeps_what_it_has_answered(reviews):
    spy = Spy(lambda texts, call: len(spy.answered) > 400)
    problem = Problem.of(spy, reviews)
    with pytest.warns(RulesWarning, match="out of memory"):
        rows, _ = edits(problem, 5000)
    assert rows.shape[0] == len(spy.answered) - 200 > 200 and spy.calls < 40


def test_a_query_that_fails_keeps_the_answer_of_its_real_text(reviews):
    problem = Problem.of(Spy(lambda texts, call: not set(texts) <= set(reviews)), reviews)
    queries = problem.rows[:4].toarray()
    queries[:, problem.schema.names.index("text:the")] = 1 - queries[:, problem.schema.names.index("text:the")]
    with pytest.warns(RulesWarning, match="answer of the text that they were made from, because .*out of memory"):
        np.testing.assert_array_equal(problem.network.labels(queries), problem.labels[:4])


def test_an_edit_of_a_class_that_no_real_text_has_is_left_out(reviews):
    problem = Problem.of(lambda texts: [str(likes(text)) if "name" in text else "unsure" for text in texts], reviews)
    rows, probabilities = edits(problem, 200)
    assert problem.classes.tolist() == ["False", "True"] and 0 < rows.shape[0] < 200
    np.testing.assert_array_equal(probabilities.argmax(axis=1), likes_encoded(problem, rows))


def test_the_classes_of_labels_come_from_all_batches(reviews):
    problem = Problem.of(lambda texts: [text if text in reviews[150:152] else "other" for text in texts], reviews)
    assert np.bincount(problem.labels).tolist().count(1) == 2


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (Spy(lambda texts, call: True), ["a b", "a c"], "the model fails on .*out of memory"),
        (Spy(), ["", None], "no word recurs"),
        (lambda texts: [0.2 for _ in texts], pd.DataFrame({"t": ["a b c", "a b d"]}), r"give X\['t'\]"),
        (make_pipeline(CountVectorizer(), LinearSVC()), ["a b", "a c"], "not fitted"),
        (lambda text: "a" in text.split(), ["a b", "a c"], "if it takes one, give lambda texts"),
        (LinearSVC().fit(np.eye(2), [0, 1]), ["a b", "a c"], "texts alone.*make_pipeline"),
        (Spy(), pd.DataFrame([["a b c", "a b d"]], columns=["t", "t"]), "more than one column is named 't'"),
    ],
)
def test_bad_input(model, X, message):
    with pytest.raises(InputError, match=message):
        Problem.of(model, X)


def test_a_remembered_model_answers_for_several_problems(reviews):
    spy = Spy()
    shared = remembering(spy, reviews, ModelOptions())
    Problem.of(shared, reviews[:150])
    problem = Problem.of(shared, pd.DataFrame({"text": reviews[100:], "label": 1}), max_queries=60)
    assert isinstance(shared, TextModel) and shared.asked == spy.given == 200
    assert (len(problem), problem.network.queries_left) == (100, 10)


@pytest.mark.parametrize(
    "steps",
    [
        (TfidfVectorizer(ngram_range=(1, 2)), LinearSVC()),
        (make_union(CountVectorizer(), CountVectorizer(analyzer="char")), LogisticRegression()),
        (FunctionTransformer(lambda texts: [text.lower() for text in texts]), CountVectorizer(), LogisticRegression()),
    ],
)
def test_a_pipeline_of_strings_gets_the_text_column_of_a_table(reviews, steps):
    model = make_pipeline(*steps).fit(reviews, list(map(likes, reviews)))
    for X in reviews, pd.DataFrame({"stars": 3, "body": reviews, "site": "web"}), pl.DataFrame({"body": reviews}):
        problem = Problem.of(model, X)
        assert len(problem.schema.columns) == 1
        np.testing.assert_array_equal(problem.classes[problem.labels], model.predict(reviews))
    with pytest.raises(InputError, match=r"one text for a row.*X\['title'\]"):
        Problem.of(model, pd.DataFrame({"title": reviews, "body": reviews}))


@pytest.fixture(scope="module")
def table(reviews):
    rng = np.random.default_rng(0)
    columns = {"shop": rng.choice([10, 20], 200), "body": reviews, "stars": rng.integers(1, 6, 200)}
    return pd.DataFrame(columns | {"note": [f"secret remark {index}" for index in range(200)]}, index=range(5, 205))


def approves(rows):
    return rows["body"].map(lambda text: "bad" not in text.split()) & (rows["stars"] > 2)


@pytest.mark.parametrize("kind", ["function", "pipeline", "file"])
def test_text_beside_other_columns(table, kind, tmp_path):
    model = approves
    if kind != "function":
        steps = [(CountVectorizer(), "body"), (OneHotEncoder(), ["shop"]), ("passthrough", ["stars"])]
        model = make_pipeline(make_column_transformer(*steps), LogisticRegression(C=100, max_iter=500))
        model.fit(table, approves(table))
    if kind == "file":
        skops.io.dump(model, tmp_path / "model.skops")
        model = tmp_path / "model.skops"
    rules = rulelens.extract(model, table, "cart")
    assert rules.predict(table).tolist() == approves(table).tolist()
    assert rulelens.evaluate(rules, model, table[:3]).fidelity == 1
    assert "secret" not in str(rules.schema.to_dict())
    assert (rules.schema[0].kind == "category") == (kind != "function")


def test_queries_set_the_other_cells_too(table):
    problem = Problem.of(approves, table)
    bad = problem.schema.names.index("body:bad")
    changed = problem.rows[:40].toarray()
    changed[:, 1] = 6 - changed[:, 1]
    changed[::2, bad] = 1 - changed[::2, bad]
    rows, probabilities = edits(problem, 200)
    for matrix, labels in (rows.toarray(), probabilities.argmax(axis=1)), (changed, problem.network.labels(changed)):
        np.testing.assert_array_equal(labels, (matrix[:, bad] == 0) & (matrix[:, 1] > 2))


def test_a_function_that_ignores_the_text_gets_no_words(table):
    problem = Problem.of(lambda rows: rows["stars"] > 2, table)
    assert (problem.schema.vocabularies, problem.schema.hidden) == ((), ["body", "note"])


def test_a_function_that_reads_one_row_in_a_hundred_gets_words(table):
    problem = Problem.of(lambda rows: (rows["stars"] > 2) ^ rows["body"].str.endswith(("name7", "name8")), table)
    assert [vocabulary.column for vocabulary in problem.schema.vocabularies] == ["body"]


def test_a_step_of_the_users_may_pick_the_text_column(table):
    model = make_pipeline(FunctionTransformer(lambda rows: rows["body"]), CountVectorizer(), LogisticRegression())
    problem = Problem.of(model.fit(table, approves(table)), table)
    assert [vocabulary.column for vocabulary in problem.schema.vocabularies] == ["body"]


def test_saved_predictions_give_word_rules(reviews):
    rules = rulelens.extract(np.array(list(map(likes, reviews))), reviews, "cart")
    assert rules.predict(["good", "not good"]).tolist() == [True, False]


def test_a_module_of_strings_is_asked_without_dropout_and_left_as_it_was(reviews):
    class Module(torch.nn.Dropout):
        def forward(self, texts):
            return super().forward(torch.tensor([[-1.0, 2.0 if likes(text) else -2.0] for text in texts]))

    module = Module()
    assert Problem.of(module, reviews).labels.tolist() == list(map(likes, reviews))
    assert module.training
