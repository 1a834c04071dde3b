"""Make queries meet the tests on the path to a node, which TREPAN calls the node's constraints."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens.induction.literals import meets
from rulelens.induction.pool import Pool
from rulelens.induction.splits import column
from rulelens.induction.tree import Node
from rulelens.rules.conditions import Literal, MofN, mentions

# How often the Markov chain proposes a new value for each constrained feature.
_SWEEPS = 3


def constrained_features(path: Sequence[Literal]) -> list[int]:
    """Return the features that the tests of a path mention, in ascending order."""
    features: set[int] = set()
    for literal in path:
        features.update(mentions(literal.condition))
    return sorted(features)


def constrain(queries: Matrix, node: Node, pool: Pool, rng: np.random.Generator) -> Matrix:
    """Change the constrained features of queries so that they meet a node's path.

    Each query's constrained features start as those of one of the node's rows. Each feature in turn then takes one of
    the drawn values, unless that breaks a constraint. The limit of this Markov chain is the queries' distribution,
    restricted to the node.

    Parameters
    ----------
    queries : dense or sparse matrix
        Rows whose features were drawn independently. They are overwritten.
    node : Node
        Any node but the root.
    pool : Pool
        The pool that holds the node's rows.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    dense or sparse matrix
        The queries inside the node.
    """
    features = constrained_features(node.path)
    start_rows = rng.choice(node.rows, queries.shape[0])
    values = {feature: column(pool.view, start_rows, feature) for feature in features}
    chain = _ConstrainedChain(node.path, values, len(start_rows))

    drawn_columns = dense(queries[:, features]).T
    for _ in range(_SWEEPS):
        for feature, drawn in zip(features, drawn_columns, strict=True):
            chain.propose(feature, rng.permutation(drawn))
    new_columns = np.array([chain.values[feature] for feature in features])
    return _replace_columns(queries, features, new_columns.T)


class _ConstrainedChain:
    """The values of the constrained features in many queries at once, which always meet a path.

    Every test is treated as an m-of-n test. Its *surplus* is the number of literals that a query meets, minus m.
    """

    def __init__(self, path: Sequence[Literal], values: dict[int, Array], query_count: int) -> None:
        self.values = values
        self._path = path
        self._surpluses: list[Array] = []
        # By feature and then by position on the path: the literals of that test that are on that feature.
        self._literals: dict[int, dict[int, list[Literal]]] = {feature: defaultdict(list) for feature in values}
        for position, (condition, _) in enumerate(path):
            test = condition if isinstance(condition, MofN) else MofN(1, (Literal(condition),))
            surplus = np.full(query_count, -test.m)
            for literal in test.literals:
                (feature,) = mentions(literal.condition)
                self._literals[feature][position].append(literal)
                surplus += meets(literal, values[feature])
            self._surpluses.append(surplus)

    def propose(self, feature: int, proposed: Array) -> None:
        """Give each query its proposed value of a feature, unless that changes the outcome of a test on the path."""
        is_accepted = np.ones(len(proposed), bool)
        new_surpluses = {}
        for position, literals in self._literals[feature].items():
            surplus = self._surpluses[position].copy()
            for literal in literals:
                surplus += meets(literal, proposed)
                surplus -= meets(literal, self.values[feature])
            passes = surplus >= 0
            is_accepted &= passes == self._path[position].holds
            new_surpluses[position] = surplus

        np.copyto(self.values[feature], proposed, where=is_accepted)
        for position, surplus in new_surpluses.items():
            np.copyto(self._surpluses[position], surplus, where=is_accepted)


def _replace_columns(matrix: Matrix, features: list[int], values: Array) -> Matrix:
    if isinstance(matrix, np.ndarray):
        matrix[:, features] = values
        return matrix
    matrix.data[np.isin(matrix.indices, features)] = 0.0
    rows, places = np.nonzero(values)
    columns = np.take(features, places)
    replacement = sparse.csr_array((values[rows, places], (rows, columns)), matrix.shape)
    return canonical(matrix + replacement)
