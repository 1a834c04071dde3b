"""Making many edits of real texts at once, by dropping, swapping and splicing their words.

Words keep their punctuation and letter case, so that a model sees text like that which it knows.
"""

from itertools import pairwise

import numpy as np

from rulelens._core.matrix import Array
from rulelens.schema.phrases import span_positions
from rulelens.schema.vocabulary import list_strings

# The shares of the kinds of edit. A short span shows what a few words do alone, and a splice shows which words
# outweigh which. Both teach a word list more for their cost than the other two.
_KINDS = {"span": 0.35, "splice": 0.35, "drop": 0.2, "swap": 0.1}
_MAX_SPAN_WORDS = 6
_MAX_SPLICED_WORDS = 40  # Of each of the two texts.
# Words are dropped or swapped in an extract of this length, which bounds the cost of an edit of a long document.
_MAX_EXTRACT_WORDS = 60
# The range of the share of an extract's words that are dropped or swapped.
_CHANGED_SHARES = (0.1, 0.5)


class TextEditor:
    """Edits the texts of one column, with no other words than theirs.

    Parameters
    ----------
    texts : list of str
        The texts.

    Examples
    --------
    >>> editor = TextEditor(["a fine film", "dull and slow"])
    >>> edits = editor.edit(np.array([0, 0]), np.array([1, 1]), np.random.default_rng(0))
    >>> set(" ".join(edits).split()) <= {"a", "fine", "film", "dull", "and", "slow"}
    True
    """

    def __init__(self, texts: list[str]) -> None:
        words_in_texts, words = list_strings(text.split() for text in texts)
        self._words = np.array(words, dtype=object)
        self._codes = words_in_texts.indices
        self._starts = words_in_texts.indptr[:-1]
        self._lengths = np.diff(words_in_texts.indptr)

    def edit(self, bases: Array, partners: Array, rng: np.random.Generator) -> list[str]:
        """Return an edit of the text at each of the positions ``bases``. A splice goes on with the partner's text."""
        count = len(bases)
        kinds = rng.choice(list(_KINDS), count, p=list(_KINDS.values()))
        is_splice = kinds == "splice"
        most_words = np.select([kinds == "span", is_splice], [_MAX_SPAN_WORDS, _MAX_SPLICED_WORDS], _MAX_EXTRACT_WORDS)
        first_starts, first_lengths = self._spans(bases, most_words, is_splice | (kinds == "span"), rng)
        second_starts, second_lengths = self._spans(partners, most_words, is_splice, rng)
        second_lengths[~is_splice] = 0

        starts = np.column_stack([first_starts, second_starts]).ravel()
        lengths = np.column_stack([first_lengths, second_lengths]).ravel()
        codes = self._codes[span_positions(starts, lengths)]
        edit_of_word = np.repeat(np.arange(count), first_lengths + second_lengths)

        changed_shares = rng.uniform(*_CHANGED_SHARES, count)
        is_changed = rng.random(len(codes)) < changed_shares[edit_of_word]
        is_swapped = is_changed & (kinds == "swap")[edit_of_word]
        codes[is_swapped] = rng.choice(self._codes, np.count_nonzero(is_swapped))
        is_kept = ~(is_changed & (kinds == "drop")[edit_of_word])

        words = self._words[codes[is_kept]].tolist()
        bounds = np.searchsorted(edit_of_word[is_kept], np.arange(count + 1))
        return [" ".join(words[start:stop]) for start, stop in pairwise(bounds.tolist())]

    def _spans(self, texts: Array, most_words: Array, varies: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the start and length of a random span of each text, which is as long as it may be unless it varies."""
        longest = np.minimum(self._lengths[texts], most_words)
        lengths = np.where(varies, rng.integers(np.minimum(longest, 1), longest + 1), longest)
        offsets = rng.integers(self._lengths[texts] - lengths + 1)
        return self._starts[texts] + offsets, lengths


def draw_pairs(labels: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the positions of ``count`` random rows, and for each a partner of another class, if there is one."""
    bases = rng.integers(len(labels), size=count)
    class_sizes = np.bincount(labels)
    if class_sizes.max() == len(labels):
        return bases, rng.integers(len(labels), size=count)

    # With the rows in order of class, count on from the end of the base's class, and wrap around.
    own_classes = labels[bases]
    steps = rng.integers(len(labels) - class_sizes[own_classes])
    ranks = (np.cumsum(class_sizes)[own_classes] + steps) % len(labels)
    return bases, np.argsort(labels, kind="stable")[ranks]


def draw_own_class(labels: Array, bases: Array, rng: np.random.Generator) -> Array:
    """Return for each of some rows the position of a random row of its class."""
    class_sizes = np.bincount(labels)
    class_starts = np.cumsum(class_sizes) - class_sizes
    own_classes = labels[bases]
    return np.argsort(labels, kind="stable")[class_starts[own_classes] + rng.integers(class_sizes[own_classes])]
