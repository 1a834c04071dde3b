"""Where a total comes from: the points that each line of a score, or each term of a formula, gives each row."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.exports.offsets import from_references
from rulelens.exports.printout.bends import bend_of
from rulelens.exports.wording import amount_text, literal_text, quantity_text, sum_text
from rulelens.rules.conditions import Literal, Sum
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf
from rulelens.rules.model import RuleModel
from rulelens.rules.score import ClassScore, Score, ScoreLine, lines_of
from rulelens.schema import Schema

# What a total's base and a formula's constant are called. A feature of such a name would be in quotes, for its space.
_BASE_TEXT = "starting points"
_CONSTANT_TEXT = "constant term"
# Points are shown with so many decimals at most, which hides float noise such as 0.30000000000000004.
_DECIMALS = 9
_FLOAT_DIGITS = 15  # A number that would have more significant digits with those decimals is left as it is.
# A predicted number may be of any size, so its points keep so many digits of the largest answer instead.
_DIGITS_OF_NUMBER = 12


class _Part(NamedTuple):
    """A share of a total: its text, a line that gives only its points, and what every row gets beside those."""

    text: str
    line: ScoreLine
    offset: float = 0.0


def points_by_line(rules: RuleModel, score: Score, matrix: Matrix) -> Array:
    """Return for each encoded row a dict, by class, of the lines that give it points: ``{class: {line: points}}``."""
    classes = rules.classes_.tolist()
    rows: list[dict[Any, dict[str, float]]] = [{} for _ in range(matrix.shape[0])]
    for total in score.totals:
        parts = _separate_lines(total.lines, rules.schema)
        by_row = _points_by_part({_BASE_TEXT: total.base}, parts, rules.schema, matrix, _DECIMALS)
        for row, points in zip(rows, by_row, strict=True):
            row[classes[total.label]] = points
    return np.fromiter(rows, object, len(rows))


def totals_by_class(rules: RuleModel, score: Score, matrix: Matrix) -> Array:
    """Return for each encoded row a dict of its totals, by class."""
    exact = rules.evaluator.totals(matrix)
    shown = _without_noise(exact, _DECIMALS)
    # Where the noise decides between two totals, it must show.
    is_misleading = shown.argmax(axis=1) != exact.argmax(axis=1)
    shown[is_misleading] = exact[is_misleading]
    labels = rules.classes_[[total.label for total in score.totals]].tolist()
    rows = (dict(zip(labels, totals, strict=True)) for totals in shown.tolist())
    return np.fromiter(rows, object, len(shown))


def points_of_number(rules: RuleModel, leaf: Leaf, matrix: Matrix) -> Array:
    """Return for each encoded row of one rule a dict of what each line or term adds to its number."""
    graph = rules.graph
    assert graph.bounds is not None
    if graph.score is not None:
        (total,) = graph.score.totals
        start_text = _BASE_TEXT
    else:
        assert leaf.formula is not None
        total = ClassScore(0, leaf.formula.constant, tuple(lines_of(leaf.formula.sum)))
        start_text = _CONSTANT_TEXT
    start, references = from_references(total.base, total.lines, rules.schema)
    parts = _printed_lines(total.lines, references, rules.schema)

    largest_answer = max(abs(graph.bounds.low), abs(graph.bounds.high)) or 1.0
    decimals = _DIGITS_OF_NUMBER - math.ceil(math.log10(largest_answer))
    points = _points_by_part({start_text: start}, parts, rules.schema, matrix, decimals)
    return np.fromiter(points, object, len(points))


def _points_by_part(
    start: Mapping[str, float], parts: Iterable[_Part], schema: Schema, matrix: Matrix, decimals: int
) -> list[dict[str, float]]:
    """Return for each row the ``start`` and the parts, in reading order, as far as they add anything."""
    shown_start = {text: float(points) for text, points in start.items() if points}
    rows = [shown_start.copy() for _ in range(matrix.shape[0])]
    for text, line, offset in parts:
        alone = Graph.from_score(Score((ClassScore(0, offset, (line,)),)))
        points = _without_noise(Evaluator(alone, schema).totals(matrix)[:, 0], decimals)
        scoring_rows = np.flatnonzero(points)
        for row, value in zip(scoring_rows.tolist(), points[scoring_rows].tolist(), strict=True):
            rows[row][text] = rows[row].get(text, 0.0) + value
    return rows


def _separate_lines(lines: Iterable[ScoreLine], schema: Schema) -> Iterator[_Part]:
    """Yield each outer and inner line by itself."""
    for outer in lines:
        outer_text = _line_text(outer, schema)
        # The points of a bend's test mean nothing without its slope, so the two count as one line.
        bend = bend_of(outer, schema)
        own_slopes = () if bend is None else (bend.slope,)
        yield _Part(outer_text, ScoreLine(outer.item, outer.points, own_slopes))
        for inner in (line for line in outer.inner if line not in own_slopes):
            yield _Part(f"{outer_text} AND {_line_text(inner, schema)}", ScoreLine(outer.item, 0.0, (inner,)))


def _printed_lines(lines: Iterable[ScoreLine], references: Mapping[int, float], schema: Schema) -> Iterator[_Part]:
    """Yield the lines of a number with their printed amounts, in which a slope counts from a threshold or reference."""
    for outer in lines:
        if not isinstance(outer.item, Literal):
            yield _from_reference(outer, references, schema)
            continue
        test = literal_text(outer.item, schema)
        bend = bend_of(outer, schema)
        others = [inner for inner in outer.inner if bend is None or inner is not bend.slope]
        points, inner_references = from_references(outer.points if bend is None else bend.points, others, schema)
        yield _Part(test, ScoreLine(outer.item, points))
        if bend is not None:
            text = f"{amount_text(bend.points_per_unit)}*({quantity_text(schema, outer.feature)} {bend.side})"
            yield _Part(text, ScoreLine(outer.item, outer.points - bend.points, (bend.slope,)))
        for inner in others:
            text, _, offset = _from_reference(inner, inner_references, schema)
            yield _Part(f"{test} AND {text}", ScoreLine(outer.item, offset, (inner,)))


def _from_reference(line: ScoreLine, references: Mapping[int, float], schema: Schema) -> _Part:
    """Return a line without inner lines. If it is a slope whose feature has a reference, it counts from there."""
    if isinstance(line.item, Literal):
        return _Part(literal_text(line.item, schema), line)
    text = sum_text(Sum((line.item,), (line.points,)), schema, weight_text=amount_text, references=references)
    return _Part(text, line, offset=-line.points * references.get(line.item, 0.0))


def _line_text(line: ScoreLine, schema: Schema) -> str:
    if isinstance(line.item, Literal):
        return literal_text(line.item, schema)
    return sum_text(Sum((line.item,), (line.points,)), schema)


def _without_noise(points: Array, decimals: int) -> Array:
    shown = points.copy()
    is_small = np.abs(points) < 10.0 ** (_FLOAT_DIGITS - decimals)
    shown[is_small] = points[is_small].round(decimals)
    return shown
