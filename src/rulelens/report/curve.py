"""Fidelity against the number of rules, placed on a chart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.report.figures import rule_labels
from rulelens.rules.model import RuleModel

_POINTS = 40


class Chart(NamedTuple):
    """Points and ticks, each beginning with its place along its axes as a share of their length."""

    points: list[tuple[float, float, int, float]]
    sizes: list[tuple[float, int]]
    fidelities: list[tuple[float, float]]
    is_held_back: bool


def shortened(rules: RuleModel) -> tuple[Array, Array]:
    """Return the size and training fidelity of the leading rules plus one default, for each length.

    A list leads with its first rules, and a tree or DAG with those that decide the most rows.
    """
    counts, positions = rules.support.counts, rules.support.positions
    hits = counts[np.arange(len(counts)), rule_labels(rules, positions)]
    if rules.graph.shape == "list":
        order, sizes = np.arange(len(counts)), np.r_[1, positions[:-1] + 2]
    else:
        order, sizes = np.argsort(-counts.sum(axis=1), kind="stable"), np.arange(1, len(counts) + 1)
    default_hits = np.cumsum(counts[order][::-1], axis=0)[::-1].max(axis=1)
    return sizes, (np.cumsum(hits[order]) - hits[order] + default_hits) / counts.sum()


def chart(rules: RuleModel) -> Chart:
    """Chart the method's own curve if it measured one, and otherwise `shortened`."""
    own = rules.curve.sort_values("rule_count")
    sizes, fidelities = (own["rule_count"].to_numpy(), own["fidelity"].to_numpy()) if len(own) > 1 else shortened(rules)
    if len(sizes) > _POINTS:
        kept = np.unique(np.geomspace(1, len(sizes), _POINTS).round().astype(int)) - 1
        sizes, fidelities = sizes[kept], fidelities[kept]
    doublings, floor = max(int(np.ceil(np.log2(sizes.max()))), 1), min(int(fidelities.min() * 10), 9)
    across, up = np.log2(sizes) / doublings, (fidelities * 10 - floor) / (10 - floor)
    return Chart(
        list(zip(across.tolist(), up.tolist(), sizes.tolist(), fidelities.tolist(), strict=True)),
        [(power / doublings, 2**power) for power in range(0, doublings + 1, doublings // 9 + 1)],
        [((tenth - floor) / (10 - floor), tenth / 10) for tenth in range(floor, 11)],
        len(own) > 1,
    )
