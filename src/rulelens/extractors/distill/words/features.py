"""Which features are words, and which of those tell the classes apart."""

import numpy as np
from scipy import sparse, special

from rulelens._core.matrix import Array
from rulelens.networks.problem import Problem
from rulelens.schema import Schema

_MAX_WORD_VALUE = 1000  # A sparse column with a larger value is a measurement, and not a word's count or weight.


def is_mostly_text(schema: Schema) -> bool:
    """Tell whether most features are words."""
    return bool(word_mask(schema).mean() > 0.5)


def word_mask(schema: Schema) -> Array:
    """Return a mask of the features that rules test only for presence.

    The columns of a sparse matrix all count as words to the schema, but it may hold an age or a price among them.
    """
    looks_like_word = (schema.field("low") == 0) & (schema.field("high") <= _MAX_WORD_VALUE)
    return (schema.field("kind") == "word") & (looks_like_word | (schema.field("source") != ""))


def class_information(problem: Problem) -> Array:
    """Return for each sparse feature how far the classes of the rows that have it depart from those of all rows."""
    is_present = sparse.csr_array(problem.rows != 0, dtype=np.float32)
    class_count = max(len(problem.classes), problem.strata.max() + 1)
    of_class = np.eye(class_count, dtype=np.float32)[problem.strata]
    counts = is_present.T @ of_class
    expected = np.outer(counts.sum(axis=1), of_class.mean(axis=0))
    return special.rel_entr(counts, expected).sum(axis=1)
