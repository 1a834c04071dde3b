import numpy as np
import pandas as pd
import pytest

from rulelens.data.data_settings import TextSettings
from rulelens.data.preparation.text import TextColumn, TextFeatureSpec
from rulelens.errors import InputError


def fitted(texts, training_count, preset, **settings):
    spec = TextFeatureSpec.from_settings(TextSettings(preset, min_documents=2, **settings))
    return TextColumn(pd.Series(texts, name="text"), spec).fit_vocabulary(np.arange(training_count))


def forms(vocabulary):
    return {word: vocabulary.forms_of(position) for position, word in enumerate(vocabulary.words)}


def test_a_stem_has_its_training_forms_with_the_commonest_first():
    vocabulary = fitted(["Studies studies", "study studied", "cat", "studying"], 3, "stems")
    assert forms(vocabulary) == {"studies": ("studies", "studied", "study"), "<rare>": ()}


def test_an_ngram_has_the_commonest_word_that_holds_it_but_never_a_word_of_one_text():
    texts = ["Cart zq1", "Cart arm zq2", "Cart arm", "-", "zq1 arm", "arm"]
    holders = forms(fitted(texts, 4, "ngrams"))
    assert (holders["ar"], holders["rm␣"], holders["zq"]) == (("cart",), ("arm",), ())


def test_runs_can_use_the_presence_of_words_and_phrases():
    texts = [f"not good not u{index}" for index in range(5)] + ["secret words"] * 2
    vocabulary = fitted(texts, 5, "words", weighting="presence")
    assert vocabulary.terms == ("good", "good not", "not", "not good")
    assert vocabulary.transform(["not not good"]).toarray().tolist() == [[1, 0, 1, 1]]
    with pytest.raises(InputError, match="not for stems or n-grams"):
        fitted(texts, 5, "stems", weighting="presence")


def test_the_fingerprints_of_stored_runs_stay():
    assert TextFeatureSpec.from_settings(TextSettings()).key == (
        "Recipe(analyser=Analyser(unit='word', language='english', numbers='keep'), tfidf=True, "
        "replace_rare=True, min_documents=3)"
    )
