"""A comparison of two models in words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from rulelens._core.gaps import Gaps
from rulelens._core.matrix import Array
from rulelens.comparison.pair import Pair, Side
from rulelens.errors import counted
from rulelens.exports.notes import CLASSES_WITHOUT_RULES_OPENING
from rulelens.exports.wording import amount_text, joined_names, measured_text, percent, value_text

if TYPE_CHECKING:
    from rulelens.comparison.result import ModelComparison

_MOST_TRANSITIONS = 8
# Below this precision or recall, the rules are more often wrong about a change than right.
_WEAK_SHARE = 0.5
_ALL_CHANGED = "The models never agree. Check that they name their classes alike, and in the same order."
_ALL_MOVED = "To see where it moves most, raise tolerance (--tolerance)."
_NO_RULES = "No short rule tells these rows from the others. They are too few, or too scattered over the features."


def summary(comparison: ModelComparison) -> str:
    """Return how many decisions change and how, the rules for where, and how far to trust them."""
    notes = "\n".join(comparison.notes)
    if not comparison.is_changed.any():
        rows = counted(len(comparison.is_changed), "row")
        agreement = f"No decision changes: the two models agree on all {rows}."
        if comparison.tolerance is not None:
            agreement = f"The answer moves by more than {amount_text(comparison.tolerance)} on none of the {rows}."
        paragraphs = [agreement, notes]
    elif comparison.is_changed.all():
        paragraphs = [_changes(comparison), notes, _ALL_CHANGED if comparison.tolerance is None else _ALL_MOVED]
    elif comparison.rules.size.length == 0:
        paragraphs = [_changes(comparison), notes, _NO_RULES]
    else:
        paragraphs = [_changes(comparison), notes, _trust(comparison), _rules_text(comparison)]
    return "\n\n".join(filter(None, paragraphs))


def notes_on(pair: Pair) -> Iterator[str]:
    """Yield what a reader must know of how the two decisions were made and counted."""
    old, new = pair.old, pair.new
    if not (old.network.output.is_plain and new.network.output.is_plain):
        decisions = [side.network.output.describe(_labels(side, pair)) for side in (old, new)]
        if decisions[0] == decisions[1]:
            yield decisions[0].replace("The model's", "Each model's", 1)
        else:
            for side, decision in zip((old, new), decisions, strict=True):
                yield decision.replace("The model's", f"The {side.name} model's", 1)
    for side, other in (old, new), (new, old):
        labels = _labels(side, pair)
        own = [label for label, index in zip(labels, side.shared_index, strict=True) if index not in other.shared_index]
        if own:
            yield f"Only the {side.name} model gives {joined_names(own)}."
    if pair.moves is not None and pair.moves.any():
        yield _size_of_moves(pair.moves, pair.weights)
    if pair.weights is not None:
        yield "Each share counts a row by its weight."


def _size_of_moves(moves: Array, weights: Array | None) -> str:
    gaps = Gaps.between(moves, np.zeros(len(moves)), weights)
    net_move = float(np.average(moves, weights=weights))
    direction = "lower" if net_move < 0 else "higher"
    return (
        f"The two answers are {measured_text(gaps.mean)} apart on average, and at most {measured_text(gaps.p95)} on "
        f"95% of the rows. The new model's mean is {measured_text(abs(net_move))} {direction}."
    )


def _labels(side: Side, pair: Pair) -> list[str]:
    return [value_text(pair.classes[index]) for index in side.shared_index]


def _rules_text(comparison: ModelComparison) -> str:
    """Return the printed rules without their note on classes that have no rule, of which the recall says more."""
    lines = str(comparison.rules).splitlines()
    return "\n".join(line for line in lines if not line.startswith(CLASSES_WITHOUT_RULES_OPENING)).rstrip()


def _changes(comparison: ModelComparison) -> str:
    changed_count = int(comparison.is_changed.sum())
    rows = counted(len(comparison.is_changed), "row")
    shown = comparison.transitions.head(_MOST_TRANSITIONS)
    if comparison.tolerance is None:
        change = "The decision changes"
        names = [f"{value_text(old)} -> {value_text(new)}" for old, new in zip(shown["old"], shown["new"], strict=True)]
    else:
        change = f"The answer moves by more than {amount_text(comparison.tolerance)}"
        names = shown["direction"].tolist()
    lines = [f"{change} on {changed_count:,} of {rows} ({percent(comparison.changed)})."]

    cells = list(zip(names, shown["rows"], shown["share"], strict=True))
    rest = comparison.transitions.iloc[_MOST_TRANSITIONS:]
    if len(rest):
        cells.append((counted(len(rest), "other kind"), rest["rows"].sum(), rest["share"].sum()))
    name_width = max(len(name) for name, _, _ in cells)
    count_width = len(f"{changed_count:,}")
    lines += [f"  {name:{name_width}}  {count:{count_width},}  {percent(share):>6}" for name, count, share in cells]
    return "\n".join(lines)


def _trust(comparison: ModelComparison) -> str:
    held_count = int(comparison.is_held_back.sum())
    changed_count = int(comparison.is_changed[comparison.is_held_back].sum())
    if changed_count == 0:
        return "Too few rows changed to hold any of them back, so the rules below are untested."

    held_rows = counted(held_count, "held-back row")
    lines = [f"The rules below were tested on {held_rows}, of which {changed_count:,} changed."]
    if not math.isnan(comparison.precision):
        precision = _with_interval(comparison.precision, comparison.precision_interval)
        lines.append(f"  Precision: {precision} of the rows that they mark did change.")
    recall = _with_interval(comparison.recall, comparison.recall_interval)
    lines.append(f"  Recall: {recall} of the changed rows are marked.")
    if len(comparison.by_rule) > 1:
        for number, rule in comparison.by_rule.iterrows():
            figures = f"precision {percent(rule['precision'])}, recall {percent(rule['recall'])}"
            lines.append(f"    Rule {number} marks {counted(rule['rows'], 'row')}: {figures}")
    lowest_precision, _ = comparison.precision_interval
    if lowest_precision <= comparison.changed:
        lines.append("So the rules may be no better than marking rows at random.")
    elif min(comparison.recall, comparison.precision) < _WEAK_SHARE:
        lines.append("So the rules are only a rough guide to where the models differ.")
    return "\n".join(lines)


def _with_interval(share: float, interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{percent(share)} ({percent(low)} to {percent(high)})"
