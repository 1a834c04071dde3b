"""Labelled texts as the word searches read them: for each word, the texts that have it."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from rulelens._core.kernels import kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill.material import Material
from rulelens.rules.conditions import Literal, Threshold

ENTRY = np.dtype(
    [
        ("weight", "f8"),  # In logits, or in points once they are rounded.
        ("word", "i4"),  # A feature of the search space, or `WordTable.any_text` in a class's base.
        ("owner", "i4"),  # The position, among `WordTable.classes`, of the class whose total the entry adds to.
    ],
    align=True,
)


class WordTable:
    """The words of the first ``row_count`` queries of some material.

    Attributes
    ----------
    classes : ndarray
        The class indices that can win, ascending.
    targets : ndarray
        For each text, the position of its class among ``classes``.
    presence : sparse matrix of float32
        A row for each feature, with a 1 for each text that has the word. Features other than words have empty rows.
    any_text : int
        The last row of ``presence``, which stands for a word that every text has.
    min_gain : float
        The number of texts that a word must put right.
    """

    def __init__(self, material: Material, row_count: int) -> None:
        queries = material.drawn.first(row_count)
        self.classes = material.classes
        self.targets = np.searchsorted(self.classes, queries.labels).astype(np.int32)
        self.min_gain = material.min_gain * len(self)

        is_word = material.source.space.is_word
        # Truth values are the smallest to copy, and a word's value is 1 or 0.
        rows = sparse.csr_array(queries.rows)
        is_present = is_word[rows.indices] & (rows.data != 0)
        by_word = sparse.csr_array((is_present, rows.indices, rows.indptr), rows.shape).T.tocsr()
        by_word.eliminate_zeros()
        every_text = sparse.csr_array(np.ones((1, len(self)), np.bool_))
        self.presence = sparse.vstack([by_word, every_text], format="csr", dtype=np.float32)
        self.any_text = len(is_word)

    def __len__(self) -> int:
        return len(self.targets)

    def texts_with(self, word: int) -> Array:
        """Return the positions of the texts that have a word."""
        starts = self.presence.indptr
        return self.presence.indices[starts[word] : starts[word + 1]]

    def totals(self, entries: Array) -> Array:
        """Return for each class and text the sum of the weights of the entries that apply."""
        totals = np.zeros((len(self.classes), len(self)))
        _add_weights(self.presence.indptr, self.presence.indices, entries, totals)
        return totals


@kernel
def _add_weights(starts: Array, texts: Array, entries: Array, totals: Array) -> None:
    for entry in entries:
        own_totals = totals[entry.owner]
        for text in texts[starts[entry.word] : starts[entry.word + 1]]:
            own_totals[text] += entry.weight


def mentions(word: int) -> Literal:
    """Return the literal that the texts meet which have a word."""
    return Literal(Threshold(int(word), 0.0))
