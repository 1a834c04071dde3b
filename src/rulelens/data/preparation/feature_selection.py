"""Feature selection by the entropy of single splits (``fsen``), or by use in a full decision tree (``fsdt``).

Both methods follow Fanta, Pulc and Holeňa, "Rules Extraction from Neural Networks Trained on Multimedia Data"
(ITAT 2019). Here splits are sought among binned values, and the selection is made anew on each fold's training rows.
"""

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

# Gains that differ by less than this differ only by rounding.
_TIE_TOLERANCE = 1e-9


def select(schema: Schema, matrix: Matrix, y: Array, settings: SelectionSettings) -> Array:
    """Choose the features to keep.

    Parameters
    ----------
    schema : Schema
        The features to choose from.
    matrix : ndarray or sparse matrix
        The training rows, encoded by the schema.
    y : ndarray
        Each row's class, as a number from 0.
    settings : SelectionSettings
        The method, ``fsen`` or ``fsdt``, and its ``k``.

    Returns
    -------
    ndarray
        The positions of the chosen features, in ascending order.
    """
    class_count = int(y.max()) + 1
    pool = Pool(matrix, schema, y, class_count)
    root_gains = FeatureSearch(pool, "entropy").candidates(root_of(pool)).gain
    if settings.method == "fsen":
        best_first = np.argsort(-root_gains, kind="stable")
        selected = np.sort(best_first[: max(settings.k, 0)])
    else:
        split_counts = _count_splits_in_full_tree(pool, root_gains)
        selected = np.flatnonzero(split_counts > settings.k)
    if len(selected) == 0:
        raise InputError(f"the feature selection {settings.name} keeps no feature of this data")
    return selected


def _count_splits_in_full_tree(pool: Pool, root_gains: Array) -> Array:
    """Count the splits on each feature in a tree that is grown until its leaves are pure."""

    def choose_feature(_: Node, candidates: Candidates) -> int:
        # Many words split a small node equally well. The best on all rows wins, and not the first in the alphabet.
        tied = np.flatnonzero(candidates.gain >= candidates.gain.max() - _TIE_TOLERANCE)
        return int(tied[root_gains[tied].argmax()])

    root = grow(pool, FeatureSearch(pool, "entropy", choose=choose_feature))
    counts = np.zeros(len(root_gains), np.intp)
    for node in descendants(root):
        if node.split:
            for feature in mentions(node.split.condition):
                counts[feature] += 1
    return counts
