"""Pointing out the rules that decide no row."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rulelens.errors import counted, warn
from rulelens.rules.conditions import Literal
from rulelens.rules.region import Region

if TYPE_CHECKING:
    from rulelens.parsing.meaning.graphs import ResolvedLine

# A rule is compared with this many of the rules just before it, so that a long list takes no more than linear time.
_MOST_COMPARED_RULES = 50
_MOST_WARNINGS = 10


def narrowed(region: Region, literals: Sequence[Literal]) -> Region | None:
    """Return the part of a region that meets some literals, or None if no row of it can."""
    for literal in literals:
        if region.decides(literal.condition) == (not literal.holds):
            return None
        region &= literal
    return region


def warn_of_idle_rules(parts: Sequence[list[ResolvedLine]], without_rows: Sequence[ResolvedLine]) -> None:
    """Warn of the rules that no possible row can meet or reach, and of those that no row of the data does.

    Parameters
    ----------
    parts : sequence of list of ResolvedLine
        The lines of each part.
    without_rows : sequence of ResolvedLine
        The lines that decide none of the data's rows. One whose own figures say so needs no warning.
    """
    reasons = {line.written: reason for lines in parts for line, reason in _impossible(lines, Region(), ())}
    for line in without_rows:
        if not line.written.claims_no_rows:
            reasons.setdefault(line.written, "no row of the data both reaches and meets this rule")
    in_order = sorted(reasons, key=lambda written: written.token.line)
    for written in in_order[:_MOST_WARNINGS]:
        warn(f"{written.token.place}: {reasons[written]}")
    if len(in_order) > _MOST_WARNINGS:
        warn(f"and no row is decided by {counted(len(in_order) - _MOST_WARNINGS, 'further rule')}")


def _impossible(
    lines: Sequence[ResolvedLine], remaining: Region, outer: Sequence[ResolvedLine]
) -> Iterator[tuple[ResolvedLine, str]]:
    """Yield the lines of a block that no row can meet or reach, each with the reason.

    ``remaining`` holds all rows that enter the block, and ``outer`` are earlier lines that have taken their own.
    """
    earlier = deque(outer, maxlen=_MOST_COMPARED_RULES)
    for line in lines:
        region = narrowed(remaining, line.literals)
        if narrowed(Region(), line.literals) is None:
            yield line, "no row can meet this rule, because its tests contradict each other or never hold"
        elif (taker := _first_taker(earlier, region or Region(line.literals))) is not None:
            yield line, f"no row can reach this rule, because line {taker.written.token.line} takes all that meet it"
        elif region is None:
            yield line, "no row can reach this rule, because the tests above it leave none that meet it"
        else:
            yield from _impossible(line.block, region, earlier)
        decides_its_rows = not line.block or not line.block[-1].literals
        if decides_its_rows and region is not None:
            earlier.append(line)
            if len(line.literals) == 1:
                remaining &= line.literals[0].negated()


def _first_taker(earlier: Sequence[ResolvedLine], region: Region) -> ResolvedLine | None:
    """Return the first of some lines that every row of a region meets."""
    for line in earlier:
        if all(region.decides(condition) == holds for condition, holds in line.literals):
            return line
    return None
