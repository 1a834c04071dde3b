"""The features and categories that the search looks at, and the way back from them to all."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from rulelens._core.decimals import rounded
from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.extractors.distill.table import MAX_BINS
from rulelens.induction.grower import root_of
from rulelens.induction.pool import Pool
from rulelens.induction.splits import FeatureSearch
from rulelens.networks.base import Access, spread_sample
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Atom, InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.schema import Schema

_MOST_COLUMNS, _MOST_WORDS = 400, 4000
_OTHER = MAX_BINS - 2  # The code of all rare categories of a feature that has too many.


def is_mostly_text(schema: Schema) -> bool:
    """Tell whether most features are words."""
    return bool((schema.field("kind") == "word").mean() > 0.5)


def _margin_gradients(problem: Problem) -> Array | None:
    """Return, for a few rows, the gradient of the best class's lead over the next, if the model has gradients."""
    network = problem.network
    if network.lacks(Access.GRADIENTS):
        return None
    inputs = network.design.expand(spread_sample(problem.rows, min(512, 2**23 // network.design.width + 1)))
    first, second = np.argsort(-network.logits(inputs), axis=1)[:, :2].T
    classes = np.eye(len(network.classes))
    return network.gradient(inputs, classes[first] - classes[second])


def _useful_features(problem: Problem) -> Array:
    """Return the features worth searching, ascending: of many, those that split best or move the network most."""
    schema, is_sparse = problem.schema, sparse.issparse(problem.rows)
    varied = (schema.field("high") > schema.field("low")) | schema.field("has_missing")
    if varied.sum() <= (limit := _MOST_WORDS if is_sparse else _MOST_COLUMNS):
        return np.flatnonzero(varied) if varied.any() else np.arange(1)
    pool = Pool.of(problem)
    scores = [FeatureSearch(pool, "entropy").candidates(root_of(pool)).gain]
    if (gradients := _margin_gradients(problem)) is not None:
        design = problem.network.design
        inputs = design.expand(spread_sample(problem.rows, 20_000))
        spread = inputs.var(axis=0) if isinstance(inputs, np.ndarray) else (inputs * inputs).mean(axis=0)
        scores.append(np.bincount(design.features, (gradients**2).mean(axis=0) * spread, len(schema)))
    ranks = np.min([np.argsort(np.argsort(-score, kind="stable")) for score in scores], axis=0)
    return np.sort(np.argsort(ranks, kind="stable")[:limit])


class Focus:
    """A narrower schema: the useful features, each with at most `MAX_BINS` categories, its missing value included."""

    def __init__(self, problem: Problem) -> None:
        self.features = _useful_features(problem)
        narrowed = [problem.schema[index] for index in self.features]
        self._codes: dict[int, Array] = {}  # For a feature with too many categories, the narrow code of each.
        for place, feature in enumerate(narrowed):
            if (count := len(feature.categories)) > _OTHER + 1:
                values = dense(problem.rows[:, [self.features[place]]])
                frequency = np.bincount(values[values >= 0].astype(np.intp), minlength=count)
                self._codes[place] = np.full(count, _OTHER)
                self._codes[place][np.argsort(-frequency, kind="stable")[:_OTHER]] = np.arange(_OTHER)
                narrowed[place] = feature._replace(categories=tuple(range(_OTHER + 1)), high=_OTHER, fill=0.0)
        self.schema, self.is_text = Schema(tuple(narrowed)), is_mostly_text(problem.schema)

    def narrow(self, rows: Matrix) -> Matrix:
        """Return rows of the problem as rows of the narrow schema."""
        if len(self.features) == rows.shape[1] and not self._codes:
            return rows
        rows = rows.take(self.features, axis=1) if isinstance(rows, np.ndarray) else rows[:, self.features]
        for place, codes in self._codes.items():
            old = dense(rows[:, [place]]).ravel()
            known = np.flatnonzero(old >= 0)
            shift = sparse.csr_array(
                (codes[old[known].astype(np.intp)] - old[known], (known, np.full(len(known), place))), rows.shape
            )
            rows = rows + shift
        return rows if isinstance(rows, np.ndarray) else canonical(rows)

    def _widen_atom(self, atom: Atom, holds: bool = True) -> Literal:
        index = int(self.features[atom.feature])
        if isinstance(atom, Threshold) or atom.feature not in self._codes:
            return Literal(replace(atom, feature=index), holds)
        members = np.isin(self._codes[atom.feature], atom.codes)
        flip = _OTHER in atom.codes  # Naming the frequent categories outside the set is shorter.
        return Literal(
            InSet(index, tuple(np.flatnonzero(members != flip).tolist()), atom.missing != flip), holds != flip
        )

    def widen(self, literal: Literal) -> Literal:
        """Return a literal over the narrow schema as the same test over the problem's."""
        test, holds = literal
        if isinstance(test, MofN):
            return Literal(MofN(test.m, tuple(map(self.widen, test.literals))), holds)
        if not isinstance(test, WeightedSum):
            return self._widen_atom(test, holds)
        inputs: list[int | Atom] = []
        weights, value = list(test.sum.weights), test.value
        for term, item in enumerate(test.sum.inputs):
            if isinstance(item, int):
                inputs.append(int(self.features[item]))
                continue
            atom, kept = self._widen_atom(item)
            assert isinstance(atom, Threshold | InSet)
            inputs.append(atom)
            if not kept:
                weights[term], value = -weights[term], rounded(value - weights[term], 15)
        return Literal(WeightedSum(Sum(tuple(inputs), tuple(weights)), value), holds)
