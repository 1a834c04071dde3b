"""The file that says when each slide of a deck was shown."""

import csv
import re
from itertools import dropwhile, pairwise
from pathlib import Path

from rulelens.errors import InputError

TIME = re.compile(r"(\d+:){0,2}\d+([.,]\d+)?")
START, SLIDE = re.compile(r"start|time|second"), re.compile(r"slide|page")
NO_START = re.compile(r"(?<![a-z])(end|stop)|duration|length")
FIGURE = re.compile(r'(^|[\t;,]) *"?\d[\d:.]*"? *([\t;,]|$)')


def seconds(text: str) -> float:
    """Read ``75.5``, ``1:15.5`` or ``0:01:15,5``."""
    if not TIME.fullmatch(text):
        raise InputError(f"{text!r} is not a time such as 75.5, 1:15 or 0:01:15")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(text.replace(",", ".").split(":"))))


def read_times(path: Path, slide_count: int) -> list[tuple[float, int]]:
    """Return the start and the slide's index for each showing, in order of time."""
    try:
        starts, numbers = _columns(path.read_text("utf-8-sig", errors="replace"))
        if numbers is None and len(starts) != slide_count:
            raise InputError(
                f"{len(starts)} times for {slide_count} slides; to skip or repeat some, use the columns slide and start"
            )
        for number in numbers or []:
            if not number.isdecimal() or not 0 < int(number) <= slide_count:
                raise InputError(f"there is no slide {number!r} among the {slide_count}, which count from 1")
        indices = range(slide_count) if numbers is None else [int(number) - 1 for number in numbers]
        showings = list(zip(map(seconds, starts), indices, strict=True))
        if numbers:
            showings.sort()
        for (earlier, _), (later, _) in pairwise(showings):
            if later <= earlier:
                raise InputError(f"the times must rise, but {later:g} s follows {earlier:g} s")
    except (InputError, csv.Error) as error:
        raise InputError(f"{path.name}: {error}") from error
    return showings


def _columns(text: str) -> tuple[list[str], list[str] | None]:
    """Return the cells that hold the starts, and those that hold the slide numbers if there are any."""
    lines = [line.strip() for line in text.lower().splitlines() if line.strip(" \t,;")]
    body = [line for _, line in dropwhile(lambda pair: not _starts_rows(*pair), pairwise(["", *lines]))]
    if not body:
        raise InputError("no line starts with a time or a slide number")
    # A lone time can hold a decimal comma, so a comma only separates in a list that starts with slide 1.
    separators = "\t;, " if re.match(r'"?1\D', body[0]) else "\t; "
    header = "".join(lines[: -len(body)][-1:])
    if "," in header and "," in body[0]:
        separators = "\t;,"
    separator = next((sign for sign in separators if all(sign in line for line in body)), "\t")
    names, *rows = csv.reader([header, *body], delimiter=separator, skipinitialspace=True)
    columns = [[cell.strip() for cell in column] for column in zip(*rows, strict=False)]
    if len(columns) == 1:
        return columns[0], None
    # A line of one cell above several columns is a title.
    named = list(zip(names, columns, strict=False)) if len(names) > 1 else []
    starts = [(name, column) for name, column in named if START.search(name) and not NO_START.search(name)]
    numbers = [column for name, column in named if SLIDE.search(name) and not START.search(name)]
    if starts:
        return min(starts, key=lambda pair: "start" not in pair[0])[1], next(iter(numbers), None)
    if named and NO_START.search(names[1]):
        raise InputError(f"it needs a column start, with the time at which each slide appears, but has {names[1]!r}")
    return columns[1], columns[0]


def _starts_rows(above: str, line: str) -> bool:
    """Whether a line starts with a figure, or holds one in any cell and lies below the names of the columns."""
    is_header = START.search(above) and re.search(r"[\t;,]", above)
    return bool(line.lstrip('"')[:1].isdigit() or (is_header and FIGURE.search(line)))
