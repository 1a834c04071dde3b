"""The default rules for text: planted word lists come back, and no rule reads a word's weight."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import rulelens
from rulelens.extractors.distill.words.mentions import _places_and_gains
from rulelens.extractors.distill.words.points import _outcomes
from rulelens.rules.conditions import Threshold, WeightedSum, atoms, mentions

QUICK = 0.1
WORDS = [f"w{index}" for index in range(80)]


def documents(row_count, seed):
    return sparse.random_array((row_count, len(WORDS)), density=0.1, rng=np.random.default_rng(seed), format="csr")


def present(rows):
    return (rows > 0).toarray().astype(int)


def extract(model, **options):
    return rulelens.extract(model, documents(1500, 0), feature_names=WORDS, effort=QUICK, **options)


def fidelity(rules, model):
    rows = documents(3000, 1)
    return np.mean(rules.predict(rows) == model(rows))


def topics(rows):
    has = present(rows)
    return np.select([has[:, :3].any(axis=1), has[:, 3:7].any(axis=1)], ["sport", "business"], "other")


def sentiment(rows):
    return np.where(present(rows)[:, :10] @ [3, 2, 2, 1, 1, -3, -2, -2, -1, -1] > 0, "good", "bad")


def by_weight(rows):
    return (rows @ np.random.default_rng(2).normal(size=(len(WORDS), 3))).argmax(axis=1)


def test_keywords_come_back_as_mentions_any_of():
    rules = extract(topics)
    assert fidelity(rules, topics) == 1
    assert [set(mentions(condition)) for condition in rules.graph.conditions] == [{0, 1, 2}, {3, 4, 5, 6}]
    assert rules.to_text().count("mentions any of") == 2


def test_planted_points_come_back_as_a_word_list():
    rules = extract(sentiment, max_length=10)
    assert fidelity(rules, sentiment) > 0.995
    bad, good = rules.graph.score.totals
    assert good.lines[0].feature == 0
    assert {line.feature for line in good.lines} == {0, 1, 2, 3, 4}
    assert {line.feature for line in bad.lines} == {5, 6, 7, 8, 9}
    assert all(line.points in range(1, 10) for line in rules.graph.score.all_lines())


def test_words_that_must_meet_come_back_as_a_rule():
    def model(rows):
        has = present(rows)
        return has[:, 0] != has[:, 1]

    assert fidelity(extract(model), model) == 1


@pytest.mark.parametrize(
    "options", [{}, {"form": "list"}, {"form": "tree"}, {"max_terms": 1}, {"max_rules": 4}], ids=str
)
def test_no_form_reads_the_weight_of_a_word(options):
    rules = extract(by_weight, **options)
    assert fidelity(rules, by_weight) > 0.45
    for condition in rules.graph.conditions:
        terms = condition.sum.inputs if isinstance(condition, WeightedSum) else atoms(condition)
        assert all(isinstance(term, Threshold) and term.value == 0 for term in terms)
    if not options:
        assert rules.size.length <= 20 * 3


def test_budgets_of_rules_and_terms_hold_within_a_length():
    rules = extract(by_weight, max_length=30, max_rules=3, max_terms=4)
    assert rules.size.rule_count == 3
    assert max(len(mentions(condition)) for condition in rules.graph.conditions) == 4


def test_a_measurement_among_the_words_keeps_its_values():
    ages = np.random.default_rng(3).integers(18, 80, (1500, 1))
    rows = sparse.hstack([documents(1500, 0), ages], format="csr")

    def model(rows):
        values = rows.toarray()
        return (values[:, -1] > 50) & (values[:, 0] == 0)

    rules = rulelens.extract(model, rows, feature_names=[*WORDS, "age"], effort=QUICK)
    assert (rules.predict(rows) == model(rows)).all()
    assert rules.size.length == 2


def test_a_number_beside_many_words_gets_its_exact_threshold():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(1000, size=30)) for _ in range(600)]
    table = pd.DataFrame({"text": texts, "amount": rng.integers(100, size=600)})
    rules = rulelens.extract((table["amount"] > 80).to_numpy(), table, form="list", effort=QUICK)
    assert rules.size.length == 1
    assert (rules.predict(table) == (table["amount"] > 80)).all()


def test_a_phrase_is_one_item():
    rng = np.random.default_rng(0)
    fillers = ["the", "film", "was", "not", "good", "long", "plot", "and", "cast", "very"]
    texts = pd.Series([" ".join(rng.choice(fillers, 12)) for _ in range(600)])
    rules = rulelens.extract(lambda texts: ["not good" in text for text in texts], texts.tolist(), effort=QUICK)
    assert [rules.schema[feature].word for feature in rules.graph.features] == ["not good"]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.integers(2, 4))
def test_the_outcomes_of_a_change_of_points_match_a_recount(seed, class_count):
    rng = np.random.default_rng(seed)
    totals = rng.integers(0, 4, (40, class_count)).astype(np.int32)
    targets = rng.integers(0, class_count, 40).astype(np.int32)
    owner = int(rng.integers(class_count))
    changes = np.array([1, -1, -3])
    won, lost = _outcomes(np.arange(40, dtype=np.int32), targets, totals, owner, changes)

    was_right = totals.argmax(axis=1) == targets
    for index, change in enumerate(changes):
        is_right = (totals + change * (np.arange(class_count) == owner)).argmax(axis=1) == targets
        assert (won[index], lost[index]) == ((is_right & ~was_right).sum(), (was_right & ~is_right).sum())


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_the_gain_of_a_mentioned_word_matches_a_recount(seed):
    rng = np.random.default_rng(seed)
    has = rng.random((6, 50)) < 0.3
    targets = rng.integers(0, 3, 50).astype(np.int32)
    owners = rng.integers(0, 3, 5)
    entries = np.column_stack([np.arange(6), rng.integers(0, 4, 6)])

    def right_count(kept):
        places = np.where(has[kept[:, 0]], kept[:, 1:], 4).min(axis=0)
        return (owners[places] == targets).sum()

    presence = sparse.csr_array(has)
    order = np.argsort(-entries[:, 1])
    _, gains = _places_and_gains(presence.indptr, presence.indices, targets, owners, entries, order)
    assert gains.tolist() == [right_count(entries) - right_count(np.delete(entries, at, 0)) for at in range(6)]
