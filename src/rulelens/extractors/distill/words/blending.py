"""Blends of two texts' word features that are like texts which the network has not seen."""

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.words.features import word_mask
from rulelens.induction.samplers import Interpolator
from rulelens.networks.problem import Problem
from rulelens.networks.text.random_edits import draw_own_class

_TEXTS_PER_MEMORISED = 200  # Among few texts every word is rare, so fewer of them are dropped.


def text_partners(problem: Problem, bases: Array, rng: np.random.Generator) -> Array:
    """Return for each of some rows another to blend it with: mostly one of its own class, and sometimes any."""
    of_own_class = draw_own_class(problem.strata, bases, rng)
    is_distant = rng.random(len(bases)) < tuning.TEXT_DISTANT_SHARE
    return np.where(is_distant, rng.integers(len(problem), size=len(bases)), of_own_class)


class TextBlender:
    """Mixes the words of two texts, and drops some of the rare ones.

    Parameters
    ----------
    problem : Problem
        The real texts, as sparse rows.
    interpolate : Interpolator
        Mixes those rows.
    """

    def __init__(self, problem: Problem, interpolate: Interpolator) -> None:
        assert isinstance(problem.rows, sparse.csr_array)
        self._interpolate = interpolate
        text_counts = np.bincount(problem.rows.indices, minlength=len(problem.schema))
        memorised = min(tuning.MEMORISED_TEXTS, len(problem) / _TEXTS_PER_MEMORISED)
        self._drop_chances = np.where(word_mask(problem.schema), memorised / (text_counts + memorised), 0)

    def __call__(self, bases: Array, partners: Array, rng: np.random.Generator) -> sparse.csr_array:
        """Return a blend of each pair of rows. A row that is its own partner stays as it is."""
        rows = self._interpolate(bases, partners, swap=tuning.TEXT_PARTNER_SHARE, rng=rng)
        assert isinstance(rows, sparse.csr_array)
        is_in_blend = np.repeat(bases != partners, np.diff(rows.indptr))
        is_dropped = rng.random(rows.nnz) < self._drop_chances[rows.indices]
        rows.data[is_in_blend & is_dropped] = 0
        rows.eliminate_zeros()
        return rows
