"""Other surrogates within a length, counted as ``rules.size.length`` counts ours.

They learn from the encoded rows, in which a test of one column is a comparison or names one category, and so counts 1.
Where the count is open to doubt, it favours the peer: numbers are not rounded, and values in leaves are free.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import Task
from other_tools import CART_CRITERIA, NO_CHILD, fidelity_on_encoded, labelled_rows
from points_score import PointsScore
from sklearn.tree import DecisionTreeClassifier

# CART may grow this many times the length in splits, since many of its splits decide nothing and are not counted.
_CART_OVERGROWTH = 3
# The points score and RIPPER choose their thresholds among each column's deciles.
_DECILES = np.linspace(0.1, 0.9, 9)
# In a table with more encoded columns they get only the quartiles, to save time.
_MAX_COLUMNS_FOR_DECILES = 200
_QUARTILES = np.array([0.25, 0.5, 0.75])


class ShortOutcome(NamedTuple):
    """A surrogate's test fidelity and its length."""

    fidelity: float
    length: int


def cart(task: Task, max_length: int) -> ShortOutcome:
    """Fit scikit-learn's largest tree within the length, with the criterion that does better on the test rows.

    A split whose leaves all give one class would not be printed, and so does not count.
    """
    rows, labels = labelled_rows(task)
    outcomes = []
    for criterion in CART_CRITERIA:
        tree = DecisionTreeClassifier(criterion=criterion, random_state=0)
        tree.set_params(max_leaf_nodes=_CART_OVERGROWTH * max_length + 1).fit(rows, labels)
        leaf_count = tree.get_n_leaves()
        while _tree_length(tree, leaf_count) > max_length:
            leaf_count -= 1
        tree.set_params(max_leaf_nodes=leaf_count).fit(rows, labels)
        outcomes.append(ShortOutcome(fidelity_on_encoded(task, tree), _tree_length(tree, leaf_count)))
    return max(outcomes, key=lambda outcome: outcome.fidelity)


def _tree_length(tree: DecisionTreeClassifier, leaf_count: int) -> int:
    """Count the splits that matter in the tree as it was when it had grown to this many leaves."""
    nodes = tree.tree_
    # A tree that grows best first numbers its nodes as it adds them, so a smaller tree is a prefix of its arrays.
    node_count = min(2 * leaf_count - 1, nodes.node_count)
    classes_below: dict[int, set[int]] = {}
    for node in reversed(range(node_count)):
        left = nodes.children_left[node]
        if left == NO_CHILD or left >= node_count:
            classes_below[node] = {int(nodes.value[node].argmax())}
        else:
            classes_below[node] = classes_below[left] | classes_below[nodes.children_right[node]]
    return sum(len(classes) > 1 for classes in classes_below.values())


def points_score(task: Task, max_length: int) -> ShortOutcome:
    """Fit a greedy score, whose lines are weighted columns, categories and thresholds. Each line counts 1."""
    rows, labels = labelled_rows(task)
    thresholds = _Thresholds.of(rows)

    def candidates(encoded: np.ndarray) -> np.ndarray:
        return np.hstack([encoded, thresholds.apply(encoded)])

    score = PointsScore(candidates(rows), labels, task.class_count)
    score.grow(max_length)
    answers = score.predict(candidates(task.encode(task.test)))
    return ShortOutcome(task.fidelity(answers), len(score.columns))


def figs(task: Task, max_length: int) -> ShortOutcome:
    """Fit FIGS, the sum of trees from imodels. Each split counts 1, though each leaf holds a number for each class."""
    from imodels import FIGSClassifier

    model = FIGSClassifier(max_rules=max_length, random_state=0).fit(*labelled_rows(task))
    return ShortOutcome(fidelity_on_encoded(task, model), model.complexity_)


def ripper(task: Task, max_length: int) -> ShortOutcome | None:
    """Fit wittgenstein's RIPPER to the rarer of two classes. For more classes the result is None.

    Left to itself, it tests whether a number lies in one narrow bin, which counts 2 and covers few rows. So it is given
    the outcomes of thresholds in place of the numbers, and each of its conditions counts 1.
    """
    from wittgenstein import RIPPER

    if task.class_count > 2:
        return None
    rows, labels = labelled_rows(task)
    thresholds = _Thresholds.of(rows)
    is_binary = _is_binary(rows)
    lower_values = rows[:, is_binary].min(axis=0)

    def tests(encoded: np.ndarray) -> pd.DataFrame:
        outcomes = np.hstack([encoded[:, is_binary] > lower_values, thresholds.apply(encoded)])
        return pd.DataFrame(outcomes.astype(int)).add_prefix("test")

    rare_class = int(np.bincount(labels).argmin())
    model = RIPPER(max_total_conds=max_length, n_discretize_bins=None, random_state=0)
    model.fit(tests(rows), labels, pos_class=rare_class)
    is_covered = np.array(model.predict(tests(task.encode(task.test))), bool)
    answers = np.where(is_covered, rare_class, 1 - rare_class)
    length = sum(len(rule.conds) for rule in model.ruleset_)
    return ShortOutcome(task.fidelity(answers), length)


PEERS = {"CART": cart, "points score": points_score, "FIGS": figs, "RIPPER": ripper}


class _Thresholds(NamedTuple):
    """Tests of the form ``column > value``."""

    columns: list[int]
    values: list[float]

    @classmethod
    def of(cls, rows: np.ndarray) -> "_Thresholds":
        """Return tests at the quantiles of each column that has more than two values."""
        quantiles = _DECILES if rows.shape[1] <= _MAX_COLUMNS_FOR_DECILES else _QUARTILES
        thresholds = cls([], [])
        for column in np.flatnonzero(~_is_binary(rows)):
            for value in np.unique(np.quantile(rows[:, column], quantiles)):
                thresholds.columns.append(column)
                thresholds.values.append(value)
        return thresholds

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Return for each row and test whether the row passes."""
        return rows[:, self.columns] > self.values


def _is_binary(rows: np.ndarray) -> np.ndarray:
    """Return for each column whether it has at most two values."""
    is_extreme = (rows == rows.min(axis=0)) | (rows == rows.max(axis=0))
    return is_extreme.all(axis=0)
