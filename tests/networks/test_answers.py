"""Scores are found in any answer, and predictions or a budget stand in for a model that answers freely."""

from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy import special
from sklearn.base import BaseEstimator, RegressorMixin

import rulelens
from rulelens import InputError, NotApplicableError
from rulelens.networks.oracle import Oracle
from rulelens.networks.problem import Problem
from rulelens.schema.user_rows import UserRows

X = np.random.default_rng(0).normal(size=(100, 3))
Y = (X[:, 0] > 0) * 1
WORDS = np.array(["no", "yes"])
Result = namedtuple("Result", "hidden logits")


def shares(rows):
    return special.softmax(np.asarray(rows)[:, :1] * [-1, 1], axis=1)


def ranking(row):
    return sorted([{"label": "no", "score": row[0]}, {"label": "yes", "score": row[1]}], key=lambda it: -it["score"])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda scores, hidden: (scores, hidden),
        lambda scores, hidden: (scores.mean(), scores, None),
        lambda scores, hidden: (scores, hidden[:, 0]),
        lambda scores, hidden: {"hidden": hidden, "logits": scores, "loss": scores.mean()},
        lambda scores, hidden: {"anything": scores},
        lambda scores, hidden: {"logits": scores[:, 1]},
        lambda scores, hidden: Result(hidden, scores),
        lambda scores, hidden: SimpleNamespace(logits=scores),
        lambda scores, hidden: scores.bfloat16(),
        lambda scores, hidden: scores[:, :, None],
        lambda scores, hidden: list(scores.detach().numpy()),
    ],
)
def test_scores_are_found_in_tuples_dicts_and_tensors(wrap):
    def model(rows):
        inputs = torch.tensor(rows, requires_grad=True)
        return wrap(inputs[:, :1] * torch.tensor([-1, 1]), inputs)

    problem = Problem.of(model, X)
    assert problem.labels.tolist() == Y.tolist()
    for count in 1, 2, 3:
        assert problem.network.labels(X[:count]).tolist() == Y[:count].tolist()


@pytest.mark.parametrize(
    "wrap",
    [
        ranking,
        lambda row: ranking(row)[0],
        lambda row: ranking(row)[:1],
        lambda row: {"yes": row[1], "no": row[0]},
    ],
)
def test_a_record_for_each_row_names_the_classes(wrap):
    problem = Problem.of(lambda rows: [wrap(row) for row in shares(rows)], X)
    assert problem.classes[problem.labels].tolist() == WORDS[Y].tolist()


@pytest.mark.parametrize(
    ("model", "cause", "remedy"),
    [
        (lambda rows: (rows, shares(rows)), r"3, 2 values.*classes=", {"classes": [0, 1]}),
        (lambda rows: {"a": rows, "b": shares(rows)}, r"'a', 'b'.*label=", {"label": "b"}),
        (lambda rows: [rows, shares(rows)], r"several labels.*label=", {"label": 1}),
        (lambda rows: tuple(shares(rows).T), r"several labels.*label=", {"label": 1}),
    ],
)
def test_parts_that_could_each_be_the_scores_are_not_guessed(model, cause, remedy):
    with pytest.raises(InputError, match=cause):
        rulelens.extract(model, X, "cart")
    rules = rulelens.extract(model, X, "cart", **remedy)
    assert rulelens.evaluate(rules, model, X, Y).network_accuracy == 1


class Probabilities:
    def predict_proba(self, rows):
        return shares(rows)


class Labels(RegressorMixin, BaseEstimator):
    def predict(self, rows):
        return WORDS[shares(rows).argmax(axis=1)]


class Cautious(Probabilities):
    def predict(self, rows):
        return WORDS[(shares(rows)[:, 1] > 0.8) * 1]


class CautiousWithClasses(Cautious):
    classes_ = WORDS


class ScoresTwice(Probabilities):
    predict = Probabilities.predict_proba


@pytest.mark.parametrize(
    ("model", "decisions"),
    [
        (Probabilities(), Y),
        (ScoresTwice(), Y),
        (Labels(), WORDS[Y]),
        (Cautious(), Cautious().predict(X)),
        (CautiousWithClasses(), Cautious().predict(X)),
    ],
)
def test_any_object_is_explained_by_its_own_decision(model, decisions):
    rules = rulelens.extract(model, X, "cart")
    assert rules.predict(X).tolist() == decisions.tolist()
    assert rulelens.evaluate(rules, model, X).fidelity == 1
    assert vars(model) == {}


def test_an_object_takes_several_inputs():
    model = SimpleNamespace(predict_proba=lambda first, others: shares(first))
    inputs = (X[:, :1], X[:, 1:])
    rules = rulelens.extract(model, inputs, "cart")
    assert rulelens.evaluate(rules, model, inputs, Y).network_accuracy == 1


def test_a_failure_on_queries_is_not_put_down_to_the_users_rows():
    def model(rows):
        if not np.isin(rows, X).all():
            raise KeyError("unknown value")
        return shares(rows)

    with pytest.raises(InputError, match=r"unknown value.*not your rows, but queries"):
        Problem.of(model, X).network.probabilities(X + 1)


def test_a_class_is_not_taken_for_a_model():
    with pytest.raises(InputError, match="not the class Labels"):
        rulelens.extract(Labels, X, "cart")


@pytest.mark.parametrize(
    "saved",
    [WORDS[Y], WORDS[Y].tolist(), pd.Series(WORDS[Y], dtype="category"), pl.DataFrame(shares(X), ["no", "yes"])],
)
def test_saved_predictions_stand_in_for_the_model(saved):
    rules = rulelens.extract(saved, X, "cart")
    assert rules.predict(X).tolist() == WORDS[Y].tolist()
    assert rulelens.evaluate(rules, saved[:10], X[:10]).fidelity == 1
    network = Problem.of(saved, X).network
    assert network.queries_left == 0
    with pytest.raises(NotApplicableError, match="give the model itself"):
        network.probabilities(X + 1)


def test_saved_predictions_of_texts_give_word_rules():
    texts = [f"a {word} film, take {number}" for number in range(20) for word in ("dull", "great")]
    rules = rulelens.extract(["bad", "good"] * 20, texts, "cart")
    assert rules.predict(["what a great film", "what a dull film"]).tolist() == ["good", "bad"]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (Y[:99], "99 saved predictions for 100 rows"),
        (np.where(Y, np.nan, 0.3), "missing"),
        (pd.Series(Y)[::-1], r"another order.*\.loc"),
    ],
)
def test_saved_predictions_that_do_not_match_the_rows(saved, cause):
    with pytest.raises(InputError, match=cause):
        rulelens.extract(saved, pd.DataFrame(X), "cart")


def test_max_queries_counts_the_users_rows_and_every_query():
    asked = []

    def model(rows):
        asked.append(len(rows))
        return shares(rows)

    with pytest.raises(InputError, match="max_queries=99 is fewer than the 100 rows"):
        Problem.of(model, X, max_queries=99)
    problem = Problem.of(model, X, max_queries=130)
    problem.network.probabilities(X[:30])
    with pytest.raises(NotApplicableError, match="1 more row, but max_queries=130 leaves 0"):
        problem.network.probabilities(X[:1])
    assert (len(problem.probabilities), asked) == (100, [100, 30])


def test_an_oracle_keeps_to_the_remembered_budget_and_asks_no_text_twice():
    asked = []

    def model(texts):
        asked.extend(texts)
        return ["great" in text for text in texts]

    texts = [f"a {word} film, take {number}" for number in range(20) for word in ("dull", "great")]
    rules = rulelens.extract(model, texts, "cart", max_queries=50)
    asked.clear()
    oracle = Oracle(rules, model)
    oracle.answers(texts)
    rows = UserRows(texts, rules.schema, rules.schema.encode(texts))
    without_words = rows.matrix[:4] * 0
    for _ in range(2):
        _, probabilities = oracle.on_edits(rows, np.arange(4), without_words)
    assert not probabilities.argmax(axis=1).any()
    assert len(asked) == len(set(asked)) == 40 + 50 - oracle.queries_left
