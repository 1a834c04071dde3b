"""Sets of rows as bits, 64 to a word."""

import numpy as np

from rulelens.compute import kernel, ones_in
from rulelens.matrix import Array

ONE = np.uint64(1)
ALL = ~np.uint64(0)


@kernel
def overlap(first: Array, second: Array) -> int:
    """Count the rows in both sets, as far as the first reaches."""
    count = np.uint64(0)
    for word in range(len(first)):
        count += ones_in(first[word] & second[word])
    return int(np.int64(count))


def pack(masks: Array) -> Array:
    """Return masks over a multiple of 64 rows as sets."""
    return np.ascontiguousarray(np.packbits(masks, axis=-1, bitorder="little")).view(np.uint64)


def unpack(rows: Array) -> Array:
    """Invert `pack`."""
    return np.unpackbits(rows.view(np.uint8), axis=-1, bitorder="little").view(np.bool_)


def class_sets(labels: Array, class_count: int) -> Array:
    """Return the rows of each class."""
    return np.stack([pack(labels == label) for label in range(class_count)])
