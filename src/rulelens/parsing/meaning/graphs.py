"""The graph that IF and ELSE lines stand for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rulelens.errors import warn
from rulelens.exports.outline import Outline
from rulelens.parsing.grammar.syntax import Part, RuleLine
from rulelens.parsing.meaning.answers import Answers
from rulelens.parsing.meaning.literals import LiteralMaker, Literals
from rulelens.rules.graph import Graph, GraphBuilder, Leaf, Step


class ResolvedLine(NamedTuple):
    """A written line whose names have been looked up. It has a ``leaf``, a ``block``, or else it jumps."""

    written: RuleLine
    literals: Literals
    leaf: Leaf | None
    block: list["ResolvedLine"]


def looked_up(lines: Sequence[RuleLine], maker: LiteralMaker, answers: Answers) -> list[ResolvedLine]:
    """Return written lines with their literals and leaves."""
    found = []
    for line in lines:
        literals = () if line.test is None else maker.literals(line.test)
        leaf = None if line.answer is None else answers.leaf(line.answer)
        found.append(ResolvedLine(line, literals, leaf, looked_up(line.block, maker, answers)))
    return found


def graph_of(
    parts: Sequence[Part], lines: Sequence[list[ResolvedLine]], gives_number: bool
) -> tuple[Graph, list[ResolvedLine]]:
    """Return the graph of some parts, given the `looked_up` lines of each.

    Returns
    -------
    graph : Graph
        A list or nested list, unless the text has jumps or is numbered as a tree is.
    answers : list of ResolvedLine
        The line of each rule, in the graph's order. It is empty if several rules may end at one line.
    """
    builder = GraphBuilder()
    first = lines[0]
    in_reading_order = list(_endings(first))
    jumps = [line.written.token for line in in_reading_order if line.leaf is None]
    if len(parts) > 1 or jumps:
        if gives_number:
            token = jumps[0] if jumps else parts[1].number.token
            raise token.error("rules that give a number have no parts; indent the rules under a test and a colon")
        return builder.dag(_add_parts(builder, parts, lines)), []

    in_tree_order = _in_tree_order(first)
    is_reordered = [line.written for line in in_tree_order] != [line.written for line in in_reading_order]
    numbers = [line.written.number for line in in_tree_order]
    is_numbered_as_tree = numbers == [str(number) for number in range(1, len(numbers) + 1)]
    if _is_tree(first) and is_numbered_as_tree and (is_reordered or any(line.block for line in first)):
        root = _add_parts(builder, parts, lines)
        tree = builder.tree(root)
        # Only a deep tree is printed out of order. Any other such printout is a graph that shares only its answers.
        if is_reordered and not gives_number and Outline(tree, keep_order=True).blocks:
            return builder.dag(root), []
        if tree.rule_count == len(in_tree_order):
            return tree, in_tree_order
    return Graph.from_steps(list(_steps(first, depth=0))), in_reading_order


def _endings(lines: Sequence[ResolvedLine]) -> Iterator[ResolvedLine]:
    """Yield the lines that give an answer or jump, from the top."""
    for line in lines:
        yield from _endings(line.block) if line.block else [line]


def _steps(lines: Sequence[ResolvedLine], depth: int) -> Iterator[Step]:
    for line in lines:
        yield from (Step(level, literal) for level, literal in enumerate(line.literals, depth))
        inner_depth = depth + len(line.literals)
        if line.leaf is None:
            yield from _steps(line.block, inner_depth)
        else:
            yield Step(inner_depth, line.leaf)


def _is_tree(lines: Sequence[ResolvedLine]) -> bool:
    """Say whether each line makes one test, and each block ends in ELSE."""
    *tests, default = lines
    return not default.literals and all(
        len(line.literals) == 1 and (not line.block or _is_tree(line.block)) for line in tests
    )


def _in_tree_order(lines: Sequence[ResolvedLine]) -> list[ResolvedLine]:
    """Return the answers as a tree numbers them: those on the true side of each test first."""
    true_sides = [line for line in lines if not line.literals or line.literals[0].holds]
    false_sides = [line for line in reversed(lines) if line.literals and not line.literals[0].holds]
    ordered = []
    for line in true_sides + false_sides:
        ordered += _in_tree_order(line.block) if line.block else [line]
    return ordered


def _add_parts(builder: GraphBuilder, parts: Sequence[Part], lines: Sequence[list[ResolvedLine]]) -> int:
    """Build the parts from the last to the first, and return the handle of the first."""
    handles: dict[str, int] = {}
    for part, own_lines in zip(reversed(parts), reversed(lines), strict=True):
        if part.number.text in handles:
            raise part.number.token.error(f"there are two parts {part.number.text}; give one another number")
        handles[part.number.text] = _add_lines(builder, own_lines, handles, undecided=-1)

    jumps = {line.written.jump.text for own_lines in lines for line in _endings(own_lines) if line.written.jump}
    for part in parts[1:]:
        if part.number.text not in jumps:
            warn(f"{part.number.token.place}: no line goes to this part, so no row can reach it, and it is left out")
    return handles[parts[0].number.text]


def _add_lines(
    builder: GraphBuilder, lines: Sequence[ResolvedLine], later_parts: dict[str, int], undecided: int
) -> int:
    """Return the handle of some lines. Rows that none of them decides go on to the handle ``undecided``."""
    following = undecided
    for line in reversed(lines):
        jump = line.written.jump
        if line.leaf is not None:
            handle = builder.leaf(line.leaf.label, formula=line.leaf.formula)
        elif jump is None:
            handle = _add_lines(builder, line.block, later_parts, following)
        elif jump.text in later_parts:
            handle = later_parts[jump.text]
        else:
            raise jump.token.error(f"there is no part {jump.text} below this line; a line can go only to a later part")
        for condition, holds in reversed(line.literals):
            if_true, if_false = (handle, following) if holds else (following, handle)
            handle = builder.branch(condition, if_true, if_false)
        following = handle
    return following
