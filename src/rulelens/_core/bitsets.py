"""Sets of rows stored as bits, so that one instruction intersects or counts 64 rows.

A set is an array of 64-bit words. It holds row ``r`` if bit ``r % 64`` of word ``r // 64`` is 1.

Examples
--------
>>> even = pack(np.arange(100) % 2 == 0)
>>> small = pack(np.arange(100) < 5)
>>> np.flatnonzero(unpack(even & small)).tolist()
[0, 2, 4]
"""

import numpy as np

from rulelens._core.kernels import inlined, kernel
from rulelens._core.matrix import Array

WORD_BITS = 64
# In numba, arithmetic that mixes uint64 with a plain integer leaves uint64, so constants need the type too.
ONE = np.uint64(1)
ALL = ~np.uint64(0)  # The word that holds all of its rows.

_WORD_BYTES = WORD_BITS // 8

_EVERY_OTHER_BIT = np.uint64(0x5555555555555555)
_EVERY_OTHER_PAIR = np.uint64(0x3333333333333333)
_EVERY_OTHER_NIBBLE = np.uint64(0x0F0F0F0F0F0F0F0F)
_ONE_IN_EACH_BYTE = np.uint64(0x0101010101010101)


@inlined
def popcount(word: np.uint64) -> np.uint64:
    """Count the bits of a word that are 1."""
    # The compiler recognises exactly these steps, and replaces them with the processor's one instruction.
    per_pair = word - ((word >> ONE) & _EVERY_OTHER_BIT)
    per_nibble = (per_pair & _EVERY_OTHER_PAIR) + ((per_pair >> np.uint64(2)) & _EVERY_OTHER_PAIR)
    per_byte = (per_nibble + (per_nibble >> np.uint64(4))) & _EVERY_OTHER_NIBBLE
    # The product has the sum of all bytes in its highest byte.
    return (per_byte * _ONE_IN_EACH_BYTE) >> np.uint64(56)


@inlined
def lowest_set_bit(word: np.uint64) -> np.uint64:
    """Return the position of the lowest bit that is 1, or 64 if there is none."""
    bits_below_it = ~word & (word - ONE)
    return popcount(bits_below_it)


@kernel
def overlap(first: Array, second: Array) -> int:
    """Count the rows that are in both sets. The second set may have more words than the first."""
    count = np.uint64(0)
    for word in range(len(first)):
        count += popcount(first[word] & second[word])
    return int(np.int64(count))


def pack(masks: Array) -> Array:
    """Return boolean masks, whose last axis runs over rows, as sets. The last word is padded with zeros."""
    octets = np.packbits(masks, axis=-1, bitorder="little")
    padding = -octets.shape[-1] % _WORD_BYTES
    if padding:
        zeros = np.zeros((*octets.shape[:-1], padding), np.uint8)
        octets = np.concatenate([octets, zeros], axis=-1)
    return np.ascontiguousarray(octets).view(np.uint64)


def unpack(sets: Array, row_count: int | None = None) -> Array:
    """Return sets as boolean masks over ``row_count`` rows, or over all of their bits."""
    bits = np.unpackbits(sets.view(np.uint8), axis=-1, count=row_count, bitorder="little")
    return bits.view(np.bool_)


def set_sizes(sets: Array) -> Array:
    """Return the number of rows in each set."""
    return np.bitwise_count(sets).sum(axis=-1, dtype=np.int64)


def class_sets(labels: Array, class_count: int) -> Array:
    """Return the set of rows of each class, given each row's class index."""
    return np.stack([pack(labels == label) for label in range(class_count)])
