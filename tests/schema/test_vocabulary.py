import json
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens.errors import InputError
from rulelens.schema.vocabulary import RARE, Analyser, Corpus, Vocabulary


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
