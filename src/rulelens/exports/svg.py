"""The rules in SVG, drawn without Graphviz: a score as cards, and all others as a flow chart."""

from collections.abc import Iterable, Iterator
from html import escape
from typing import NamedTuple

from rulelens.exports.outline import ROOT
from rulelens.exports.picture import Picture, PictureBox, ScorePicture, class_colour
from rulelens.exports.wording import display_length

# All lengths are in pixels. The font is monospaced, so that the size of a text is known without measuring it.
_FONT = 'font-family="Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="12"'
_CHARACTER_WIDTH = 7.3
_LINE_HEIGHT = 16
_BASELINE_SHIFT = 3  # Centres the lines of text in their box.

_PADDING = 7  # Between a box and its text, and between boxes that no arrow joins.
_COLUMN_GAP = 44
_ROW_GAP = 22
_MARGIN = 8
_TEST_CORNER_RADIUS = 3
_LEAF_CORNER_RADIUS = 12
_CARD_GAP = 14
_CARD_ROW_WIDTH = 1100  # Cards stand side by side up to this width.

# A "yes" arrow leaves this far below the top of its box, and a "no" arrow this far from the left edge.
_YES_ARROW_OFFSET = 15
_NO_ARROW_OFFSET = 18
# Path commands that draw an arrow's head from its tip.
_HEAD_POINTING_RIGHT = "l-6-4m6 4l-6 4"
_HEAD_POINTING_LEFT = "l6-4m-6 4l6 4"
_HEAD_POINTING_DOWN = "l-4-6m4 6l4-6"

_PAPER_COLOUR = "#fff"
_TEXT_COLOUR = "#1c2430"
_LINE_COLOUR = "#8793a3"
_ARROW_LABEL_COLOUR = "#5a6573"


class _PlacedBox(NamedTuple):
    box: PictureBox
    column: int
    top: int

    @property
    def width(self) -> int:
        longest_line = max(map(display_length, self.box.lines))
        return round(longest_line * _CHARACTER_WIDTH) + 2 * _PADDING

    @property
    def height(self) -> int:
        return len(self.box.lines) * _LINE_HEIGHT + 2 * _PADDING

    @property
    def bottom(self) -> int:
        return self.top + self.height


class _FlowChartLayout:
    """Gives each box a column and a height. "Yes" leads right, and "no" leads down.

    The sections of a DAG are drawn below one another, as numbered parts.

    Attributes
    ----------
    boxes : list of _PlacedBox
        All boxes.
    no_arrows : list of (_PlacedBox, int)
        Each test, with the y at which its "no" arrow ends. If the test falls through, the arrow turns left there, and
        joins that of the enclosing test.
    headings : list of (int, int)
        Each part's number and the y of its heading, if there are several parts.
    column_lefts : list of int
        The x of each column, and that of the column that would follow the last.
    width, height : int
        The size of the drawing.
    """

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._part_numbers = _part_numbers(picture)
        self.boxes: list[_PlacedBox] = []
        self.no_arrows: list[tuple[_PlacedBox, int]] = []
        self.headings: list[tuple[int, int]] = []
        self.height = self._place_parts() + _MARGIN
        self.column_lefts = self._column_lefts()
        self.width = max(self.column_lefts[-1] - _COLUMN_GAP, _caption_right(picture.caption)) + _MARGIN

    def _place_parts(self) -> int:
        """Place all boxes, and return their lower edge."""
        top = _top_below(self._picture.caption)
        for start, number in self._part_numbers.items():
            if len(self._part_numbers) > 1:
                self.headings.append((number, top + _LINE_HEIGHT))
                top += _LINE_HEIGHT + _PADDING
            top = self._place_chain(self._picture.boxes[start], 0, top) + _ROW_GAP
        return top - _ROW_GAP

    def _place_chain(self, box: PictureBox, column: int, top: int) -> int:
        """Place a box and all that follows it, and return their lower edge."""
        # Only the "yes" side recurses, since the "no" side of a long list would exceed Python's recursion limit.
        while True:
            placed = _PlacedBox(box, column, top)
            self.boxes.append(placed)
            if box.yes is None or box.no is None:
                return placed.bottom
            bottom_of_yes_side = self._place_chain(self._box_for(box.yes), column + 1, top)
            top = max(placed.bottom + _ROW_GAP, bottom_of_yes_side + _PADDING)
            self.no_arrows.append((placed, top))
            if box.falls_through:
                return top + _PADDING
            box = self._box_for(box.no)

    def _box_for(self, index: int) -> PictureBox:
        """Return the box at which an arrow to a node ends."""
        if index in self._part_numbers:
            return PictureBox([f"go to part {self._part_numbers[index]}"])
        return self._picture.boxes[index]

    def _column_lefts(self) -> list[int]:
        widths: dict[int, int] = {}
        for placed in self.boxes:
            widths[placed.column] = max(widths.get(placed.column, 0), placed.width)
        lefts = [_MARGIN]
        for column in range(len(widths)):
            lefts.append(lefts[-1] + widths[column] + _COLUMN_GAP)
        return lefts


def to_svg(picture: Picture | ScorePicture) -> str:
    """Return a self-contained SVG element, which can be saved as a file or put in an HTML page."""
    return _cards(picture) if isinstance(picture, ScorePicture) else _flow_chart(picture)


def _flow_chart(picture: Picture) -> str:
    layout = _FlowChartLayout(picture)
    arrows = list(_arrows(layout))
    arrow_paths = "".join(path for path, _ in arrows)
    arrow_labels = "".join(label for _, label in arrows)
    elements = [
        *_caption_elements(picture.caption),
        f'<path d="{arrow_paths}" fill="none" stroke="{_LINE_COLOUR}"/>',
        f'<g fill="{_ARROW_LABEL_COLOUR}" font-size="11">{arrow_labels}</g>',
    ]
    for number, y in layout.headings:
        elements.append(f'<text x="{_MARGIN}" y="{y}" font-weight="bold">Part {number}</text>')
    for placed in layout.boxes:
        elements += _box_elements(placed, layout.column_lefts[placed.column])
    return _image(elements, layout.width, layout.height)


def _cards(picture: ScorePicture) -> str:
    """Draw the caption, and below it the cards in rows."""
    elements = _caption_elements(picture.caption)
    left = _MARGIN
    right = _caption_right(picture.caption)
    top = bottom = _top_below(picture.caption)
    for card in picture.cards:
        placed = _PlacedBox(card, column=0, top=top)
        if left > _MARGIN and left + placed.width > _CARD_ROW_WIDTH:
            left = _MARGIN
            top = bottom + _CARD_GAP
            placed = placed._replace(top=top)
        elements += _box_elements(placed, left)
        right = max(right, left + placed.width)
        bottom = max(bottom, placed.bottom)
        left += placed.width + _CARD_GAP
    return _image(elements, right + _MARGIN, bottom + _MARGIN)


def _caption_elements(caption: list[str]) -> list[str]:
    rows = enumerate(caption, start=1)
    return [_text_element(_MARGIN, _MARGIN + number * _LINE_HEIGHT, line) for number, line in rows]


def _caption_right(caption: list[str]) -> int:
    return _MARGIN + round(max(map(display_length, caption), default=0) * _CHARACTER_WIDTH)


def _top_below(caption: list[str]) -> int:
    """Return the y at which the boxes start."""
    return _MARGIN + len(caption) * _LINE_HEIGHT + _CARD_GAP if caption else _MARGIN


def _image(elements: Iterable[str], width: int, height: int) -> str:
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {_FONT} fill="{_TEXT_COLOUR}">',
        f'<rect width="100%" height="100%" fill="{_PAPER_COLOUR}"/>',
        *elements,
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


def _part_numbers(picture: Picture) -> dict[int, int]:
    """Number the sections whose first test is drawn. A drawing without any test still has one part."""
    drawn = [start for start in picture.outline.sections if start in picture.boxes]
    starts = [start for start in drawn if picture.boxes[start].is_test] or [ROOT]
    return {start: number for number, start in enumerate(starts, start=1)}


def _box_elements(placed: _PlacedBox, left: int) -> Iterator[str]:
    box = placed.box
    fill = _PAPER_COLOUR if box.class_index is None else class_colour(box.class_index)
    radius = _TEST_CORNER_RADIUS if box.is_test else _LEAF_CORNER_RADIUS
    yield (
        f'<rect x="{left}" y="{placed.top}" width="{placed.width}" height="{placed.height}" '
        f'rx="{radius}" fill="{fill}" stroke="{_LINE_COLOUR}"/>'
    )
    for number, line in enumerate(box.lines, start=1):
        # SVG drops leading spaces, so an indented line is moved to the right instead.
        text = line.lstrip()
        indent = round(_CHARACTER_WIDTH * (len(line) - len(text)))
        yield _text_element(left + _PADDING + indent, placed.top + _BASELINE_SHIFT + number * _LINE_HEIGHT, text)


def _arrows(layout: _FlowChartLayout) -> Iterator[tuple[str, str]]:
    """Yield the path commands of each arrow, and the element that labels it."""
    for placed in layout.boxes:
        if placed.box.is_test:
            x = layout.column_lefts[placed.column] + placed.width
            y = placed.top + _YES_ARROW_OFFSET
            end_x = layout.column_lefts[placed.column + 1]
            yield f"M{x} {y}H{end_x}{_HEAD_POINTING_RIGHT}", _text_element(x + 6, y - 5, "yes")
    for placed, end_y in layout.no_arrows:
        x = layout.column_lefts[placed.column] + _NO_ARROW_OFFSET
        y = placed.bottom
        ending = _HEAD_POINTING_DOWN
        if placed.box.falls_through:
            ending = f"H{layout.column_lefts[placed.column - 1] + _NO_ARROW_OFFSET}{_HEAD_POINTING_LEFT}"
        yield f"M{x} {y}V{end_y}{ending}", _text_element(x + 8, y + 14, "no")


def _text_element(x: int, y: int, text: str) -> str:
    # Several spaces in a row would otherwise be drawn as one.
    spacing = ' xml:space="preserve" style="white-space:pre"' if "  " in text else ""
    return f'<text x="{x}" y="{y}"{spacing}>{escape(text, quote=False)}</text>'
