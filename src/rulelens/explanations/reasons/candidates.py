"""Which values of each row are checked as reasons: all of a narrow row, and the most promising of a wide one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens.explanations.edits import places_in_rows, values_per_row, with_changes
from rulelens.explanations.reasons.examiner import Examiner
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema
from rulelens.schema.words import RARE

_MAX_VALUES_PER_ROW = 32
_MAX_VALUES_PER_TEXT = 64
_LONG_WORD = 8  # In characters.
_CHUNK_VALUES = 2**21  # Rows are taken in chunks of about so many values, which bounds the memory.
_MAX_SCREENED_FEATURES = 5000
_SCREENING_SHARE = 0.25  # The most that the screening may take of the queries that are left.
# A typical value can still be a reason, as one that falls short of a threshold. It counts as this far from typical.
_LEAST_DEVIATION = 0.02


def typical_row(schema: Schema, like: Matrix) -> Matrix:
    """Return a row of each feature's typical value, dense or sparse as ``like`` is. It holds no word."""
    values = np.where(schema.field("kind") == "word", 0.0, schema.field("fill"))
    for index in np.flatnonzero(schema.is_category).tolist():
        feature = schema[index]
        if not feature.categories:
            values[index] = np.nan
        elif feature.shares:
            values[index] = np.argmax(feature.shares)
    return values[None] if isinstance(like, np.ndarray) else canonical(values[None])


def are_unspeakable(schema: Schema) -> Array:
    """Mark the features of which no reason can speak: hidden columns, and the count of all rare words."""
    return np.isin(schema.names, [*schema.hidden, *(f"{words.column}:{RARE}" for words in schema.vocabularies)])


def candidate_cells(rules: RuleModel, examiner: Examiner) -> pd.DataFrame:
    """Return the values to check, as the columns ``row``, ``feature``, ``value`` and ``rank`` within the row.

    The features of the rules come first. Among those, and among the others, a value ranks by how far it is from
    typical, times how much its feature moves the model. Of the words, only those that a row holds are candidates, and
    of the phrases only those in the rules.
    """
    schema = rules.schema
    matrix = examiner.rows.matrix
    is_word = schema.field("kind") == "word"
    is_in_rules = np.isin(np.arange(len(schema)), rules.graph.features)
    is_hidden = are_unspeakable(schema)
    is_tabular = ~is_word & ~is_hidden
    # In a sparse row, a zero is passed over if it is typical and the rules do not read it.
    can_be_passed_over = (schema.field("fill") == 0) & ~schema.is_category & ~is_in_rules
    always = np.flatnonzero(is_tabular if isinstance(matrix, np.ndarray) else is_tabular & ~can_be_passed_over)
    influences = _influences(examiner, np.flatnonzero(is_tabular & ~schema.is_category))

    is_phrase = is_word & [bool(feature.source) and " " in feature.word for feature in schema.features]
    is_left_out = is_hidden | (is_phrase & ~is_in_rules)
    most = _MAX_VALUES_PER_TEXT if is_word.any() else _MAX_VALUES_PER_ROW

    chosen = []
    for rows, features in _cells_in_chunks(matrix, always, is_left_out):
        values = examiner.values_at(rows, features)
        promise = influences[features] * _deviations(schema, features, values)
        order = np.lexsort((-promise, ~is_in_rules[features], rows))
        ranks = places_in_rows(rows[order])
        cells = pd.DataFrame({"row": rows[order], "feature": features[order], "value": values[order], "rank": ranks})
        chosen.append(cells[ranks < most])
    return pd.concat(chosen, ignore_index=True)


def _cells_in_chunks(matrix: Matrix, always: Array, is_left_out: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the rows and features of all cells in the columns ``always``, and of the other cells that are not zero."""
    row_count, width = matrix.shape
    is_optional = ~is_left_out & ~np.isin(np.arange(width), always)
    chunk_rows = max(_CHUNK_VALUES // (values_per_row(matrix) + len(always)), 1)
    for start in range(0, row_count, chunk_rows):
        chunk = matrix[start : start + chunk_rows]
        filled_rows, filled_features = chunk.nonzero()
        is_added = is_optional[filled_features]
        rows = np.concatenate([np.repeat(np.arange(chunk.shape[0]), len(always)), filled_rows[is_added]])
        features = np.concatenate([np.tile(always, chunk.shape[0]), filled_features[is_added]])
        yield rows + start, features


def _deviations(schema: Schema, features: Array, values: Array) -> Array:
    """Return how far values are from typical, as a share of their range. A category or a missing value counts 1."""
    spans = (schema.field("high") - schema.field("low"))[features]
    shares = np.abs(values - schema.field("fill")[features]) / np.where(spans > 0, spans, 1.0)
    return np.where(schema.is_category[features] | np.isnan(values), 1.0, shares + _LEAST_DEVIATION)


def _influences(examiner: Examiner, numbers: Array) -> Array:
    """Return how far each feature moves the model's answer, as it goes through its range in the typical row.

    Only the features ``numbers`` are measured, and only if a choice must be made. A category counts as the strongest,
    and a word by its length, since short words are common and say little.
    """
    schema = examiner.rows.schema
    influences = np.array(
        [min(len(own.word) / _LONG_WORD, 1.0) if own.kind == "word" else 1.0 for own in schema.features]
    )
    is_needed = (schema.field("kind") != "word").sum() > _MAX_VALUES_PER_ROW
    most = min(_MAX_SCREENED_FEATURES, _SCREENING_SHARE * examiner.queries_left / 2)
    if not is_needed or not 0 < len(numbers) <= most:
        return influences
    ends = [{index: end} for index in numbers.tolist() for end in (schema[index].low, schema[index].high)]
    answers = examiner.answers_on(with_changes(typical_row(schema, examiner.rows.matrix), ends))
    moves = examiner.distances(answers[0::2], answers[1::2])
    if moves.any():
        influences[numbers] = np.maximum(moves / moves.max(), np.finfo(float).eps)
    return influences
