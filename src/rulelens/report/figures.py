"""The report's shares of rows, with their 95% intervals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from rulelens._core.intervals import wilson_interval
from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.rules.graph import Leaf
from rulelens.rules.model import RuleModel


class Share(NamedTuple):
    """A share and its interval; NaN without rows."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: float, total: int) -> Share:
        """Return the share of ``hits`` among ``total`` rows."""
        return cls(hits / total if total else np.nan, *map(float, wilson_interval(hits, total)))


def rule_labels(rules: RuleModel, positions: Array) -> Array:
    """Return the class index that each of these rules gives."""
    nodes = rules.graph.nodes
    labels = np.array([node.label if isinstance(node, Leaf) else -1 for node in nodes])
    if rules.graph.shape != "dag":
        return labels[labels >= 0][positions]
    # All positions descend together, since wording each path would take far longer.
    sides = np.array([(0, 0) if isinstance(node, Leaf) else (node.if_true, node.if_false) for node in nodes])
    skipped = np.array(rules.graph.path_counts, positions.dtype)[sides[:, 0]]
    at, left = np.zeros(len(positions), int), positions.copy()
    while len(going := np.flatnonzero(labels[at] < 0)):
        fails = left[going] >= skipped[at[going]]
        left[going[fails]] -= skipped[at[going[fails]]]
        at[going] = sides[at[going], fails.astype(int)]
    return labels[at]


def confusion(rules: RuleModel, evaluation: Any) -> Array:
    """Count rows by the network's class and the rules' class, on the training rows unless evaluated on others."""
    if evaluation is None:
        counts = np.zeros((len(rules.classes_),) * 2, np.int64)
        np.add.at(counts, rule_labels(rules, rules.support.positions), rules.support.counts)
        return counts.T
    if getattr(evaluation, "size", None) != rules.size:
        raise InputError("to_html takes what rulelens.evaluate(rules, model, X, y) returned for the same rules")
    return np.asarray(evaluation.confusion)


def headline(
    rules: RuleModel, confusion: Array, evaluation: Any, estimates: Mapping[str, Sequence[float]]
) -> list[tuple[str, str, Share]]:
    """Return each headline figure's name, the rows that it was measured on, and its value."""
    tiles = [
        (name, f"cross-validated, {len(folds)} folds" if len(folds) > 1 else "held-out rows", _across(folds, rules))
        for name, folds in estimates.items()
    ]
    rows = f"{confusion.sum():,} {'training' if evaluation is None else 'evaluation'} rows"
    name = "Training fidelity" if estimates and evaluation is None else "Fidelity"
    if confusion.any():
        tiles.append((name, rows, Share.of(confusion.trace(), confusion.sum())))
    if evaluation is not None and evaluation.accuracy is not None:
        count = evaluation.labelled_count
        for name, share in ("Accuracy", evaluation.accuracy), ("Network accuracy", evaluation.network_accuracy):
            tiles.append((name, f"{count:,} labelled rows", Share.of(share * count, count)))
    return tiles


def _across(folds: Sequence[float], rules: RuleModel) -> Share:
    """Take the wider of Wilson's interval and the t interval that Nadeau and Bengio correct for overlapping folds."""
    count, mean, rows = len(folds), float(np.mean(folds)), rules.support.row_count
    if count < 2:
        return Share(mean, np.nan, np.nan)
    half = special.stdtrit(count - 1, 0.975) * np.std(folds, ddof=1) * np.sqrt(1 / count + 1 / (count - 1))
    _, low, high = Share.of(mean * rows, rows)
    return Share(mean, max(min(low, mean - half), 0), min(max(high, mean + half), 1))


def per_class(confusion: Array) -> list[tuple[int, Share]]:
    """Return the rows that the network gives each class, and the fidelity on those."""
    rows = confusion.sum(axis=1).tolist()
    return [(total, Share.of(hits, total)) for hits, total in zip(confusion.diagonal(), rows, strict=True)]


def mix_ups(confusion: Array, limit: int = 20) -> list[tuple[int, int, int]]:
    """Return the network's class, the rules' class and the rows, for the commonest disagreements."""
    wrong = confusion - np.diag(confusion.diagonal())
    pairs = np.argwhere(wrong)[np.argsort(-wrong[wrong > 0], kind="stable")[:limit]]
    return [(taught, given, int(wrong[taught, given])) for taught, given in pairs.tolist()]
