"""The columns that weighted sums draw on, scaled alike and laid out for training."""

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.extractors.distill.lists.soft import Batches, F
from rulelens.extractors.distill.queries import BATCH_ROWS
from rulelens.networks.design import Design
from rulelens.rules.conditions import Atom, InSet, is_missing
from rulelens.rules.evaluator import holds
from rulelens.schema import Schema

_SAMPLE_ROWS = 4096


class Inputs:
    """A constant, the numeric features, and some tests as 0 or 1, each as ``(value - centre) / scale``.

    Attributes
    ----------
    items : for each column after the constant, its feature or test
    features : for each column, the feature behind it; -1 for the constant
    matrix : float32, a row per lesson
    """

    def __init__(self, rows: Matrix, labels: Array, schema: Schema, tests: list[Atom]) -> None:
        design = Design(schema)
        numeric, numbers = design.numeric, design.numbers(rows)
        self.tests = tests
        self.items: list[int | Atom] = [*numeric.tolist(), *tests]
        self.features = np.array([-1, *numeric, *(test.feature for test in tests)])
        fills, count = schema.field("fill")[numeric], len(labels)
        extra = np.array([holds(test, rows, schema) for test in tests], F).reshape(-1, count).T
        self.centre = np.zeros(len(self.features))
        self.scale = np.ones(len(self.features))
        own = slice(1, len(numeric) + 1)
        if isinstance(numbers, np.ndarray):
            offsets = np.abs(numbers[:_SAMPLE_ROWS] - fills)
            # The mean offset of the values that are not the typical one: fair to rare and long-tailed columns.
            self.centre[own] = fills
            self.scale[own] = 1.25 * offsets.sum(axis=0) / np.maximum((offsets > 0).sum(axis=0), 1)
            self.scale[self.scale == 0] = 1
            self.matrix: Matrix = np.ones((count, len(self.features)), F)
            for start in range(0, count, _SAMPLE_ROWS):
                part = slice(start, start + _SAMPLE_ROWS)
                self.matrix[part, own] = (numbers[part] - fills) / self.scale[own]
            self.matrix[:, own.stop :] = extra
            values = self.matrix.reshape(-1, BATCH_ROWS, len(self.features)).transpose(0, 2, 1).ravel()
            ends, places = np.arange(len(values) // BATCH_ROWS + 1) * BATCH_ROWS, np.empty(0, np.uint8)
        else:
            data = numbers.data
            totals, counts = (np.bincount(numbers.indices, weights, len(numeric)) for weights in (np.abs(data), None))
            self.scale[own] = np.where(totals > 0, totals / np.maximum(counts, 1), 1)
            scaled = sparse.csr_array(
                (data / self.scale[own][numbers.indices], numbers.indices, numbers.indptr), numbers.shape
            )
            parts = [sparse.csr_array(np.ones((count, 1), F)), scaled.astype(F), sparse.csr_array(extra)]
            self.matrix = joined = sparse.hstack(parts, format="csr")
            blocks = [joined[start : start + BATCH_ROWS].tocsc() for start in range(0, count, BATCH_ROWS)]
            values = np.concatenate([block.data for block in blocks])
            places = np.concatenate([block.indices for block in blocks]).astype(np.uint8)
            ends = np.append(0, np.cumsum([np.diff(block.indptr) for block in blocks]))
        width = len(self.features)
        starts = ends[np.arange(count // BATCH_ROWS)[:, None] * width + np.arange(width + 1)].astype(np.int64)
        self.batches = Batches(starts, values, places, labels.astype(np.int32).reshape(-1, BATCH_ROWS))
        head = self.matrix[: _SAMPLE_ROWS * 4]
        self._head = head if isinstance(head, np.ndarray) else head.tocsc()

    def stand_in(self, feature: int, met: Array) -> tuple[int, float, float]:
        """Return the feature's column, weight and offset that come nearest to 1 on the first rows ``met``, else 0."""
        columns = np.flatnonzero(self.features == feature)
        values = dense(self._head[:, columns])
        met = met[: len(values)]
        if not len(columns) or met.all() or not met.any():
            return -1, 0.0, float(met.mean())
        best = np.argmax(np.abs((met - met.mean()) @ values) / (values.std(axis=0) + 1e-9))
        inside, outside = values[met, best], values[~met, best]
        if (high := np.median(inside)) == (low := np.median(outside)):
            return -1, 0.0, float(met.mean())
        # Where the test cuts the column, the stand-in is a half at the cut.
        edges = (inside.min(), outside.max()) if high > low else (inside.max(), outside.min())
        middle = np.mean(edges) if (edges[0] > edges[1]) == (high > low) else (high + low) / 2
        return int(columns[best]), float(1 / (high - low)), float(0.5 - middle / (high - low))


def indicator_tests(rows: Matrix, labels: Array, schema: Schema) -> list[Atom]:
    """Return tests for missing values, for single categories, and for sets of categories that go with a class."""
    tests: list[Atom] = [
        is_missing(i) for i in np.flatnonzero(schema.field("has_missing") & ~schema.is_category).tolist()
    ]
    frequent = np.argsort(-np.bincount(labels), kind="stable")
    for index in np.flatnonzero(schema.is_category).tolist():
        count = len(schema[index].categories)
        codes = np.nan_to_num(dense(rows[:, [index]]).ravel(), nan=count).astype(np.intp)
        sizes = np.bincount(codes)
        present = np.flatnonzero(sizes)
        sets = [
            [code] for code in present[np.argsort(-sizes[present], kind="stable")[: 1 if len(present) == 2 else 16]]
        ]
        for label in frequent[: 1 if len(frequent) == 2 else 3]:
            order = present[
                np.argsort(np.bincount(codes, labels == label)[present] / sizes[present], kind="stable")
            ].tolist()
            sets += [
                min(order[:size], order[size:], key=len) for size in range(2, len(order) - 1, len(order) // 12 + 1)
            ]
        tests += [
            InSet(index, tuple(sorted(int(code) for code in chosen if code < count)), count in chosen)
            for chosen in sets
        ]
    return tests
