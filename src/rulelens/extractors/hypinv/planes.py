"""Hyperplanes over a network's inputs, and the tree that is grown on the rows' projections."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rulelens._core.deadline import Deadline
from rulelens._core.decimals import rounded, shortest_between
from rulelens._core.matrix import Array, Matrix, dense
from rulelens.induction.binning import fit_bins
from rulelens.induction.grower import grow, root_of
from rulelens.induction.pool import Pool
from rulelens.induction.splits import FeatureSearch
from rulelens.induction.tree import Node, descendants, prune_to, to_graph
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import Condition, InSet, Sum, Threshold, WeightedSum, above, mentions
from rulelens.rules.graph import Graph
from rulelens.schema import Feature, Schema

_DIGITS = 3
_NEGLIGIBLE = 1e-4  # Of a plane's largest term.
_OVERGROWTH = 2  # Leaves grown for each that is kept.


def _short(numbers: Array) -> Array:
    """Round a vocabulary's worth of non-zero numbers at once, to the floats that their few digits name."""
    places = _DIGITS - 1 - np.floor(np.log10(np.abs(numbers)))
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    return np.rint(numbers * up / down) * down / up


class Plane(NamedTuple):
    """``weights @ (inputs[columns] - their means) = offset``, with the left side's value on each row."""

    columns: Array
    weights: Array
    offset: float
    projection: Array

    def key(self, up_to_shift: bool) -> bytes:
        """Return bytes that equal planes share."""
        offset = b"" if up_to_shift else repr(rounded(self.offset, _DIGITS)).encode()
        return blake2b(self.columns.tobytes() + self.weights.tobytes() + offset).digest()


class Inputs:
    """A problem's rows as the network's inputs, with each input's ``mean`` and standard deviation, ``spread``."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.design = problem, problem.network.design
        self.matrix = matrix = self.design.expand(problem.rows)
        self.mean = matrix.mean(axis=0)
        if isinstance(matrix, np.ndarray):
            self.spread = matrix.std(axis=0)
        else:
            stored = np.bincount(matrix.indices, minlength=self.design.width)
            squares = np.bincount(matrix.indices, (matrix.data - self.mean[matrix.indices]) ** 2, self.design.width)
            self.spread = np.sqrt((squares + (len(problem) - stored) * self.mean**2) / len(problem))
        self.spread[self.spread <= 1e-11 * np.abs(self.mean)] = 0.0  # A constant, up to rounding.
        self.per_spread = np.divide(1, self.spread, out=np.zeros_like(self.spread), where=self.spread > 0)
        self._by_column = matrix if isinstance(matrix, np.ndarray) else sparse.csc_array(matrix)
        self._one_hot = [
            np.flatnonzero(self.design.features == feature) for feature in np.flatnonzero(problem.schema.is_category)
        ]

    def standardised(self, inputs: Matrix) -> Array:
        """Return a few rows of inputs in standard deviations from the mean."""
        return (dense(inputs) - self.mean) * self.per_spread

    def plane(self, normal: Array, offset: float, max_terms: int | None) -> Plane | None:
        """Return the plane ``normal @ standardised inputs = offset`` in original units, short and rounded."""
        weights = normal * self.per_spread
        for group in self._one_hot:
            # A feature's indicators add up to one, so its commonest category needs no term.
            weights[group] -= weights[group[self.mean[group].argmax()]]
        sizes = np.abs(weights) * self.spread
        if not (np.isfinite(sizes).all() and sizes.any()):
            return None
        columns = np.flatnonzero(sizes > _NEGLIGIBLE * sizes.max())
        if max_terms is not None and len(columns) > max_terms:
            columns = np.sort(columns[np.argsort(-sizes[columns], kind="stable")[:max_terms]])
        unit = weights[sizes.argmax()]
        return self._projected(columns, _short(weights[columns] / unit), offset / unit)

    def reduced(self, plane: Plane, cut: float) -> Plane:
        """Return the plane without the terms that vary less than ``cut`` times as much as its largest."""
        sizes = np.abs(plane.weights) * self.spread[plane.columns]
        keep = sizes >= cut * sizes.max()
        return plane if keep.all() else self._projected(plane.columns[keep], plane.weights[keep], plane.offset)

    def _projected(self, columns: Array, weights: Array, offset: float) -> Plane:
        if isinstance(self.matrix, np.ndarray):
            values = self.matrix @ np.bincount(columns, weights, self.design.width)
        else:
            values = self._by_column[:, columns] @ weights
        return Plane(columns, weights, offset, values - self.mean[columns] @ weights)


class PlaneTree:
    """An entropy tree whose tests are the planes or, with ``shift``, any of their parallels."""

    def __init__(
        self,
        inputs: Inputs,
        planes: list[Plane],
        shift: bool,
        max_leaves: int | None,
        max_depth: int | None,
        deadline: Deadline,
    ) -> None:
        self._inputs, self._planes, problem = inputs, planes, inputs.problem
        columns = np.empty((len(problem), len(planes)))
        for index, plane in enumerate(planes):
            columns[:, index] = plane.projection if shift else plane.projection > plane.offset
        if shift:  # Rounded, so that no test parts rows that differ only by the order of addition.
            columns *= 1e8 / np.maximum(columns.max(axis=0), 1e-290)
            np.rint(columns, out=columns)
        schema = Schema(tuple(Feature(str(index)) for index in range(len(planes))))
        pool = Pool(columns, schema, problem.labels, len(problem.classes))
        self._root = root_of(pool)
        if planes:
            pool.bins = fit_bins(columns, schema, 255)
            limit = max_leaves and _OVERGROWTH * max_leaves
            search = FeatureSearch(pool, "entropy")
            self._root = grow(pool, search, max_leaves=limit, max_depth=max_depth, deadline=deadline)
            if max_leaves is not None:
                # A test must mend more than the odd row that rounded weights put on the wrong side.
                for node in descendants(self._root):
                    node.saving -= min(1.5 / len(problem), 0.001)
                prune_to(self._root, max_leaves)
        nodes = descendants(self._root)
        self._leaves = [node for node in nodes if node.children is None]
        self._tests = {node: mentions(node.split.condition)[0] for node in nodes if node.children and node.split}
        self.fidelity = 1 - sum(leaf.errors for leaf in self._leaves) / len(problem)
        self.leaf_count = len(self._leaves)
        self.used = [planes[index] for index in sorted(set(self._tests.values()))]

    def fidelity_with(self, stand_ins: list[Plane]) -> float:
        """Return the fidelity of this very tree if each of the `used` planes gave way to another."""
        labels, hits = self._inputs.problem.labels, 0
        projections = dict(zip(sorted(set(self._tests.values())), stand_ins, strict=True))
        pending = [(self._root, self._root.rows)]
        for node, rows in pending:
            if node.children is None:
                hits += int((labels[rows] == node.label).sum())
            else:
                is_above = projections[self._tests[node]].projection[rows] > np.mean(self._gap(node))
                pending += zip(node.children, (rows[is_above], rows[~is_above]), strict=True)
        return hits / len(labels)

    def _gap(self, node: Node) -> tuple[float, float]:
        """Return the highest projection on the node's false side, and the lowest on its true side."""
        assert node.children is not None
        true, false = (self._planes[self._tests[node]].projection[child.rows] for child in node.children)
        return false.max(), true.min()

    def errors_by_leaf(self) -> list[Array]:
        """Return the misclassified rows of each leaf that has any."""
        labels = self._inputs.problem.labels
        return [leaf.rows[labels[leaf.rows] != leaf.label] for leaf in self._leaves if leaf.errors]

    def graph(self) -> Graph:
        """Return the tree's rules, over the problem's own features."""
        design, planes = self._inputs.design, self._planes
        sums = {i: design.sum(planes[i].columns, planes[i].weights) for i in set(self._tests.values())}
        for node, index in self._tests.items():
            assert node.split is not None
            node.split = node.split._replace(condition=self._condition(node, planes[index], sums[index]))
        return to_graph(self._root)

    def _condition(self, node: Node, plane: Plane, total: Sum) -> Condition:
        """Return a test that parts the node's rows as its split does, at the plane's own offset if that does."""
        low, high = self._gap(node)
        # The margin leaves the outcome the same in any arithmetic.
        low, high = low + (high - low) / 16, high - (high - low) / 16
        if low < plane.offset < high:
            leeway = 1e-3 * plane.projection.std()
            low, high = max(low, plane.offset - leeway), min(high, plane.offset + leeway)
        centre = self._inputs.mean[plane.columns] @ plane.weights
        value = shortest_between(low + centre, high + centre)
        if total.weights != (1.0,):
            return WeightedSum(total, value)
        (only,) = total.inputs
        return only if isinstance(only, Threshold | InSet) else above(self._inputs.problem.schema, only, value)
