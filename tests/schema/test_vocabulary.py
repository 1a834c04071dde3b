import json
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens.errors import InputError
from rulelens.schema.common_terms import presence_vocabulary
from rulelens.schema.vocabulary import RARE, Analyser, Corpus, Vocabulary
from rulelens.schema.words import count_terms, phrases_in, words_in


def terms(text, **settings):
    corpus = Corpus([text], Analyser(**settings))
    return dict(zip(corpus.terms, corpus.counts.toarray()[0], strict=True))


def test_words_are_lower_cased_and_lose_their_punctuation():
    assert terms("The cat, the CAT's (e-mail)!") == {"the": 2, "cat": 1, "cat's": 1, "e": 1, "mail": 1}


def test_vowel_signs_stay_in_their_word():
    assert terms("हिन्दी भाषा") == {"हिन्दी": 1, "भाषा": 1}


@pytest.mark.parametrize("language", ["czech", "cs"])
def test_czech_is_stemmed_before_its_accents_go(language):
    text = "Počítač počítače počítačích " + unicodedata.normalize("NFD", "počítačem")
    ((stem, count),) = terms(text, language=language).items()
    assert count == 4
    assert stem.startswith("pocit")


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ("keep", {"in": 1, "1,999.5": 1, "mp3": 1}),
        ("delete", {"in": 1}),
        ("replace", {"in": 1, "<number>": 2}),
    ],
)
def test_numbers(numbers, expected):
    assert terms("in 1,999.5 mp3", numbers=numbers, language="english") == expected


def test_character_ngrams():
    assert terms("Aa", unit="characters") == {"a": 2, "␣a": 1, "aa": 1, "a␣": 1, "␣aa": 1, "aa␣": 1}
    assert terms("1999", unit="characters", numbers="replace") == {"№": 1, "␣№": 1, "№␣": 1, "␣№␣": 1}
    assert terms("a r2", unit="characters", numbers="delete") == terms("a", unit="characters")


def test_an_unknown_language_lists_the_known_ones():
    with pytest.raises(InputError, match=r"klingon.*czech"):
        Analyser(language="klingon")


VOCABULARY = Vocabulary("text", Analyser(), ("a", "b", RARE), ("a", "b", RARE), (2.0, 3.0, 5.0))


@given(st.lists(st.lists(st.sampled_from("abcd"), max_size=8), min_size=1, max_size=5))
def test_transform_follows_the_formula(documents):
    expected = []
    for words in documents:
        counts = Counter(words)
        peak = max(counts.values(), default=1)
        expected.append([counts["a"] / peak * 2, counts["b"] / peak * 3, (counts["c"] + counts["d"]) / peak * 5])
    matrix = VOCABULARY.transform(" ".join(words) for words in documents)
    assert matrix.has_canonical_format
    np.testing.assert_array_equal(matrix.toarray(), expected)


@pytest.mark.parametrize("keep", [[0], [1, 2], [2]])
def test_a_stored_subset_keeps_its_values(keep):
    texts = ["a a a b c", None, "b d d", np.nan, ""]
    stored = Vocabulary.from_dict(json.loads(json.dumps(VOCABULARY.subset(keep).to_dict())))
    np.testing.assert_array_equal(stored.transform(texts).toarray(), VOCABULARY.transform(texts).toarray()[:, keep])


def test_a_damaged_vocabulary_is_refused():
    with pytest.raises(InputError, match="one word and weight per term"):
        Vocabulary.from_dict(VOCABULARY.to_dict() | {"weights": [1.0]})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Not\n  GOOD", ["not good"]),
        ("well-made film", ["well made", "made film", "well made film"]),
        ("not. good, at! all", []),
        ("not - good --bad", []),
        ("it’s 1.5 (m)", ["it's 1.5"]),
    ],
)
def test_a_phrase_has_only_spaces_or_a_hyphen_between_its_words(text, expected):
    assert phrases_in(text) == expected


TEXTS = st.lists(st.text("abA1 \n.-'é\u0301¨Σ", max_size=14), min_size=1, max_size=6)


@given(TEXTS, TEXTS, st.sampled_from(["keep", "replace", "delete"]))
def test_presence_in_many_texts_is_that_in_each_text(texts, others, numbers):
    def items(text):
        return {*words_in(text, numbers), *phrases_in(text, numbers)}

    known = sorted(set().union(*map(items, texts[::2] + others)))
    vocabulary = Vocabulary.of_presence("text", known, Corpus(others, Analyser(numbers=numbers)))
    matrix = vocabulary.transform(texts)
    assert matrix.has_canonical_format
    assert matrix.toarray().tolist() == [[float(term in items(text)) for term in known] for text in texts]


@given(TEXTS, st.sampled_from(["word", "characters"]), st.sampled_from(["keep", "replace", "delete"]))
def test_counts_in_many_texts_are_those_in_each_text(texts, unit, numbers):
    corpus = Corpus(texts, Analyser(unit, numbers=numbers))
    for text, counts in zip(texts, corpus.counts[corpus.find(texts)].toarray(), strict=True):
        assert Counter(dict(zip(corpus.terms, counts, strict=True))) == count_terms(text, unit, numbers)


def common_terms(texts, training=slice(None)):
    corpus = Corpus(texts, Analyser())
    return set(presence_vocabulary("text", corpus, corpus.find(texts)[training]).terms)


def test_a_phrase_needs_five_distinct_training_texts():
    texts = [f"not good. u{index}" for index in range(5)]
    assert common_terms(texts) == {"not", "good", "not good"}
    assert common_terms(texts, slice(4)) == {"not", "good"}
    assert common_terms(texts[:4] * 3) == {"not", "good"}


def test_a_repeated_text_gives_no_phrase_away():
    assert common_terms(["my pin is 4711"] * 9 + ["hello"]) == set()
    assert common_terms(["no comment"] * 10 + ["hello"]) == {"no", "comment"}


def test_a_phrase_in_the_same_texts_as_its_part_is_left_out():
    texts = [f"not very good. u{index}" for index in range(5)]
    assert "not very good" not in common_terms(texts)
    assert "not very good" in common_terms([*texts, "not very bad", "very good"])


def test_presence_and_forms_are_stored():
    stems = Vocabulary("text", Analyser(language="english"), ("a", "run"), ("a", "runs"), (1.0, 2.0))
    with_forms = Vocabulary.from_dict(stems.to_dict() | {"forms": [["a"], ["runs", "running"]]})
    assert (stems.forms_of(1), with_forms.subset([1]).forms_of(0)) == ((), ("runs", "running"))
    for vocabulary in stems, with_forms, Vocabulary.of_presence("text", ["not good"]):
        assert Vocabulary.from_dict(json.loads(json.dumps(vocabulary.to_dict()))) == vocabulary
