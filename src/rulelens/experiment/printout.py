"""What a command has to say, laid out for a terminal or as plain text.

Every string becomes a `rich.text.Text`, so brackets and colons in users' names are never read as markup.
"""

from __future__ import annotations

import io
import sys
import textwrap
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from rulelens.ruleset import RuleSet

# A printout lists at most this many rules. The artifact with the rules' text has all.
_PRINTED_RULES = 100
# Longer lines of prose are harder to read, however wide the terminal.
MAX_SENTENCE_WIDTH = 120
# Plain text is laid out on a page this wide, so that no line wraps and each can be searched for.
_UNLIMITED_WIDTH = 100_000
_INDENT = 2
_COLUMN_GAP = 2


class Figure(NamedTuple):
    """One line of a headline, such as ``Fidelity``, ``97.2%`` and what to compare that with."""

    name: str
    value: str
    remark: str = ""


class _Sentences(NamedTuple):
    text: str
    style: str


class _Rules(NamedTuple):
    rules: RuleSet
    limit: int


class Printout:
    """Headings, sentences, rules and tables in reading order. Each method that adds one returns the printout.

    Examples
    --------
    >>> Printout().heading("Results").figures([Figure("Fidelity", "97.2%"), Figure("Length", "8", "[short]")]).show()
    Results
      Fidelity  97.2%
      Length    8      [short]
    """

    def __init__(self) -> None:
        self._blocks: list[_Sentences | _Rules | Table] = []

    def heading(self, text: str) -> Self:
        """Add a heading."""
        return self._add(_Sentences(text, "bold"))

    def text(self, *lines: str) -> Self:
        """Add lines of prose."""
        for line in lines:
            self._add(_Sentences(line, ""))
        return self

    def aside(self, text: str) -> Self:
        """Add a line that most readers can pass over."""
        return self._add(_Sentences(text, "dim"))

    def gap(self) -> Self:
        """Add an empty line."""
        return self.text("")

    def rules(self, rules: RuleSet, limit: int = _PRINTED_RULES) -> Self:
        """Add at most ``limit`` rules, with their notes."""
        return self._add(_Rules(rules, limit))

    def figures(self, figures: Iterable[Figure]) -> Self:
        """Add figures, one below the other."""
        columns = [Column(overflow="fold"), Column(style="bold", no_wrap=True), Column(overflow="fold")]
        return self._add(_table(columns, figures, show_header=False))

    def table(self, cells: pd.DataFrame, numeric: Collection[str] = ()) -> Self:
        """Add a table of strings, without its index. The ``numeric`` columns are aligned on the right."""
        columns = []
        for name in cells.columns:
            if name in numeric:
                columns.append(Column(Text(name), justify="right", overflow="fold"))
            else:
                columns.append(Column(Text(name), overflow="fold"))
        return self._add(_table(columns, cells.to_numpy().tolist(), show_header=True))

    def to_text(self) -> str:
        """Return the printout without styles and without wrapping."""
        parts = []
        for block in self._blocks:
            if isinstance(block, _Sentences):
                parts.append(block.text)
            elif isinstance(block, _Rules):
                parts.append(block.rules.to_text(block.limit).rstrip())
            else:
                parts.append(_plain(_indented(block)))
        return "\n".join(parts) + "\n"

    def show(self) -> None:
        """Write to standard output: styled and wrapped on a terminal, and as `to_text` into a pipe or a file."""
        console = Console()
        if not console.is_terminal:
            sys.stdout.write(self.to_text())
            sys.stdout.flush()
            return
        for block in self._blocks:
            if isinstance(block, _Sentences):
                wrapped = _wrapped(block.text, min(console.width, MAX_SENTENCE_WIDTH))
                console.print(Text(wrapped, block.style), soft_wrap=True)
            elif isinstance(block, _Rules):
                console.print(_view_of(block))
            else:
                console.print(_indented(block))

    def _add(self, block: _Sentences | _Rules | Table) -> Self:
        self._blocks.append(block)
        return self


def _view_of(block: _Rules) -> RenderableType:
    from rulelens.exports.terminal import terminal_view  # It imports numba, which a printout without rules is spared.

    return terminal_view(block.rules, block.limit)


def _table(columns: Sequence[Column], rows: Iterable[Sequence[str]], show_header: bool) -> Table:
    table = Table(*columns, box=None, show_header=show_header, padding=(0, _COLUMN_GAP, 0, 0), pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _indented(table: Table) -> RenderableType:
    return Padding.indent(table, _INDENT)


def _plain(renderable: RenderableType) -> str:
    page = io.StringIO()
    console = Console(file=page, width=_UNLIMITED_WIDTH, force_terminal=False, force_jupyter=False, color_system=None)
    console.print(renderable)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def _wrapped(text: str, width: int) -> str:
    """Wrap each line below its own indent. Unlike rich, this never cuts a long path, so it can still be copied."""
    lines = []
    for line in text.splitlines():
        indent = len(line) - len(line.lstrip())
        hanging = " " * (indent + _INDENT) if indent else ""
        lines.append(
            textwrap.fill(line, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False)
        )
    return "\n".join(lines)
