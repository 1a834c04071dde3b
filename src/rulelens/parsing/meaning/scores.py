"""The score that lines of points stand for."""

from collections.abc import Sequence

from rulelens._core.decimals import exactly
from rulelens.errors import warn
from rulelens.parsing.grammar.syntax import Slope, Total, WrittenBound, WrittenPoints
from rulelens.parsing.grammar.values import as_number
from rulelens.parsing.meaning.literals import LiteralMaker, Literals, finite
from rulelens.parsing.meaning.names import Names
from rulelens.parsing.meaning.reach import narrowed
from rulelens.rules.conditions import Atom, Literal, Threshold, above
from rulelens.rules.region import Region
from rulelens.rules.score import ClassScore, Score, ScoreLine

_MOST_TESTS = 2  # An outer line and an inner one.


def score_of(totals: Sequence[Total], maker: LiteralMaker, classes: Names) -> Score:
    """Return the score with some written totals."""
    by_label: dict[int, ClassScore] = {}
    for total in totals:
        label = classes.position(total.label)
        if label in by_label:
            raise total.label.token.error("this class is named twice; a score has one total for each class")
        by_label[label] = _total(label, total, maker, fills_first=False)
    return Score(tuple(by_label.values()))


def number_score_of(amounts: Total, maker: LiteralMaker) -> Score:
    """Return the score whose only total is a number."""
    return Score((_total(0, amounts, maker, fills_first=True),))


def _total(label: int, total: Total, maker: LiteralMaker, fills_first: bool) -> ClassScore:
    """Return one total. With ``fills_first``, a lone "above" or "below" compares what a missing value counts as."""
    lines = tuple(_outer_line(line, maker, fills_first) for line in total.lines)
    on_both_sides = [
        line for line in total.lines if isinstance(line.item, Slope) and not (line.item.side or line.item.where)
    ]
    return ClassScore(label, _counted_from_zero(finite(total.base, total.label.token), on_both_sides), lines)


def _outer_line(line: WrittenPoints, maker: LiteralMaker, fills_first: bool) -> ScoreLine:
    if isinstance(line.item, Slope):
        _refuse_inner_lines(line)
        outer_test = _own_test(line, maker, fills_first)
        return _slope(line, maker) if outer_test is None else _with_inner_lines(outer_test, 0.0, [line], maker)

    outer, *inner = _literals(line, maker, outer=())
    if inner:
        _refuse_inner_lines(line)
        return ScoreLine(outer, 0.0, (ScoreLine(inner[0], line.points),))
    for inner_line in line.inner:
        if isinstance(inner_line.item, Slope) and inner_line.item.where is not None:
            raise inner_line.item.where.token.error("points per unit can depend on one test: this, or the one above")
    return _with_inner_lines(outer, line.points, line.inner, maker)


def _own_test(line: WrittenPoints, maker: LiteralMaker, fills_first: bool) -> Literal | None:
    """Return the test that a slope makes with "where", "above" or "below", or None if it counts on every row."""
    slope = line.item
    assert isinstance(slope, Slope)
    if slope.where is not None:
        first, *others = _literals(line._replace(item=slope.where), maker, outer=())
        if others:
            raise slope.where.token.error("points per unit can depend on only one comparison")
        return first
    if slope.side is None:
        return None
    index = maker.features.number_index(slope.quantity)
    operator = ">" if slope.side.operator == ">" else "<="
    test, holds = maker.bound(index, WrittenBound(operator, slope.side.limit))
    assert isinstance(test, Threshold)
    return Literal(above(maker.features.schema, index, test.value) if fills_first else test, holds)


def _refuse_inner_lines(line: WrittenPoints) -> None:
    if line.inner:
        raise line.inner[0].token.error("a line that starts with 'and' must stand under a line with one test")


def _with_inner_lines(outer: Literal, points: float, lines: Sequence[WrittenPoints], maker: LiteralMaker) -> ScoreLine:
    inner = []
    for line in lines:
        if not isinstance(line.item, Slope):
            inner.append(ScoreLine(_literals(line, maker, (outer,))[0], line.points))
            continue
        inner.append(_slope(line, maker))
        if line.item.side is not None:
            _check_side(outer, inner[-1].feature, line.item.side, maker)
    return ScoreLine(outer, _counted_from_zero(points, lines), tuple(inner))


def _counted_from_zero(points: float, lines: Sequence[WrittenPoints]) -> float:
    """Return the points above some lines, once their slopes are all counted from 0, as a score counts them."""
    # Decimals give back exactly the points from which the slopes were printed.
    exact_points = exactly(points)
    for line in lines:
        if isinstance(line.item, Slope):
            origin = line.item.reference if line.item.side is None else as_number(line.item.side.limit)
            exact_points -= exactly(_signed_slope(line)) * exactly(origin)
            points = finite(float(exact_points), line.token)
    return points


def _signed_slope(line: WrittenPoints) -> float:
    """Return what a slope adds for each unit that its number rises."""
    assert isinstance(line.item, Slope)
    counts_down = line.item.side is not None and line.item.side.operator == "<"
    return -line.points if counts_down else line.points


def _slope(line: WrittenPoints, maker: LiteralMaker) -> ScoreLine:
    assert isinstance(line.item, Slope)
    index = maker.features.number_index(line.item.quantity)
    return ScoreLine(index, finite(_signed_slope(line) / maker.unit(index), line.token))


def _check_side(outer: Literal, index: int, side: WrittenBound, maker: LiteralMaker) -> None:
    """Refuse a slope that is counted from a threshold, if its line also applies on the other side of that."""
    test, is_above = outer
    start = as_number(side.limit) * maker.unit(index)
    if isinstance(test, Threshold) and test.feature == index and is_above == (side.operator == ">"):
        own_side = maker.bound(index, WrittenBound(">=", side.limit)).condition
        assert isinstance(own_side, Threshold)
        stays_on_its_side = (test.value >= own_side.value) if is_above else (test.value <= start)
        if stays_on_its_side:
            return
    raise side.limit.token.error(
        "the test above this line lets in values on the other side of this number; use the same threshold in both"
    )


def _literals(line: WrittenPoints, maker: LiteralMaker, outer: Literals) -> Literals:
    """Return the literals of a line that stands under the ``outer`` ones, and warn if no row can meet them."""
    assert not isinstance(line.item, Slope)
    literals = maker.literals(line.item)
    if not all(isinstance(literal.condition, Atom) for literal in literals):
        raise line.item.token.error("a test in a score is about one column or word; give each a line of its own")
    if len(outer) + len(literals) > _MOST_TESTS:
        raise line.item.token.error(f"points can depend on at most {_MOST_TESTS} comparisons, with the line above")
    if narrowed(Region(), outer + literals) is None:
        warn(f"{line.token.place}: no row can meet this line, because its tests contradict each other")
    return literals
