"""Where a score's totals come from: the points that each line gives each row."""

from typing import Any

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.exports.printout.bends import bend_of
from rulelens.exports.wording import literal_text, sum_text
from rulelens.rules.conditions import Literal, Sum
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph
from rulelens.rules.model import RuleModel
from rulelens.rules.score import ClassScore, Score, ScoreLine
from rulelens.schema import Schema

# What a total's base is called among its lines. A feature of this name would be in quotes, for its space.
_BASE_TEXT = "starting points"
# Points are shown with so many decimals at most, which hides float noise such as 0.30000000000000004.
_DECIMALS = 9
_LARGEST_ROUNDED = 1e6  # Larger numbers have no more decimals than that.


def points_by_line(rules: RuleModel, score: Score, matrix: Matrix) -> Array:
    """Return for each encoded row a dict, by class, of the lines that give it points: ``{class: {line: points}}``."""
    classes = rules.classes_.tolist()
    rows: list[dict[Any, dict[str, float]]] = [{} for _ in range(matrix.shape[0])]
    for total in score.totals:
        for row, points in zip(rows, _points_of_total(total, rules.schema, matrix), strict=True):
            row[classes[total.label]] = points
    return np.fromiter(rows, object, len(rows))


def totals_by_class(rules: RuleModel, score: Score, matrix: Matrix) -> Array:
    """Return for each encoded row a dict of its totals, by class."""
    exact = rules.evaluator.totals(matrix)
    shown = _without_noise(exact)
    # Where the noise decides between two totals, it must show.
    is_misleading = shown.argmax(axis=1) != exact.argmax(axis=1)
    shown[is_misleading] = exact[is_misleading]
    labels = rules.classes_[[total.label for total in score.totals]].tolist()
    rows = (dict(zip(labels, totals, strict=True)) for totals in shown.tolist())
    return np.fromiter(rows, object, len(shown))


def _points_of_total(total: ClassScore, schema: Schema, matrix: Matrix) -> list[dict[str, float]]:
    """Return for each row the base and the lines that add anything to one total, in reading order."""
    start = {_BASE_TEXT: float(total.base)} if total.base else {}
    rows = [start.copy() for _ in range(matrix.shape[0])]
    for text, line in _separate_lines(total, schema):
        alone = Graph.from_score(Score((ClassScore(total.label, 0.0, (line,)),)))
        points = _without_noise(Evaluator(alone, schema).totals(matrix)[:, 0])
        scoring_rows = np.flatnonzero(points)
        for row, value in zip(scoring_rows.tolist(), points[scoring_rows].tolist(), strict=True):
            rows[row][text] = rows[row].get(text, 0.0) + value
    return rows


def _separate_lines(total: ClassScore, schema: Schema) -> list[tuple[str, ScoreLine]]:
    """Return for each outer and inner line its text, and a line that gives only its points."""
    separate = []
    for outer in total.lines:
        outer_text = _line_text(outer, schema)
        # The points of a bend's test mean nothing without its slope, so the two count as one line.
        bend = bend_of(outer, schema)
        own_slopes = () if bend is None else (bend.slope,)
        separate.append((outer_text, ScoreLine(outer.item, outer.points, own_slopes)))
        for inner in (line for line in outer.inner if line not in own_slopes):
            text = f"{outer_text} AND {_line_text(inner, schema)}"
            separate.append((text, ScoreLine(outer.item, 0.0, (inner,))))
    return separate


def _line_text(line: ScoreLine, schema: Schema) -> str:
    if isinstance(line.item, Literal):
        return literal_text(line.item, schema)
    return sum_text(Sum((line.item,), (line.points,)), schema)


def _without_noise(points: Array) -> Array:
    shown = points.copy()
    is_small = np.abs(points) < _LARGEST_ROUNDED
    shown[is_small] = points[is_small].round(_DECIMALS)
    return shown
