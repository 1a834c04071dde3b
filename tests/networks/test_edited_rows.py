import numpy as np
import pandas as pd
from scipy import sparse

from rulelens.networks.edited_rows import edited_rows
from rulelens.schema import Schema
from rulelens.schema.user_rows import UserRows
from rulelens.schema.vocabulary import Vocabulary

WORDS = Vocabulary.of_presence("text", ["dull", "great", "not good"])


def user_rows(X):
    schema, matrix = Schema.infer(X, vocabularies=[WORDS])
    return UserRows(X, schema, matrix)


def test_a_list_of_texts_is_edited_word_by_word():
    rows = user_rows(["A dull film.", "It is not good", None])
    edits = sparse.csr_array([[0, 1, 0], [1, 0, 0], [0, 1, 1], [0, 1.0, 0]])
    expected = ["A great film.", "A dull film.", "It is not good, great", "great"]
    assert edited_rows(rows, np.array([0, 0, 1, 2]), edits) == expected


def test_other_columns_are_edited_beside_the_text():
    rows = user_rows(pd.DataFrame({"text": ["so dull", "great"], "stars": [1, 5]}))
    edited = edited_rows(rows, np.array([0, 1]), sparse.csr_array([[3, 0, 0, 0], [5, 0, 1.0, 0]]))
    assert edited.to_dict("list") == {"text": ["so", "great"], "stars": [3, 5]}
