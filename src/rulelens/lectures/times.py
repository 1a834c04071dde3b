"""Read the file that says when each slide of a deck was shown.

People write it by hand or export it from other programs. So it may have a title, a header, slide numbers and further
columns, with tabs, semicolons, commas or spaces between them.
"""

import csv
import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from rulelens.errors import InputError, counted

# Seconds, which may have a fraction, after optional hours and minutes.
_TIME = re.compile(r"(\d+:){0,2}\d+([.,]\d+)?")
_SECONDS_PER_MINUTE = 60
# Words in the name of a column of times, of times that are no starts, and of slide numbers.
_TIME_NAME = re.compile(r"start|time|second")
_OTHER_TIME_NAME = re.compile(r"(?<![a-z])(end|stop)|duration|length")
_SLIDE_NAME = re.compile(r"slide|page")
# A cell that holds only a number or a time, anywhere in a line.
_NUMERIC_CELL = re.compile(r'(^|[\t;,]) *"?\d[\d:.]*"? *([\t;,]|$)')
# A line whose first cell is 1.
_STARTS_WITH_SLIDE_1 = re.compile(r'"?1\D')


class Showing(NamedTuple):
    """The second at which a slide appears, and the slide's position in the deck, from 0."""

    start: float
    page: int


def parse_time(text: str) -> float:
    """Return the seconds in a time, which may have a decimal point or comma.

    Examples
    --------
    >>> parse_time("75.5"), parse_time("1:15.5"), parse_time("0:01:15,5")
    (75.5, 75.5, 75.5)
    """
    if not _TIME.fullmatch(text):
        raise InputError(f"{text!r} is not a time such as 75.5, 1:15 or 0:01:15")
    parts = text.replace(",", ".").split(":")
    return sum(float(part) * _SECONDS_PER_MINUTE**power for power, part in enumerate(reversed(parts)))


def read_times(path: Path, slide_count: int) -> list[Showing]:
    """Return each showing of one of a deck's ``slide_count`` slides, in order of time."""
    try:
        text = path.read_text("utf-8-sig", errors="replace")
        names, columns = _read_table(text)
        starts, slide_numbers = _choose_columns(names, columns)
        showings = _showings(starts, slide_numbers, slide_count)
        for earlier, later in pairwise(showings):
            if later.start <= earlier.start:
                raise InputError(f"the times must rise, but {later.start:g} s follows {earlier.start:g} s")
    except (InputError, csv.Error) as error:
        raise InputError(f"{path.name}: {error}") from error
    return showings


def _read_table(text: str) -> tuple[list[str], list[list[str]]]:
    """Return the cells of the line above the data, in lower case, and the data's cells column by column."""
    lines = [line.strip() for line in text.lower().splitlines() if line.strip(" \t,;")]
    first_row = _first_data_line(lines)
    header = lines[first_row - 1] if first_row > 0 else ""
    body = lines[first_row:]
    names, *rows = csv.reader([header, *body], delimiter=_separator(header, body), skipinitialspace=True)
    columns = []
    for cells in zip(*rows, strict=False):
        columns.append([cell.strip() for cell in cells])
    return names, columns


def _first_data_line(lines: list[str]) -> int:
    """Return the index of the first line that starts with a digit, or that has a numeric cell under a header."""
    is_under_header = False
    for index, line in enumerate(lines):
        starts_with_digit = line.lstrip('"')[:1].isdigit()
        if starts_with_digit or (is_under_header and _NUMERIC_CELL.search(line)):
            return index
        has_separator = any(separator in line for separator in "\t;,")
        is_under_header = has_separator and _TIME_NAME.search(line) is not None
    raise InputError("no line starts with a time or a slide number")


def _separator(header: str, body: list[str]) -> str:
    """Return the first possible separator that every line of data has."""
    # A lone time can hold a decimal comma. So a comma separates only under a header with commas, or after slide 1.
    if "," in header and "," in body[0]:
        candidates = ["\t", ";", ","]
    elif _STARTS_WITH_SLIDE_1.match(body[0]):
        candidates = ["\t", ";", ",", " "]
    else:
        candidates = ["\t", ";", " "]
    for separator in candidates:
        if all(separator in line for line in body):
            return separator
    # There is only one column.
    return "\t"


def _choose_columns(names: list[str], columns: list[list[str]]) -> tuple[list[str], list[str] | None]:
    """Return the cells that hold the starts, and those that hold the slide numbers if there are any."""
    if len(columns) == 1:
        return columns[0], None
    # A line of one cell above several columns is a title, not a header.
    has_header = len(names) > 1
    if has_header:
        named_columns = list(zip(names, columns, strict=False))
        starts = _start_column(named_columns)
        if starts is not None:
            return starts, _slide_number_column(named_columns)
        if _OTHER_TIME_NAME.search(names[1]):
            raise InputError(
                f"it needs a column start, with the time at which each slide appears, but has {names[1]!r}"
            )
    return columns[1], columns[0]


def _start_column(named_columns: list[tuple[str, list[str]]]) -> list[str] | None:
    """Return the column with "start" in its name, or else the first other one whose name can mean a start."""
    fallback = None
    for name, cells in named_columns:
        if not _TIME_NAME.search(name) or _OTHER_TIME_NAME.search(name):
            continue
        if "start" in name:
            return cells
        if fallback is None:
            fallback = cells
    return fallback


def _slide_number_column(named_columns: list[tuple[str, list[str]]]) -> list[str] | None:
    for name, cells in named_columns:
        if _SLIDE_NAME.search(name) and not _TIME_NAME.search(name):
            return cells
    return None


def _showings(starts: list[str], slide_numbers: list[str] | None, slide_count: int) -> list[Showing]:
    if slide_numbers is None:
        if len(starts) != slide_count:
            raise InputError(
                f"it has {counted(len(starts), 'time')} for {counted(slide_count, 'slide')}; "
                "to skip or repeat slides, use the columns slide and start"
            )
        return [Showing(parse_time(start), page) for page, start in enumerate(starts)]

    pages = [_page_of(number, slide_count) for number in slide_numbers]
    return sorted(Showing(parse_time(start), page) for start, page in zip(starts, pages, strict=True))


def _page_of(slide_number: str, slide_count: int) -> int:
    if not slide_number.isdecimal() or not 1 <= int(slide_number) <= slide_count:
        raise InputError(f"there is no slide {slide_number!r}; the slides are numbered from 1 to {slide_count}")
    return int(slide_number) - 1
