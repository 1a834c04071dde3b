"""Reasons, counterfactuals and the audit for a model that reads strings."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import rulelens
from rulelens.rules.conditions import Literal, Threshold
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.schema import Schema
from rulelens.schema.vocabulary import Analyser, Vocabulary

POINTS = {"great": 3, "fine": 1.5, "dull": -4, "slow": -1.5}
rng = np.random.default_rng(0)
TEXTS = [f"Zorro is a {' and '.join(rng.choice([*POINTS, 'long'], rng.integers(1, 4), False))} film" for _ in range(80)]


class Critic:
    """Likes a text by its words, and keeps all that it was asked."""

    def __init__(self):
        self.asked = []

    def __call__(self, texts):
        assert all(isinstance(text, str) for text in texts)
        self.asked += list(texts)
        odds = np.array([sum(points for word, points in POINTS.items() if word in text) - 1 for text in texts])
        return special.expit(np.column_stack([-odds, odds]))


def rules_on(vocabulary, word):
    schema, matrix = Schema.infer(TEXTS, vocabularies=[vocabulary])
    test = Literal(Threshold(vocabulary.words.index(word), 0.0))
    graph = Graph.from_list([Rule((test,), Leaf(1)), Rule((), Leaf(0))])
    labels = Critic()(TEXTS).argmax(axis=1)
    return rulelens.RuleSet.with_support(graph, schema, np.array(["bad", "good"], object), matrix, labels)


RULES = rules_on(Vocabulary.of_presence("text", [*POINTS, "long", "film", "dull film"]), "great")


def test_reasons_are_the_words_that_the_model_misses():
    critic = Critic()
    texts = pd.Series(["A great but slow, dull film", "great film, fine", "A film", None], index=[5, 6, 7, 8])
    found = rulelens.reasons(RULES, critic, texts)
    assert found.index.tolist() == [5, 6, 7, 8] and found["label"].tolist() == ["bad", "good", "bad", "bad"]
    assert found["reasons"].tolist() == [
        ['text contains "dull"', 'text contains "slow"'],
        ['text contains "great"', 'text contains "fine"'],
        ['text does not contain "great"'],
        ['text does not contain "great"'],
    ]
    assert len(critic.asked) == len(set(critic.asked))


def test_a_word_that_the_vocabulary_lacks_is_a_reason_and_can_be_dropped():
    X = pd.DataFrame({"title": ["long", "so long"], "text": ["great", "fine"]})
    vocabularies = [Vocabulary.of_presence("title", ["long"]), Vocabulary.of_presence("text", ["great"])]
    schema, matrix = Schema.infer(X, vocabularies=vocabularies)
    graph = Graph.from_list([Rule((Literal(Threshold(1, 0.0)),), Leaf(1)), Rule((), Leaf(0))])
    rules = rulelens.RuleSet.with_support(graph, schema, RULES.classes_, matrix, np.array([1, 0]))

    def critic(rows):
        return Critic()(rows["title"] + " " + rows["text"])

    row = {"title": "A dull one", "text": "great, but slow"}
    found = rulelens.reasons(rules, critic, row).iloc[0]
    assert (found["reasons"], found["rules_agree"]) == (['title contains "dull"', 'text contains "slow"'], False)
    changed = rulelens.counterfactual(rules, row, critic)
    assert (changed.row["title"].tolist(), changed.rule) == (["A one"], 'text contains "great"')


def test_a_stem_is_named_as_the_text_has_it():
    stems = Vocabulary("text", Analyser(language="english"), ("dull", "great"), ("dull", "great"), (1.0, 1.0))
    found = rulelens.reasons(rules_on(stems, "great"), Critic(), ["Such dullness"])
    assert found["reasons"].tolist() == [['text contains "dullness"']]


def test_a_counterfactual_is_an_edited_text():
    critic = Critic()
    found = rulelens.counterfactual(RULES, "A slow, dull plot.", critic)
    assert found.confirmed and critic(found.row).argmax() == 1 and found.row[0].endswith("plot.")
    assert found.change == {"text:great": (0, 1), "text:dull": (1, 0)}
    assert rulelens.explain(RULES, "A film", critic)["edited_text"].tolist() == ["A film, great"]
    assert rulelens.counterfactual(RULES, "A dull film", critic, directions={"text": -1}) is None


@pytest.mark.parametrize("max_queries", [None, 150])
def test_counterexamples_are_edited_texts_that_the_page_does_not_hold(max_queries):
    critic = Critic()
    audit = rulelens.audit(RULES, critic, TEXTS, max_queries=max_queries)
    assert len(set(critic.asked)) == len(critic.asked) <= (max_queries or np.inf)
    edited = audit.counterexample_rows
    assert edited and all(text.startswith("Zorro is a") for text in edited)
    assert (RULES.classes_[critic(edited).argmax(axis=1)] != RULES.predict(edited)).all()
    assert "Zorro" not in audit.to_html(rows=True) and ('add "' in str(audit) or 'drop "' in str(audit))
