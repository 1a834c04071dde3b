"""Where a line on a monotone column may stand in a score.

Points that rise with such a column may go to the last class only, and points that fall with it to the first. Points
for a class between them could draw a row away from either side. The line has no children, whose points it would turn
on and off whatever their sign.
"""

import numpy as np

from rulelens._core.matrix import Array
from rulelens.extractors.distill.binned_rows import BinnedRows
from rulelens.extractors.distill.monotone import turn_of
from rulelens.extractors.distill.score.lines import NO_PARENT, is_slope


def is_on_monotone_column(table: BinnedRows, lines: Array) -> Array:
    """Return a mask of the lines whose feature has a direction."""
    return (lines["parent"] != NO_PARENT) & (table.directions[lines["feature"]] != 0)


def breaches(table: BinnedRows, classes: Array, lines: Array, weights: Array) -> Array:
    """Return a mask of the lines that could move an answer the wrong way, if they had these weights."""
    turns = np.zeros(len(lines))
    is_weighted = is_slope(lines)
    for position in np.flatnonzero(is_on_monotone_column(table, lines)).tolist():
        feature = int(lines["feature"][position])
        if is_weighted[position]:
            turns[position] = table.directions[feature]
        else:
            turns[position] = turn_of(table, feature, lines["mask"][position])
    rises = turns * weights
    return ((rises > 0) & (lines["label"] != classes[-1])) | ((rises < 0) & (lines["label"] != classes[0]))
