"""The printout in a monospaced font: aligned in columns, and wrapped if a width is given."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias

from rulelens._core.decimals import number_text
from rulelens.exports.notes import bounds_notes, target_notes
from rulelens.exports.printout.curve import own_point, shown_points
from rulelens.exports.printout.figures import figures_of
from rulelens.exports.printout.lines import Answer, Line, RuleLines
from rulelens.exports.printout.points import PointsLine
from rulelens.exports.printout.scorecard import ClassCard, Scorecard
from rulelens.exports.printout.spans import (
    Role,
    Span,
    Spans,
    padded,
    paragraphs_joined,
    split_at_signs,
    width_of,
    wrapped,
)
from rulelens.exports.printout.word_lists import WordList
from rulelens.exports.wording import amount_text, display_length, has_terms, short_percent
from rulelens.rules.model import RuleModel

# "aligned" has columns for the answers and figures, and "narrow" lets the longest lines run past those. "compact" pads
# nothing, and "bare" also leaves the figures out.
Density: TypeAlias = Literal["aligned", "narrow", "compact", "bare"]

_INDENT = 2  # For each enclosing block.
_HANGING_INDENT = 4  # For the rest of a wrapped line. It is larger, so that the rest is not taken for a block.
_GAP = "  "
_THEN = "THEN "
_COVERAGE_NAME = "covers"
# Without a width to wrap at, longer conditions than this run past their column and do not widen it.
_WIDEST_CONDITIONS = 100
# With the density "narrow", the column holds this share of the lines.
_SHARE_IN_NARROW_COLUMN = 0.7
# If the other columns leave less than this for the conditions, there are no columns.
_NARROWEST_CONDITIONS = 28
_WIDTH_FOR_CURVE_NAMES = 60
_CURVE_CELL_WIDTH = 8
_MOST_CURVE_POINTS = 7


class Layout:
    """Lays out the parts of a printout as lines of spans.

    Parameters
    ----------
    rules : RuleModel
        The rules.
    width : int or None
        The width to wrap at. With None, each rule takes one line however long it is.
    density : {"aligned", "narrow", "compact", "bare"}
        How much room the lines take.
    """

    def __init__(self, rules: RuleModel, width: int | None = None, density: Density = "aligned") -> None:
        self._rules = rules
        self._figures = figures_of(rules)
        self._figure_names = (_COVERAGE_NAME, self._figures.column)
        self._rules_have_terms = has_terms(rules.graph)
        self._width = width
        self._density = density
        self._has_figures = rules.support.is_known and density != "bare"

    def body(self, content: RuleLines | Scorecard) -> list[Spans]:
        """Return the rules themselves, between the name and the bounds of any number that they give."""
        instructions = content.instructions if isinstance(content, Scorecard) else [content.instruction]
        above = self.sentences([*target_notes(self._rules), *instructions], "plain")
        rules = list(self._scorecard(content) if isinstance(content, Scorecard) else self._rule_lines(content))
        below = self.sentences(bounds_notes(self._rules), "plain")
        return paragraphs_joined([above, rules, below])

    def sentences(self, sentences: Iterable[str], role: Role = "quiet") -> list[Spans]:
        """Return sentences, each of which starts a line. Empty ones are skipped."""
        lines = []
        for sentence in filter(None, sentences):
            lines += wrapped([[Span(sentence, role)]], self._width, hanging_indent=0)
        return lines

    def curve(self) -> list[Spans]:
        """Return a line of lengths above a line of fidelities, with the rules' own in square brackets."""
        is_narrow = self._width is not None and self._width < _WIDTH_FOR_CURVE_NAMES
        names = ("Length", self._figures.short_fidelity_name if is_narrow else self._figures.fidelity_name)
        name_width = max(map(len, names))
        count = _MOST_CURVE_POINTS
        if self._width is not None:
            count = min(count, (self._width - name_width) // _CURVE_CELL_WIDTH)
        points = shown_points(self._rules, count)
        if not points:
            return []
        own = own_point(self._rules)
        lines = []
        lengths = [f"{point.length:,}" for point in points]
        fidelities = [self._figures.fidelity_text(point.fidelity) for point in points]
        # R² has no floor, so a cell may need more room, with its brackets.
        cell_width = max(_CURVE_CELL_WIDTH, max(map(len, fidelities)) + len("[]"))
        for name, cells in zip(names, (lengths, fidelities), strict=True):
            line = [Span(name.ljust(name_width), "quiet")]
            for point, cell in zip(points, cells, strict=True):
                text = f"[{cell}]" if point is own else f"{cell} "
                line.append(Span(text.rjust(cell_width), "strong" if point is own else "quiet"))
            lines.append(line)
        return lines

    def _rule_lines(self, content: RuleLines) -> Iterator[Spans]:
        all_lines = [line for part in content.parts for line in part]
        number_width = max((len(_number(line.answer)) for line in all_lines), default=0)
        columns = self._column_widths(all_lines, number_width)
        if self._has_figures and all_lines:
            yield self._figure_heading(columns)
        for number, part in enumerate(content.parts, start=1):
            if len(content.parts) > 1:
                yield [Span(f"Part {number}", "strong")]
            for line in part:
                if columns is None or line.opens_block:
                    yield from self._flowing_line(line, number_width)
                else:
                    yield from self._aligned_line(line, number_width, *columns)
        yield from self.sentences([content.omission], "plain")

    def _column_widths(self, lines: Sequence[Line], number_width: int) -> tuple[int, int] | None:
        """Return the widths of the columns for conditions and for answers, or None if there are to be no columns."""
        if self._density not in ("aligned", "narrow"):
            return None
        ended_lines = [line for line in lines if not line.opens_block]
        outcomes = [self._outcome(line, is_aligned=True) for line in ended_lines if line.answer]
        outcome_width = max(map(width_of, outcomes), default=0)
        room = _WIDEST_CONDITIONS
        if self._width is not None:
            figures_width = len(self._in_columns(self._figure_names)) if self._has_figures else 0
            room = self._width - len(_GAP) - outcome_width - figures_width
            if room < _NARROWEST_CONDITIONS:
                return None
        wrap_width = None if self._width is None else room
        lengths = [width_of(row) for line in ended_lines for row in _premise_rows(line, number_width, wrap_width)]
        if self._density == "narrow":
            lengths = sorted(lengths)[: math.ceil(_SHARE_IN_NARROW_COLUMN * len(lengths))]
        return max((length for length in lengths if length <= room), default=0), outcome_width

    def _figure_heading(self, columns: tuple[int, int] | None) -> Spans:
        if columns is None:
            return [Span(f"In brackets: coverage, {self._figures.noun}.", "quiet")]
        return [Span(" " * (sum(columns) + len(_GAP)) + self._in_columns(self._figure_names), "quiet")]

    def _in_columns(self, cells: Sequence[str]) -> str:
        """Set a cell under the right end of each figure's name."""
        return "".join(_GAP + cell.rjust(len(name)) for cell, name in zip(cells, self._figure_names, strict=True))

    def _aligned_line(self, line: Line, number_width: int, premise_width: int, outcome_width: int) -> list[Spans]:
        *rows, last_row = _premise_rows(line, number_width, None if self._width is None else premise_width)
        outcome = self._outcome(line, is_aligned=True)
        last_row = [*padded(last_row, premise_width), Span(_GAP), *padded(outcome, outcome_width)]
        if self._has_figures and line.answer is not None:
            last_row.append(Span(self._in_columns(self._figure_texts(line.answer)), "quiet"))
        return [*rows, last_row]

    def _flowing_line(self, line: Line, number_width: int) -> list[Spans]:
        """Write a line without columns. Among formulas, each THEN starts a row, so that it is easy to find."""
        indent = _hanging_indent(line, number_width)
        premise = _premise(line, number_width)
        if line.opens_block:
            premise[-1].append(Span(":", "keyword"))
            return wrapped(premise, self._width, indent)
        keyword, answer, *remarks = self._outcome(line, is_aligned=False)
        first_term, *other_terms = split_at_signs(answer)
        outcome = [[keyword, first_term], *([term] for term in other_terms)]
        outcome[-1] += remarks
        if self._has_figures and line.answer is not None:
            outcome.append([Span(f"({', '.join(self._figure_texts(line.answer))})", "quiet")])
        if not (self._rules_have_terms and line.conditions):
            return wrapped([*premise, *outcome], self._width, indent)
        outcome[0].insert(0, Span(" " * indent))
        return [*wrapped(premise, self._width, indent), *wrapped(outcome, self._width, indent + len(_THEN))]

    def _outcome(self, line: Line, is_aligned: bool) -> Spans:
        """Write THEN and the answer or jump. A line without conditions has no THEN, but in a column leaves its room."""
        blank = " " * len(_THEN) if is_aligned and line.keyword != "ALWAYS" else ""
        spans = [Span(_THEN if line.conditions else blank, "keyword")]
        if line.answer is None:
            return [*spans, Span(line.jump)]
        spans.append(Span(line.answer.text, "strong"))
        if self._rules.marks_proofs and self._rules.support.is_known:
            spans.append(Span(" (proven)" if line.answer.leaf.proven else " (estimated)", "quiet"))
        return spans

    def _figure_texts(self, answer: Answer) -> list[str]:
        coverage = short_percent(self._rules.support.share_of_rows(answer.row_count))
        if answer.row_count == 0:
            return [coverage, "-"]
        return [coverage, self._figures.closeness_text(answer)]

    def _scorecard(self, scorecard: Scorecard) -> Iterator[Spans]:
        if scorecard.gives_number:
            yield from self._added_up(scorecard.cards[0])
            return
        if scorecard.has_one_total:
            yield from self._one_total(*scorecard.cards)
            return
        number_width = len(_number(scorecard.cards[-1].answer))
        points_width = number_width + _INDENT + _points_width(line for card in scorecard.cards for line in card.lines)
        if scorecard.has_word_lists:
            yield from self._word_cards(scorecard.cards, number_width, points_width)
            return
        for card in scorecard.cards:
            number = Span(_number(card.answer).rjust(number_width), "quiet")
            heading = [number, Span(card.answer.text, "strong")]
            pieces = [heading, [Span(f"starts at {number_text(float(card.base))}")], *self._remark(card.answer, [])]
            yield from wrapped(pieces, self._width, number_width + _HANGING_INDENT)
            yield from self._points(card.lines, points_width if self._density == "aligned" else 0)

    def _word_cards(self, cards: Sequence[ClassCard], number_width: int, points_width: int) -> Iterator[Spans]:
        """Yield a paragraph for each class. Blank rows part them, unless each takes only one row."""
        paragraphs = [[*self._word_card(card, number_width), *self._points(card.lines, points_width)] for card in cards]
        is_spaced = any(len(paragraph) > 1 for paragraph in paragraphs)
        yield from paragraphs_joined(paragraphs) if is_spaced else (row for (row,) in paragraphs)

    def _word_card(self, card: ClassCard, number_width: int) -> Iterator[Spans]:
        heading = [
            Span(_number(card.answer).rjust(number_width), "quiet"),
            Span(card.answer.text, "strong"),
            Span(f" (starts at {number_text(float(card.base))}):" if card.base else ":"),
        ]
        indent = number_width + _INDENT
        pieces = [heading]
        for word_list in card.word_lists:
            if not word_list.heading:
                pieces += _word_pieces(word_list)
        yield from wrapped([*pieces, *self._remark(card.answer, [])], self._width, indent)
        for word_list in card.word_lists:
            if word_list.heading:
                lead = [Span(" " * indent), Span(word_list.heading, "keyword")]
                yield from wrapped([lead, *_word_pieces(word_list)], self._width, indent + _INDENT)

    def _added_up(self, card: ClassCard) -> Iterator[Spans]:
        """Yield the only total that there is to add up. A number shows its start even if that is 0."""
        has_start = card.base or self._rules.gives_number
        start = [PointsLine(amount_text(card.base), ["to start with"])] if has_start else []
        lines = [*start, *card.lines]
        if self._rules.gives_number and self._density in ("compact", "bare"):
            # Each line is laid out by itself, so that none is padded.
            yield from (row for line in lines for row in self._points([line], least_width=0))
        else:
            yield from self._points(lines, _INDENT + _points_width(lines))

    def _one_total(self, below: ClassCard, above: ClassCard) -> Iterator[Spans]:
        yield from self._added_up(above)
        yield []
        premises = [f"Above {number_text(float(below.base))}:", "Otherwise:"]
        labels = [card.answer.text for card in (above, below)]
        for premise, label, card in zip(premises, labels, (above, below), strict=True):
            pieces = [
                padded([Span(premise, "keyword")], max(map(len, premises))),
                padded([Span(label, "strong")], max(map(display_length, labels))),
                *self._remark(card.answer, [f"rule {card.answer.number}"]),
            ]
            yield from wrapped(pieces, self._width, _HANGING_INDENT)

    def _remark(self, answer: Answer, remarks: list[str]) -> list[Spans]:
        """Return a piece with the remarks and the answer's figures in brackets, or none if there are neither."""
        if self._has_figures:
            coverage, agreement = self._figure_texts(answer)
            remarks = [*remarks, f"covers {coverage}, agrees {agreement}" if answer.row_count else "covers no row"]
        return [[Span(f" ({', '.join(remarks)})", "quiet")]] if remarks else []

    def _points(self, lines: Sequence[PointsLine], least_width: int) -> Iterator[Spans]:
        points_width = max(least_width, _points_width(lines))
        for line in lines:
            lead = [Span(line.points.rjust(points_width), "strong"), Span(_GAP)]
            if line.is_inner:
                lead.append(Span(" " * _INDENT + "and ", "keyword"))
            pieces = _conjunction(lead, line.conditions)
            if not line.points:
                pieces[-1].append(Span(":", "keyword"))
            yield from wrapped(pieces, self._width, points_width + len(_GAP) + _HANGING_INDENT)


def _word_pieces(word_list: WordList) -> list[Spans]:
    """Return a piece for each word, so that no row parts a word from its points."""
    pieces = []
    for entry in word_list.entries:
        forms = [Span(f" {entry.forms}", "quiet")] if entry.forms else []
        pieces.append([Span(entry.word), *forms, Span(f" {entry.points}", "keyword"), Span(",")])
    pieces[-1].pop()
    return pieces


def _points_width(lines: Iterable[PointsLine]) -> int:
    return max((len(line.points) for line in lines), default=0)


def _number(answer: Answer | None) -> str:
    return "" if answer is None or answer.number is None else f"{answer.number}. "


def _premise(line: Line, number_width: int) -> list[Spans]:
    """Return all that stands before THEN, with a piece for each condition."""
    lead = [
        Span(_number(line.answer).rjust(number_width), "quiet"),
        Span(" " * (_INDENT * line.depth)),
        Span(line.keyword, "keyword"),
    ]
    return _conjunction([*lead, Span(" ")], line.conditions) if line.conditions else [lead]


def _premise_rows(line: Line, number_width: int, width: int | None) -> list[Spans]:
    return wrapped(_premise(line, number_width), width, _hanging_indent(line, number_width))


def _hanging_indent(line: Line, number_width: int) -> int:
    return number_width + _INDENT * line.depth + _HANGING_INDENT


def _conjunction(lead: Spans, conditions: Sequence[str]) -> list[Spans]:
    first, *others = conditions
    return [[*lead, Span(first)], *([Span("AND ", "keyword"), Span(condition)] for condition in others)]
