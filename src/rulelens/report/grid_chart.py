"""The report's chart of the rules' numbers against the model's. It shows counts in a grid, and so no single row."""

import math
from typing import NamedTuple

import numpy as np

from rulelens.exports.wording import measured_text
from rulelens.rules.grid import Grid

# More ticks than these would let long numbers overlap.
_MAX_TICKS = 5
_ROUND_STEPS = (1, 2, 5, 10)
# Cells with less than this share of the fullest are all alike, so that one tiny weight does not darken the rest.
_FAINTEST_SHARE = 0.002


class GridCell(NamedTuple):
    """A cell that holds rows.

    Attributes
    ----------
    model_step, rules_step : int
        Its place along each axis, from 0.
    size : float
        Its rows, or their weight.
    shade : float
        From 0 for the emptiest cell to 1 for the fullest. It is logarithmic, so that a few outliers show too.
    """

    model_step: int
    rules_step: int
    size: float
    shade: float


class GridChart(NamedTuple):
    """A square chart with the same scale on both axes.

    Attributes
    ----------
    steps : int
        The cells along each side.
    cells : list of GridCell
        Those that hold rows.
    ticks : list of (float, str)
        The positions of round numbers, from 0 to 1, and their texts.
    band : float
        The 95th-percentile gap, as a share of a side.
    """

    steps: int
    cells: list[GridCell]
    ticks: list[tuple[float, str]]
    band: float


def grid_chart(grid: Grid, p95_gap: float) -> GridChart | None:
    """Lay out a grid, unless all its numbers are the same."""
    low, high = grid.span
    width = high - low
    if width == 0:
        return None
    model_steps, rules_steps = np.nonzero(grid.counts)
    counts = grid.counts[model_steps, rules_steps]
    floored = np.maximum(counts, _FAINTEST_SHARE * counts.max())
    levels = np.log(floored / floored.min())
    shades = levels / (levels.max() or 1.0)
    cells = list(map(GridCell, model_steps.tolist(), rules_steps.tolist(), counts.tolist(), shades.tolist()))
    ticks = [((value - low) / width, measured_text(value, spread=width)) for value in _round_numbers(low, high)]
    return GridChart(len(grid.counts), cells, ticks, min(p95_gap / width, 1.0))


def _round_numbers(low: float, high: float) -> list[float]:
    """Return evenly spaced round numbers within a range.

    Examples
    --------
    >>> _round_numbers(-3.0, 17.0)
    [0.0, 5.0, 10.0, 15.0]
    """
    least_step = (high - low) / _MAX_TICKS
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(factor * power for factor in _ROUND_STEPS if factor * power >= least_step)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
