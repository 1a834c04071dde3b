"""What the searches learn from: the real rows and blends of them, labelled by the network."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.matrix import Array, Matrix, row_range, stack
from rulelens._core.threads import in_threads
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import MAX_BINS, BinnedRows, index_rows
from rulelens.extractors.distill.labelled_columns import LabelledColumns
from rulelens.extractors.distill.monotone import direction_of_features
from rulelens.extractors.distill.narrowing import NarrowSchema
from rulelens.extractors.distill.neighbours import nearest_neighbours
from rulelens.extractors.distill.numbers.extremes import extreme_rows
from rulelens.extractors.distill.words.blending import TextBlender, text_partners
from rulelens.induction.binning import fit_bins
from rulelens.induction.samplers import Interpolator
from rulelens.induction.teacher import Teacher
from rulelens.networks.base import MLPNetwork, spread_sample
from rulelens.networks.problem import Problem

BATCH_ROWS = 256  # Queries come in multiples of this, so that they fill whole words of a bit set, and whole batches.
_MIN_BATCHES = 2
_BATCHES_WHEN_LATE = 16  # Enough for a rough answer, once the time is up.
_BINNING_ROWS = 16_384
_CHUNK_VALUES = 2**20  # The values that are blended and labelled at once, so that they stay in the cache.
_ROW_OVERHEAD = 64  # What a row costs beside its values, in values.
_SPARSE_VALUE_COST = 3  # A sparse value comes with an index, and is copied more often.


class Queries(NamedTuple):
    """A multiple of `BATCH_ROWS` shuffled rows of a `NarrowSchema`, with the network's class index or number."""

    rows: Matrix
    labels: Array

    def first(self, count: int) -> Queries:
        """Return at most this many rows."""
        if count >= len(self.labels):
            return self
        return Queries(row_range(self.rows, 0, count), self.labels[:count])

    def split(self, last: int) -> tuple[Queries, Queries]:
        """Return all but about the ``last`` rows, and those."""
        last_batches = max(last // BATCH_ROWS, 1)
        cut = len(self.labels) - BATCH_ROWS * last_batches
        return self.first(cut), Queries(row_range(self.rows, cut, len(self.labels)), self.labels[cut:])

    def led_by(self, leading: Queries) -> Queries:
        """Return as many rows, of which the first are some others."""
        if not len(leading.labels):
            return self
        return Queries.joined([leading, self]).first(len(self.labels))

    @staticmethod
    def joined(parts: list[Queries]) -> Queries:
        """Return the rows of all parts, one part after another."""
        rows = stack([part.rows for part in parts])
        return Queries(rows, np.concatenate([part.labels for part in parts]))


class QuerySource:
    """Draws queries near a problem's rows, and puts them into bins.

    Parameters
    ----------
    problem : Problem
        The network and all of its real rows.
    class_weights : ndarray
        For each class, how much more often than in the data its rows are drawn. For a number it is a single 1.
    rng : Generator
        The source of all randomness.
    monotone : mapping, optional
        The direction of each column in which the rules must be monotone.

    Attributes
    ----------
    space : NarrowSchema
        The features that the queries have.
    query_count : int
        The new rows that the network has been asked about.
    bins : Bins
        The ranges and categories that a search tells apart.
    extremes : Queries
        The `extreme_rows`, of which there are mostly none.
    """

    def __init__(
        self,
        problem: Problem,
        class_weights: Array,
        rng: np.random.Generator,
        monotone: Mapping[str, int] | None = None,
    ) -> None:
        self.problem = problem
        self.class_weights = class_weights
        prober = Teacher(problem)
        self.space = NarrowSchema(problem, prober)
        self.query_count = prober.count
        self._rng = rng

        schema = self.space.schema
        self._directions = direction_of_features(monotone or {}, schema)
        # A word is only present or absent, so the other features share the bins.
        sharing_count = max(int(np.count_nonzero(~self.space.is_word)), 1)
        # One bin is kept free for missing values.
        max_bins = int(np.clip(tuning.TOTAL_BINS // sharing_count, tuning.MIN_BINS, MAX_BINS - 1))
        extreme = np.flatnonzero(extreme_rows(problem))
        self.extremes = Queries(self.space.narrow(problem.rows[extreme]), problem.decisions[extreme])
        sample = self.space.narrow(spread_sample(problem.rows, _BINNING_ROWS))
        self.bins = fit_bins(stack([sample, self.extremes.rows]), schema, max_bins)

    @property
    def is_monotone(self) -> bool:
        """Whether the rules must be monotone in some searched feature."""
        return bool(self._directions.any())

    @property
    def max_count(self) -> float:
        """The most queries that fit in `tuning.MAX_QUERY_VALUES`."""
        rows = self.problem.rows
        values_per_row = rows.size / len(self.problem)
        if not isinstance(rows, np.ndarray):
            values_per_row *= _SPARSE_VALUE_COST
        return tuning.MAX_QUERY_VALUES / (values_per_row + _ROW_OVERHEAD)

    def row_weights(self, part: Problem) -> Array:
        """Return how much each row of ``part`` counts, by its class and by the user's weight."""
        weights = np.ones(len(part)) if part.gives_number else self.class_weights[part.labels]
        return weights if part.weights is None else weights * part.weights

    def binned(self, queries: Queries) -> BinnedRows:
        """Return queries in the form that the searches read. There, numbers are all of one class."""
        labels = np.zeros(len(queries.labels), np.intp) if self.problem.gives_number else queries.labels
        return index_rows(self.bins, queries.rows, labels, len(self.problem.classes), self._directions)

    def columns(self, rows: Matrix, labels: Array) -> LabelledColumns:
        """Return rows of the search space in the form that the finishing steps read."""
        return LabelledColumns(rows, labels, self.space.schema, len(self.problem.classes))

    def draw(self, part: Problem, wanted: float, blend: bool, deadline: Deadline) -> Queries:
        """Return about ``wanted`` queries made from ``part``, which is the problem or some of its rows.

        Each row has a share in proportion to its weight. It stands unchanged the first time that it is drawn. After
        that it is blended with another, or edited if it is a raw text, as long as the model may be asked. Without
        ``blend``, there are only real rows, and about as many as ``part`` has at most.
        """
        return Queries.joined(self.draw_chunks(part, wanted, blend, deadline))

    def draw_chunks(self, part: Problem, wanted: float, blend: bool, deadline: Deadline) -> list[Queries]:
        """Do as `draw`, but leave the joining to the caller. On a wide table, each copy of the queries takes long."""
        if not blend:
            wanted = min(wanted, len(part))
        count = BATCH_ROWS * max(math.ceil(wanted / BATCH_ROWS), _MIN_BATCHES)
        bases, is_repeat = self._draw_bases(part, count)
        if deadline.passed:
            bases = bases[: _BATCHES_WHEN_LATE * BATCH_ROWS]
        is_new = is_repeat & (np.cumsum(is_repeat) <= part.queries_left)
        if not blend or count <= len(part) or len(part) < 2 or deadline.passed or not is_new.any():
            return [Queries(self.space.narrow(part.rows[bases]), part.decisions[bases])]
        if part.takes_edits:
            return [self._edit_and_label(part, bases[is_new], deadline)]
        partners = np.where(is_new, self._draw_partners(part, bases), bases)
        return self._blend_and_label(part, bases, partners, deadline)

    def _draw_bases(self, part: Problem, count: int) -> tuple[Array, Array]:
        """Return shuffled row numbers by systematic sampling, and which of them repeat a row."""
        weights = self.row_weights(part)
        points = (np.arange(count) + 0.5) * weights.sum() / count
        bases = np.searchsorted(np.cumsum(weights), points)
        is_repeat = np.append(False, bases[1:] == bases[:-1])
        order = self._rng.permutation(count)
        return bases[order], is_repeat[order]

    def _draw_partners(self, part: Problem, bases: Array) -> Array:
        """Return for each base a row to blend it with: mostly a near neighbour, and sometimes any row."""
        rng = self._rng
        count = len(bases)
        if self.space.is_text:
            return text_partners(part, bases, rng)
        nearest = nearest_neighbours(part, tuning.NEIGHBOURS, rng)
        ranks = (nearest.shape[1] * rng.random(count) ** 2).astype(np.intp)

        distant_share = min(tuning.DISTANT_PARTNERS / len(part), tuning.MAX_DISTANT_SHARE)
        is_distant = rng.random(count) < distant_share
        return np.where(is_distant, rng.integers(len(part), size=count), nearest[bases, ranks])

    def _edit_and_label(self, part: Problem, bases: Array, deadline: Deadline) -> Queries:
        """Return an edit of each of these rows, as far as the model answers, among repeats of all real rows."""
        rows, answers = part.take(bases).edits(len(bases), self._rng, deadline)
        edit_count = len(answers)
        self.query_count += edit_count
        real_count = np.clip(tuning.REAL_TEXTS_PER_EDIT * edit_count, len(part), tuning.MAX_TEXT_REPEATS * len(part))
        batch_count = max(math.ceil((real_count + edit_count) / BATCH_ROWS), _MIN_BATCHES)
        kept, _ = self._draw_bases(part, BATCH_ROWS * batch_count - edit_count)
        real = Queries(self.space.narrow(part.rows[kept]), part.decisions[kept])
        edits = Queries(self.space.narrow(rows), part.network.output.decisions(answers))
        queries = Queries.joined([real, edits])
        order = self._rng.permutation(len(queries.labels))
        return Queries(queries.rows[order], queries.labels[order])

    def _blender(self, part: Problem) -> Callable[..., Matrix]:
        """Return what makes a new row of each pair of a part's rows."""
        interpolate = Interpolator(part.rows, part.schema, self._rng)
        if self.space.is_text:
            return TextBlender(part, interpolate)
        return partial(interpolate, swap=tuning.NUMBER_PARTNER_SHARE) if part.gives_number else interpolate

    def _blend_and_label(self, part: Problem, bases: Array, partners: Array, deadline: Deadline) -> list[Queries]:
        """Blend the pairs in chunks, and ask the network. Chunks after the deadline are left out."""
        network = part.network.for_queries()
        blend = self._blender(part)
        is_blend = bases != partners
        seed = int(self._rng.integers(2**63))
        rows_in_cache = _CHUNK_VALUES // (part.rows.size // len(part) + _ROW_OVERHEAD // 2)
        chunk_rows = BATCH_ROWS * max(rows_in_cache // BATCH_ROWS, _MIN_BATCHES)

        def labelled_chunk(start: int) -> Queries | None:
            if start > 0 and deadline.passed:
                return None
            span = slice(start, start + chunk_rows)
            rows = blend(bases[span], partners[span], rng=np.random.default_rng([seed, start]))
            labels = part.decisions[bases[span]]
            labels[is_blend[span]] = network.decisions(rows[is_blend[span]])
            return Queries(self.space.narrow(rows), labels)

        starts = range(0, len(bases), chunk_rows)
        if isinstance(network, MLPNetwork):
            chunks = in_threads(labelled_chunk, starts)
        else:  # A user's own model may not be safe to call from two threads.
            chunks = [labelled_chunk(start) for start in starts]
        labelled_starts = [start for start, chunk in zip(starts, chunks, strict=True) if chunk is not None]
        self.query_count += sum(int(is_blend[start : start + chunk_rows].sum()) for start in labelled_starts)
        return [chunk for chunk in chunks if chunk is not None]
