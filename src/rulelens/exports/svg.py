"""The graph as a flow chart that needs no Graphviz: "yes" leads right, and "no" leads down."""

from html import escape
from typing import NamedTuple
from unicodedata import east_asian_width

from rulelens.exports.picture import Box, Picture, colour

_CHARACTER, _LINE, _PADDING = 7.3, 16, 7  # For a monospaced font of 12 pixels.
_ACROSS, _DOWN, _MARGIN = 44, 22, 8


class _Placed(NamedTuple):
    box: Box
    column: int
    top: int

    @property
    def width(self) -> int:
        cells = max(sum(2 if east_asian_width(letter) in "WF" else 1 for letter in line) for line in self.box.lines)
        return round(cells * _CHARACTER) + 2 * _PADDING

    @property
    def bottom(self) -> int:
        return self.top + len(self.box.lines) * _LINE + 2 * _PADDING


class _Layout:
    def __init__(self, picture: Picture) -> None:
        self._boxes = picture.boxes
        drawn = [index for index in picture.outline.sections if index in self._boxes and self._boxes[index].yes]
        self._parts = {index: number for number, index in enumerate(drawn or [0], 1)}
        self.placed: list[_Placed] = []
        self.falls: list[tuple[_Placed, int]] = []
        self.headings: list[tuple[int, int]] = []
        self.height = _MARGIN
        for index, number in self._parts.items():
            if len(self._parts) > 1:
                self.headings.append((number, self.height + _LINE))
                self.height += _LINE + _PADDING
            self.height = self._chain(self._boxes[index], 0, self.height) + _DOWN

    def _next(self, index: int) -> Box:
        return Box([f"go to part {self._parts[index]}"]) if index in self._parts else self._boxes[index]

    def _chain(self, box: Box, column: int, top: int) -> int:
        """Place a box and all that follows it, and return their lower edge."""
        while True:
            self.placed.append(here := _Placed(box, column, top))
            if box.yes is None or box.no is None:
                return here.bottom
            top = max(here.bottom + _DOWN, self._chain(self._next(box.yes), column + 1, top) + _PADDING)
            self.falls.append((here, top))
            box = self._next(box.no)


def to_svg(picture: Picture) -> str:
    """Return a self-contained SVG element."""
    layout, widths = _Layout(picture), dict[int, int]()
    for item in layout.placed:
        widths[item.column] = max(widths.get(item.column, 0), item.width)
    lefts = [_MARGIN]
    for column in range(len(widths)):
        lefts.append(lefts[-1] + widths[column] + _ACROSS)
    shapes = [f'<text x="{_MARGIN}" y="{y}" font-weight="bold">Part {n}</text>' for n, y in layout.headings]
    paths, words = [], []
    for item in layout.placed:
        box, left = item.box, lefts[item.column]
        fill = "#fff" if box.label is None else colour(box.label)
        shapes.append(
            f'<rect x="{left}" y="{item.top}" width="{item.width}" height="{item.bottom - item.top}" '
            f'rx="{3 if box.yes else 12}" fill="{fill}" stroke="#8793a3"/>'
        )
        for number, line in enumerate(box.lines, 1):
            x = left + _PADDING + round(_CHARACTER * (len(line) - len(line.lstrip())))
            shapes.append(f'<text x="{x}" y="{item.top + 3 + number * _LINE}">{escape(line.lstrip(), False)}</text>')
        if box.yes:
            paths.append(f"M{left + item.width} {item.top + 15}H{lefts[item.column + 1]}l-6-4m6 4l-6 4")
            words.append(f'<text x="{left + item.width + 6}" y="{item.top + 10}">yes</text>')
    for item, end in layout.falls:
        paths.append(f"M{lefts[item.column] + 18} {item.bottom}V{end}l-4-6m4 6l4-6")
        words.append(f'<text x="{lefts[item.column] + 26}" y="{item.bottom + 14}">no</text>')
    width, height = lefts[-1] - _ACROSS + _MARGIN, layout.height - _DOWN + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'font-family="Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="12" fill="#1c2430">\n'
        f'<rect width="100%" height="100%" fill="#fff"/><path d="{"".join(paths)}" fill="none" stroke="#8793a3"/>\n'
        f'<g fill="#5a6573" font-size="11">{"".join(words)}</g>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
