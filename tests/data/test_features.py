import json
from math import log

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rulelens.data.data_settings import DataSettings, TextSettings
from rulelens.data.preparation.fold_features import fit_features
from rulelens.errors import InputError
from rulelens.schema import Schema


@pytest.fixture
def corpus(read):
    def load(texts, preset="stems", **settings):
        frame = pd.DataFrame({"text": texts, "label": np.arange(len(texts)) % 2})
        text = TextSettings(preset, **{"min_documents": 1, **settings})
        return read(frame.to_csv(index=False), types={"text": "text"}, text=text)

    return load


def features(dataset, rows=None):
    schema, matrix = fit_features(dataset, np.arange(len(dataset)) if rows is None else rows)
    return dict(zip([feature.word for feature in schema.features], matrix.toarray().T.tolist(), strict=True))


def test_the_papers_tf_idf_with_a_readable_word_for_each_stem(corpus):
    assert features(corpus(["the studies studies study cat", "the cat", "the", "the"])) == {
        "cat": pytest.approx([1 / 3 * log(2), log(2), 0, 0]),
        "studies": pytest.approx([log(4), 0, 0, 0]),
    }


def test_bag_of_words_with_rare_words_replaced_or_deleted(corpus):
    texts = ["a a b c", "a d", "a"]
    assert features(corpus(texts, "words", min_documents=2)) == {"a": [2, 1, 1], "<rare>": [2, 1, 0]}
    assert features(corpus(texts, "words", min_documents=2, rare="delete")) == {"a": [2, 1, 1]}
    with pytest.raises(InputError, match="--min-documents"):
        features(corpus(texts, "words", min_documents=4, rare="delete"))


@pytest.mark.parametrize("preset", ["stems", "ngrams", "words"])
def test_validation_rows_touch_nothing(corpus, preset):
    train = ["run runs far", "runs run near", "walk far 12", "walk far 12", "", "rare"]
    validation = ["runs runs runs secret secret near", "secret near zebra"]
    mixed = corpus(validation + train, preset, min_documents=2)
    schema, matrix = fit_features(mixed, np.arange(2, 8))
    alone, expected = fit_features(corpus(train, preset, min_documents=2), np.arange(6))
    assert schema.to_dict() == alone.to_dict()
    np.testing.assert_array_equal(matrix.toarray(), expected.toarray())
    stored = Schema.from_dict(json.loads(json.dumps(schema.to_dict())))
    encoded = schema.encode(mixed.rows(np.arange(2)))
    np.testing.assert_array_equal(encoded.toarray(), stored.encode(pd.DataFrame({"text": validation})).toarray())


def test_text_columns_with_their_own_presets_sit_beside_tabular_ones(read):
    content = "slide,age,speech,job,label\nab,3,cats,cook,x\nc,5,dogs,,y\n"
    dataset = read(content, types={"slide": "ngrams", "speech": "stems"}, text=TextSettings(min_documents=1))
    schema, matrix = fit_features(dataset, np.arange(2))
    assert sparse.issparse(matrix)
    assert schema.names[:2] == ["age", "job"]
    assert {"slide:␣ab", "speech:cats"} <= set(schema.names)
    np.testing.assert_array_equal(matrix[:, :2].toarray(), [[3, 0], [5, np.nan]])


def test_the_papers_names_for_presets_give_the_settings_of_the_plain_names():
    assert TextSettings("audio") == TextSettings("stems") == TextSettings()
    assert TextSettings("ocr") == TextSettings("ngrams")
    assert DataSettings(types={"a": "audio", "b": "ocr"}) == DataSettings(types={"a": "stems", "b": "ngrams"})


@pytest.mark.parametrize("types", [{"slide": "ngrams", "speech": "stems"}, {"slide": "ocr", "speech": "audio"}])
def test_text_data_has_the_fingerprint_under_which_its_runs_are_stored(read, types):
    content = "slide,speech,age,label\nab,cats,3,x\nc,dogs,5,y\n"
    assert read(content, types=types).fingerprint == "fa0c691f1c5f8f0e"


def test_an_unknown_preset_lists_the_plain_names(corpus):
    with pytest.raises(InputError, match="'stems', 'ngrams', 'words', 'phrases', not 'video'"):
        corpus(["a", "b"], "video")
