"""Rules over words, as a person reads them."""

import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from rulelens.exports.wording import literal_text
from rulelens.exports.words import Word
from rulelens.induction.thresholds import ThresholdPlacer
from rulelens.rules.conditions import Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.schema import Schema
from rulelens.schema.vocabulary import Analyser, Vocabulary

POSTS = pd.DataFrame({"text": ["The match, the cup!", "Shares are not good", "a coach", "Don't sell"]})
TERMS = ["coach", "cup", "match", "shares", "not good", "don't"]


def over(make, vocabulary, graph):
    return make.counted(graph, Schema.infer(POSTS, vocabularies=[vocabulary]), ["business", "sport"])


def listed(*points_by_feature):
    return tuple(ScoreLine(Literal(Threshold(feature, 0.0)), points) for feature, points in points_by_feature)


def if_any(*conditions):
    return Graph.from_list([*(Rule((Literal(test),), Leaf(1)) for test in conditions), Rule((), Leaf(0))])


@pytest.fixture(scope="module")
def word_lists(make):
    business = ClassScore(0, 1.0, listed((5, -1), (4, 2), (3, 4)))
    sport = ClassScore(1, 0.0, listed((0, 2), (1, 2), (2, 3)))
    return over(make, Vocabulary.of_presence("text", TERMS), Graph.from_score(Score((business, sport))))


@settings(max_examples=40)
@given(data=st.data())
def test_a_reader_with_a_document_gets_our_answer(make, read_aloud, data):
    rules, X = data.draw(make.over_words(["presence", "counts", "tfidf", "stems", "ngrams", "numbers"]))
    assert max(map(len, rules.to_text().splitlines())) <= 100
    assert read_aloud(rules, X[::3]) == rules.predict(X[::3]).tolist()


def test_word_lists_put_the_strongest_word_first(word_lists):
    assert word_lists.to_text().split("\n\n")[1].splitlines() == [
        '1. business (starts at 1): shares 4, "not good" 2, don\'t -1  (covers 50%, agrees 100%)',
        "2. sport: match 3, coach 2, cup 2  (covers 50%, agrees 100%)",
    ]
    assert word_lists.to_frame()["points"][2] == "start at 0; match 3, coach 2, cup 2"
    assert "match 3, coach 2, cup 2" in word_lists.to_svg()


def test_no_export_holds_a_document(word_lists):
    for export in word_lists.to_text(), word_lists.to_python(), word_lists.to_sql(engine="duckdb"):
        assert not any(text.lower() in export.lower() for text in POSTS["text"])


def test_words_keep_their_place_after_points_that_may_be_rounded(make):
    lines = (*listed((0, 1)), ScoreLine(Literal(Threshold(1, 0.0)), 0.1), *listed((2, 3)))
    graph = Graph.from_score(Score((ClassScore(0, 0.0, ()), ClassScore(1, 0.0, lines))))
    points = over(make, Vocabulary.of_presence("text", TERMS), graph).to_frame()["points"][2]
    assert points == 'start at 0; coach 1; +0.1 if text contains "cup"; +3 if text contains "match"'


@pytest.mark.parametrize(
    ("analyser", "term", "forms", "shown"),
    [
        (Analyser(language="english"), "share", ("share", "shares", "sharing"), "(shares, sharing)"),
        (Analyser("characters"), "atc", ("match",), "(as in match)"),
    ],
)
def test_a_stem_shows_its_forms_and_an_ngram_a_word(make, analyser, term, forms, shown):
    vocabulary = Vocabulary("text", analyser, (term,), (term,), (1.5,), forms=(forms,))
    score = Score((ClassScore(0, 1.0, ()), ClassScore(1, 0.0, listed((0, 2)))))
    word_list = over(make, vocabulary, Graph.from_score(score)).to_text()
    if analyser.language:
        assert f"sport: {term} 2" in word_list
        assert f'Other forms: "{term}" {shown}.' in word_list
    else:
        assert f"sport: {term} {shown} 2" in word_list
    assert f': "{term}" {shown}.' in over(make, vocabulary, if_any(Threshold(0, 0.0))).to_text()


def test_placeholders_are_explained(make):
    terms = ("cup", "<number>", "<rare>")
    vocabulary = Vocabulary("text", Analyser(numbers="replace"), terms, terms, (1.0, 1.0, 1.0))
    text = over(make, vocabulary, if_any(MofN(1, tuple(line.item for line in listed((1, 0), (2, 0)))))).to_text()
    assert 'text mentions any of {"<number>", "<rare>"}' in text
    assert "<number> is any word that holds a digit." in text
    assert "<rare> is any word that was rare or absent in training" in text


def test_tfidf_is_printed_as_a_ratio_of_counts():
    vocabulary = Vocabulary(
        "text", Analyser(), ("cup", "the"), ("cup", "the"), (1.3862943611198906, 0.6931471805599453)
    )
    schema, _ = Schema.infer(POSTS, vocabularies=[vocabulary])
    cup, the = vocabulary.weights
    assert literal_text(Literal(Threshold(0, 0.3 * cup)), schema) == 'ratio("cup") > 0.3'
    total = WeightedSum(Sum((0, 1), (5 / cup, -0.2 / the)), 1.5)
    assert literal_text(Literal(total), schema) == '5*ratio("cup") - 0.2*ratio("the") > 1.5'


@settings(max_examples=15)
@given(data=st.data())
def test_placing_thresholds_makes_ratios_short_and_moves_no_row(make, data):
    rules, X = data.draw(make.over_words(["tfidf"]).filter(lambda drawn: drawn[0].form != "score"))
    matrix = rules.schema.encode(X)
    placed = make.counted(
        ThresholdPlacer(rules.schema, matrix).place_all(rules.graph), (rules.schema, matrix), rules.classes_
    )
    assert placed.evaluator.positions(matrix).tolist() == rules.evaluator.positions(matrix).tolist()
    assert not re.search(r"\d{9}", placed.to_text())


@given(weight=st.floats(0.001, 12), top=st.integers(1, 60), count=st.integers(0, 60), shift=st.sampled_from([-1, 0, 1]))
def test_a_printed_limit_parts_the_ratios_as_its_threshold_does(weight, top, count, shift):
    threshold = count / top * weight * (1 + shift * 2**-52)
    limit = Word("w", "w", weight=weight).limit(threshold)
    assert all((other / top > limit) == (other / top * weight > threshold) for other in range(61))


def test_many_classes_are_wrapped_between_words(make, read_aloud):
    names = [f"word{'abcdefghijklmnopqrst'[number % 20] * (1 + number // 20)}" for number in range(400)]
    totals = [ClassScore(label, 0.0, listed(*((20 * row + label, 3) for row in range(20)))) for label in range(20)]
    rules = make.counted(Graph.from_score(Score(tuple(totals))), Schema.infer(sparse.eye_array(400), names), range(20))
    text = rules.to_text()
    assert max(map(len, text.splitlines())) <= 100
    assert all(f"{name} 3" in text for name in names)
    assert read_aloud(rules, pd.DataFrame(sparse.eye_array(3, 400).toarray(), columns=names)) == [0, 1, 2]
