"""The paper's feature selection: by the entropy of single splits, or by use in a full decision tree."""

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.data.data_settings import SelectionSettings
from rulelens.errors import InputError
from rulelens.induction.grower import grow, root_of
from rulelens.induction.histograms import Candidates
from rulelens.induction.pool import Pool
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import Node, descendants
from rulelens.rules.conditions import mentions
from rulelens.schema import Schema


def select(schema: Schema, matrix: Matrix, y: Array, settings: SelectionSettings) -> Array:
    """Return the features to keep, in ascending order; ``y`` holds class indices."""
    pool = Pool(matrix, schema, y, int(y.max()) + 1)
    gains = FeatureSearch(pool, "entropy").candidates(root_of(pool)).gain
    if settings.method == "fsen":
        keep = np.sort(np.argsort(-gains, kind="stable")[: max(settings.k, 0)])
    else:
        keep = np.flatnonzero(_uses(pool, gains) > settings.k)
    if not len(keep):
        raise InputError(f"the feature selection {settings.name} keeps no feature of this data")
    return keep


def _uses(pool: Pool, root_gains: Array) -> Array:
    """Count the splits on each feature in a tree that is grown until its leaves are pure."""

    def best(_: Node, candidates: Candidates) -> int:
        # Many words part a small node equally well, and the first in the alphabet should not always win.
        tied = np.flatnonzero(candidates.gain >= candidates.gain.max() - 1e-9)
        return int(tied[root_gains[tied].argmax()])

    nodes = descendants(grow(pool, FeatureSearch(pool, "entropy", choose=best)))
    used = [feature for node in nodes if node.split for feature in mentions(node.split.condition)]
    return np.bincount(np.array(used, np.intp), minlength=len(root_gains))
