"""From encoded rows back to texts: the real text that is most like each, edited to match it."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array
from rulelens.networks.text.edits import edit_to_match
from rulelens.schema import Schema
from rulelens.schema.vocabulary import Vocabulary

# Rows are compared by this many of their rarest words, which say the most, and which few other rows hold.
_TELLING_WORDS = 8
_BLOCK_ROWS = 256  # Compared at one time, which bounds the memory.
# An edit can bring words together that form a phrase, which a further edit then parts. It seldom takes this many.
_MAX_ROUNDS = 4


class NearestRows:
    """An index of the user's encoded rows.

    Parameters
    ----------
    rows : sparse matrix
        The rows.
    schema : Schema
        Their features.
    """

    def __init__(self, rows: sparse.csr_array, schema: Schema) -> None:
        # Phrases are left out, so that one which a query adds is new to the text that is found.
        is_word = [feature.kind == "word" and " " not in feature.word for feature in schema.features]
        self._words = np.flatnonzero(is_word)
        self._positions = {key: position for position, key in reversed(list(enumerate(_keys(rows))))}
        words = rows[:, self._words]
        self._word_counts = np.diff(words.indptr)
        self._rows_of_word = words.T.tocsr()

    def find(self, queries: sparse.csr_array) -> Array:
        """Return the position of a real row that equals each query, or else of the nearest."""
        positions = np.array([self._positions.get(key, -1) for key in _keys(queries)], dtype=np.intp)
        is_new = positions < 0
        positions[is_new] = self._nearest(queries[is_new])
        return positions

    def _nearest(self, queries: sparse.csr_array) -> Array:
        """Return the real row that has most of each query's rare words. Of several, it is the closest in length."""
        words = queries[:, self._words]
        word_counts = np.diff(words.indptr)
        telling = self._rarest(words)
        # A query that shares no word with any row starts from the shortest.
        nearest = np.full(words.shape[0], self._word_counts.argmin())
        for start in range(0, len(nearest), _BLOCK_ROWS):
            shared = telling[start : start + _BLOCK_ROWS] @ self._rows_of_word
            query_of_entry = start + np.repeat(np.arange(shared.shape[0]), np.diff(shared.indptr))
            gaps = np.abs(self._word_counts[shared.indices] - word_counts[query_of_entry])
            shared.data += 1 / (2 + gaps)
            has_match = np.diff(shared.indptr) > 0
            nearest[start + np.flatnonzero(has_match)] = shared.argmax(axis=1)[has_match]
        return nearest

    def _rarest(self, words: sparse.csr_array) -> sparse.csr_array:
        """Return the rows with 1 for their rarest words, and nothing else."""
        query_of_entry = np.repeat(np.arange(words.shape[0]), np.diff(words.indptr))
        frequencies = np.diff(self._rows_of_word.indptr)[words.indices]
        order = np.lexsort((frequencies, query_of_entry))
        ranks = np.arange(words.nnz) - words.indptr[query_of_entry]
        kept = order[ranks < _TELLING_WORDS]
        places = (query_of_entry[kept], words.indices[kept])
        return sparse.csr_array((np.ones(len(kept)), places), shape=words.shape)


def edit_to_rows(texts: list[str], vocabulary: Vocabulary, rows: sparse.csr_array) -> list[str]:
    """Edit each text to have just the words and phrases of its row.

    Where a row has a phrase without its words, the change from the text wins: a new phrase brings its words along,
    and a dropped word takes its phrases away.
    """
    present = vocabulary.transform(texts)
    is_wanted = rows > 0
    is_new = is_wanted > present
    new_terms = np.unique(is_new.indices)
    within_new_terms = vocabulary.transform([vocabulary.terms[position] for position in new_terms])
    wanted = _row_entries(is_wanted + is_new[:, new_terms] @ within_new_terms)

    unwanted: list[set[int]] = [set() for _ in texts]
    edited = list(texts)
    waiting = list(range(len(texts)))
    for _ in range(_MAX_ROUNDS):
        changed = []
        for row, terms in zip(waiting, _row_entries(present), strict=True):
            unwanted[row] |= terms - wanted[row]
            before = edited[row]
            if terms != wanted[row]:
                edited[row] = edit_to_match(before, vocabulary, unwanted[row], wanted[row])
            if edited[row] != before:
                changed.append(row)
        waiting = changed
        present = vocabulary.transform([edited[row] for row in waiting])
    return edited


def _row_entries(matrix: sparse.csr_array) -> list[set[int]]:
    """Return the columns that each row stores."""
    columns = matrix.indices.tolist()
    return [set(columns[start:stop]) for start, stop in pairwise(matrix.indptr.tolist())]


def _keys(rows: sparse.csr_array) -> list[bytes]:
    """Return a value for each row that is equal for equal rows."""
    indices = rows.indices.astype(np.int32)
    spans = map(slice, rows.indptr[:-1], rows.indptr[1:])
    return [indices[span].tobytes() + rows.data[span].tobytes() for span in spans]
