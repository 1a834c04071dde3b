"""Where the network breaks a direction that its answers should keep.

For a column with the direction 1, a larger value must never move the answer to an earlier class or a smaller number;
with -1, never the other way. Each of some real rows is *swept*: the column goes through its range while all the others
stay.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, dense
from rulelens.auditing.audited_rows import AuditedRows
from rulelens.auditing.rates import Rate
from rulelens.auditing.regions import region_table
from rulelens.errors import InputError
from rulelens.explanations.edits import number_noise, values_per_row, with_cells
from rulelens.explanations.steps import round_to_steps, step_sizes
from rulelens.rules.column_names import features_named
from rulelens.rules.directions import directions_by_feature
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema

_MAX_ROWS = 1000
# A sweep stops at quantiles, which follow the data, and at even steps, which cover its gaps.
_QUANTILES = np.linspace(0, 1, 21)
_EVEN_STOPS = 11
_BATCH_VALUES = 2**21  # In one call to the model, which bounds its memory.
_SHARE_OF_QUERIES = 0.5  # The most that all sweeps together may take of those that are left.

_COLUMNS = {
    "direction": int,
    "rows": int,
    "breaks": int,
    "share": float,
    "low": float,
    "high": float,
    "between": object,
    "region": object,
    "row": object,
    "change": object,
    "labels": object,
}


def monotone_features(schema: Schema, monotone: Mapping[str, int]) -> dict[int, int]:
    """Check the setting ``monotone``, and return the direction of each feature."""
    directions = directions_by_feature(monotone, schema, "monotone")
    named = features_named(list(monotone), schema, "monotone").names
    for vocabulary in schema.vocabularies:
        if vocabulary.column in named:
            raise InputError(
                f"monotone names the text column {vocabulary.column!r}, which has no larger or smaller values; "
                f"name one of its words, as in '{vocabulary.column}:{vocabulary.words[0]}'"
            )
    return directions


def monotone_table(
    rules: RuleModel, rows: AuditedRows, directions: Mapping[int, int], rng: np.random.Generator
) -> pd.DataFrame:
    """Return `Audit.monotone`: a row for each feature in ``directions``."""
    queries_per_feature = _SHARE_OF_QUERIES * rows.oracle.queries_left / len(directions)
    findings = []
    for feature, direction in directions.items():
        stops = _stops(rules.schema, feature, dense(rows.matrix[:, [feature]]).ravel())
        row_count = int(min(_MAX_ROWS, queries_per_feature / (len(stops) + 1)))
        swept = np.sort(rng.permutation(len(rows))[:row_count])
        findings.append({"direction": direction} | _finding(rules, rows, swept, feature, direction, stops, rng))
    names = pd.Index([rules.schema[feature].name for feature in directions], name="column")
    columns = {name: pd.Series([found.get(name) for found in findings], names, kind) for name, kind in _COLUMNS.items()}
    return pd.DataFrame(columns)


def _stops(schema: Schema, feature: int, column: Array) -> Array:
    """Return the ascending values at which a sweep asks the model."""
    about = schema[feature]
    if about.kind == "word" and about.source:
        return np.array([0.0, about.high])
    is_category = about.kind == "category"
    low, high = (0, len(about.categories) - 1) if is_category else (about.low, about.high)
    step = 1.0 if is_category else step_sizes(schema)[feature]
    even = np.clip(round_to_steps(np.linspace(low, high, _EVEN_STOPS), np.array(step)), low, high)
    known = column[_is_ordered(column, is_category)]
    if len(known) == 0:
        return np.unique(even)
    return np.union1d(even, np.quantile(known, _QUANTILES, method="nearest"))


def _is_ordered(values: Array, is_category: bool) -> Array:
    """Mark the values that have a place in their column's order: all but missing ones and unseen categories."""
    return values >= 0 if is_category else ~np.isnan(values)


def _finding(
    rules: RuleModel,
    rows: AuditedRows,
    swept: Array,
    feature: int,
    direction: int,
    stops: Array,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Sweep one feature in the rows at the positions ``swept``, and describe where the answer goes the wrong way."""
    own = dense(rows.matrix[swept][:, [feature]])
    own = np.where(_is_ordered(own, rules.schema.is_category[feature]), own, stops[0])
    values = np.sort(np.hstack([own, np.tile(stops, (len(swept), 1))]), axis=1)
    labels = _labels_along(rows, swept, feature, values)
    goes_wrong = direction * np.diff(labels, axis=1) < -number_noise(rules)
    is_broken = np.any(goes_wrong, axis=1)

    rate = Rate.of(is_broken, rows.weights[swept])
    low, high = rate.interval()
    finding = {"rows": len(swept), "breaks": is_broken.sum(), "share": rate.share, "low": low, "high": high}
    if not is_broken.any():
        return finding

    sweeps, steps = np.nonzero(goes_wrong)
    before = values[sweeps, steps]
    after = values[sweeps, steps + 1]
    if rules.gives_number:
        sweep, ends = _largest_fall(direction * labels)
        example_labels = labels[sweep, ends]
    else:
        # The most telling change of class is the one that lies nearest to its row's own value.
        nearest = np.argmin(np.abs(before - own[sweeps, 0]) + np.abs(after - own[sweeps, 0]))
        sweep = sweeps[nearest]
        ends = [steps[nearest], steps[nearest] + 1]
        example_labels = rules.classes_[labels[sweep, ends]]
    origin = swept[sweep]
    twice = np.array([origin, origin])
    regions = region_table(rules, rows.matrix[swept], is_broken, rows.weights[swept], rng)
    return finding | {
        "between": tuple(rows.user_rows.shown(feature, twice, np.array([before.min(), after.max()]))),
        "region": next(iter(regions["region"]), None),
        "row": rows.names[origin],
        "change": tuple(rows.user_rows.shown(feature, twice, values[sweep, ends])),
        "labels": tuple(example_labels.tolist()),
    }


def _largest_fall(heights: Array) -> tuple[int, list[int]]:
    """Return the sweep that falls furthest below an earlier height, and the two stops between which it does."""
    falls = np.maximum.accumulate(heights, axis=1) - heights
    sweep, last = divmod(int(falls.argmax()), heights.shape[1])
    # Of equal heights, the last is the nearest.
    first = last - int(heights[sweep, last::-1].argmax())
    return sweep, [first, last]


def _labels_along(rows: AuditedRows, swept: Array, feature: int, values: Array) -> Array:
    """Return the model's class index or number for each swept row with each of its ``values``."""
    origins = np.repeat(swept, values.shape[1])
    labels = np.empty(values.size, rows.decisions.dtype)
    batch_rows = _BATCH_VALUES // values_per_row(rows.matrix) + 1
    for start in range(0, values.size, batch_rows):
        batch = slice(start, start + batch_rows)
        numbers = np.arange(len(origins[batch]))
        edits = with_cells(rows.matrix[origins[batch]], numbers, np.full_like(numbers, feature), values.ravel()[batch])
        _, answers = rows.ask(origins[batch], edits)
        labels[batch] = rows.oracle.output.decisions(answers)
    return labels.reshape(values.shape)
