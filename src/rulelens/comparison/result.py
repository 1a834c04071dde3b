"""What `compare` returns, and how its figures are measured."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.auditing.rates import Rate
from rulelens.comparison.pair import Pair
from rulelens.comparison.question import UNCHANGED
from rulelens.comparison.summary import notes_on, summary
from rulelens.evaluation.rule_table import rule_table
from rulelens.ruleset import RuleSet


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """Where two models decide differently. `rulelens.compare` returns it, and ``print`` gives a summary.

    If the rows have weights, every share is weighted.

    Attributes
    ----------
    changed : float
        The share of all rows on which the two decisions differ. Numbers differ if they are over ``tolerance``
        apart.
    rules : RuleSet
        Rules for those rows. Their classes are ``unchanged`` and kinds of change, such as ``accept -> refuse``, or
        ``higher`` and ``lower`` for a number.
    precision : float
        Of the held-back rows for which the rules give a change, the share that changed. It is NaN if there are none.
    recall : float
        Of the held-back rows that changed, the share for which the rules give a change. It is NaN if there are none.
    precision_interval, recall_interval : tuple of float
        Their 95% confidence intervals.
    by_rule : DataFrame
        For each rule that gives a change to any held-back row, by its number: the ``rule``, its ``label``, those
        ``rows``, and its own ``precision`` and ``recall``.
    transitions : DataFrame
        For each ``old`` and ``new`` class between which any row moves, the ``rows`` and their ``share`` of all rows.
        The largest share comes first. For a number, a ``direction`` takes the place of the two classes.
    is_changed : ndarray
        For each compared row, whether its decision changed.
    is_held_back : ndarray
        For each compared row, whether it was kept from the search.
    notes : tuple of str
        Sentences on thresholds, weights, and classes that only one model has, or on how far a number moves.
    tolerance : float or None
        If the models give a number, the largest move that does not count as a change.
    moves : ndarray or None
        If they do, each compared row's new number less its old one.
    """

    changed: float
    rules: RuleSet
    precision: float
    recall: float
    precision_interval: tuple[float, float]
    recall_interval: tuple[float, float]
    by_rule: pd.DataFrame
    transitions: pd.DataFrame
    is_changed: Array
    is_held_back: Array
    notes: tuple[str, ...]
    tolerance: float | None = None
    moves: Array | None = None

    def __str__(self) -> str:
        return summary(self)

    def __repr__(self) -> str:
        return (
            f"ModelComparison(changed={self.changed:.4f}, precision={self.precision:.4f}, recall={self.recall:.4f}, "
            f"length={self.rules.size.length}, rows={len(self.is_changed)})"
        )

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))


def measure(rules: RuleSet, pair: Pair, is_held_back: Array) -> ModelComparison:
    """Count the changes on all rows, and test the rules on those that were held back."""
    weights = np.ones(len(is_held_back)) if pair.weights is None else pair.weights
    held_weights = weights[is_held_back]
    is_changed = pair.is_changed[is_held_back]
    # All rows are encoded, since there may be none that were held back.
    rows = rules.schema.encode(pair.X, rules.graph.features)
    is_marked = (rules.classes_[rules.decide(rows)] != UNCHANGED)[is_held_back]
    rule_of_row = rules.evaluator.positions(rows)[is_held_back]
    precision = Rate.of(is_changed[is_marked], held_weights[is_marked])
    recall = Rate.of(is_marked[is_changed], held_weights[is_changed])

    positions = np.unique(rule_of_row[is_marked])
    masks = [rule_of_row == position for position in positions]
    by_rule = rule_table(rules, positions).assign(
        rows=[int(mask.sum()) for mask in masks],
        precision=[Rate.of(is_changed[mask], held_weights[mask]).share for mask in masks],
        recall=[Rate.of(mask[is_changed], held_weights[is_changed]).share for mask in masks],
    )
    return ModelComparison(
        changed=Rate.of(pair.is_changed, weights).share,
        rules=rules,
        precision=precision.share,
        recall=recall.share,
        precision_interval=precision.interval(),
        recall_interval=recall.interval(),
        by_rule=by_rule,
        transitions=_transitions(pair, weights),
        is_changed=pair.is_changed,
        is_held_back=is_held_back,
        notes=tuple(notes_on(pair)),
        tolerance=pair.tolerance,
        moves=pair.moves,
    )


def _transitions(pair: Pair, weights: Array) -> pd.DataFrame:
    rows = pd.DataFrame({"old": pair.before, "new": pair.after, "share": weights / weights.sum()})
    grouped = rows[pair.is_changed].groupby(["old", "new"], as_index=False)
    table = grouped.agg(rows=("share", "size"), share=("share", "sum"))
    for column in "old", "new":
        table[column] = [pair.classes[index] for index in table[column]]
    if pair.moves is not None:
        table = table.drop(columns="old").rename(columns={"new": "direction"})
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)
