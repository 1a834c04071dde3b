"""Sets of rows as bits, 64 to a word, so that one instruction intersects or counts 64 rows."""

import numpy as np

from rulelens._core.kernels import inlined, kernel
from rulelens._core.matrix import Array

WORD_BITS = 64
ONE = np.uint64(1)
ALL = ~np.uint64(0)

_EVERY_OTHER_BIT = np.uint64(0x5555555555555555)
_EVERY_OTHER_PAIR = np.uint64(0x3333333333333333)
_EVERY_OTHER_NIBBLE = np.uint64(0x0F0F0F0F0F0F0F0F)
_ONE_IN_EACH_BYTE = np.uint64(0x0101010101010101)


@inlined
def popcount(word: np.uint64) -> np.uint64:
    """Count a word's set bits. The compiler knows this idiom, and emits the processor's one instruction for it."""
    pairs = word - ((word >> ONE) & _EVERY_OTHER_BIT)
    nibbles = (pairs & _EVERY_OTHER_PAIR) + ((pairs >> np.uint64(2)) & _EVERY_OTHER_PAIR)
    octets = (nibbles + (nibbles >> np.uint64(4))) & _EVERY_OTHER_NIBBLE
    return (octets * _ONE_IN_EACH_BYTE) >> np.uint64(56)


@inlined
def lowest_set_bit(word: np.uint64) -> np.uint64:
    """Return the place of a word's lowest set bit."""
    return popcount(~word & (word - ONE))


@kernel
def overlap(first: Array, second: Array) -> int:
    """Count the rows in both sets, as far as the first reaches."""
    count = np.uint64(0)
    for word in range(len(first)):
        count += popcount(first[word] & second[word])
    return int(np.int64(count))


def pack(masks: Array) -> Array:
    """Return boolean masks, whose last axis runs over rows, as sets. The last word is padded with zeros."""
    octets = np.packbits(masks, axis=-1, bitorder="little")
    padding = -octets.shape[-1] % (WORD_BITS // 8)
    if padding:
        zeros = np.zeros((*octets.shape[:-1], padding), np.uint8)
        octets = np.concatenate([octets, zeros], axis=-1)
    return np.ascontiguousarray(octets).view(np.uint64)


def unpack(sets: Array, row_count: int | None = None) -> Array:
    """Return sets as boolean masks over ``row_count`` rows, or over all of their bits."""
    return np.unpackbits(sets.view(np.uint8), axis=-1, count=row_count, bitorder="little").view(np.bool_)


def set_sizes(sets: Array) -> Array:
    """Return the number of rows in each set."""
    return np.bitwise_count(sets).sum(axis=-1, dtype=np.int64)


def class_sets(labels: Array, class_count: int) -> Array:
    """Return the rows of each class."""
    return np.stack([pack(labels == label) for label in range(class_count)])
