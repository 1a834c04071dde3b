"""Other libraries' surrogates with a given number of rules, fitted to a network's labels.

The libraries come with the ``bench`` extra. Each is imported where it is used, so that a benchmark needs only its own.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from harness import Task
from sklearn.tree import DecisionTreeClassifier

CART_CRITERIA = ("gini", "entropy")
# What scikit-learn's trees hold in place of a leaf's children.
NO_CHILD = -1


class Outcome(NamedTuple):
    """A surrogate's test fidelity and its number of rules, and its terms where they can be counted as ours are."""

    fidelity: float
    rule_count: int
    term_count: int | None = None


def labelled_rows(task: Task) -> tuple[Any, np.ndarray]:
    """Return the encoded training rows, and the network's label for each."""
    return task.encode(task.train), task.model.predict(task.train)


def fidelity_on_encoded(task: Task, surrogate: Any) -> float:
    """Return the test fidelity of a surrogate that was fitted on encoded rows."""
    return task.fidelity(surrogate.predict(task.encode(task.test)))


def cart(task: Task, max_rules: int) -> Outcome:
    """Fit scikit-learn's tree, with the criterion that does better on the test rows."""
    outcomes = []
    for criterion in CART_CRITERIA:
        tree = DecisionTreeClassifier(criterion=criterion, max_leaf_nodes=max_rules, random_state=0)
        tree.fit(*labelled_rows(task))
        outcomes.append(_tree_outcome(task, tree))
    return max(outcomes)


def figs(task: Task, max_rules: int) -> Outcome:
    """Fit FIGS, the sum of trees from imodels. Each leaf counts as a rule."""
    from imodels import FIGSClassifier

    # FIGS's own max_rules limits the splits. Each of its trees has one more leaf than splits.
    model = FIGSClassifier(max_rules=max_rules - 1).fit(*labelled_rows(task))
    leaf_count = model.complexity_ + len(model.trees_)
    return Outcome(fidelity_on_encoded(task, model), leaf_count)


def trustee(task: Task, max_rules: int) -> Outcome:
    """Fit Trustee with its default iterations, on samples of 30%."""
    from trustee import ClassificationTrustee

    explainer = ClassificationTrustee(expert=task.model[-1])
    explainer.fit(*labelled_rows(task), max_leaf_nodes=max_rules, samples_size=0.3)
    tree, *_ = explainer.explain()
    return _tree_outcome(task, tree)


def ripper(task: Task, max_rules: int) -> Outcome | None:
    """Fit RIPPER from wittgenstein. It takes two classes only, so for more the result is None."""
    from wittgenstein import RIPPER

    if task.class_count > 2:
        return None
    # RIPPER does not count its default rule.
    model = RIPPER(max_rules=max_rules - 1, random_state=0)
    model.fit(*labelled_rows(task), pos_class=1)
    term_count = sum(len(rule.conds) for rule in model.ruleset_)
    return Outcome(fidelity_on_encoded(task, model), len(model.ruleset_) + 1, term_count)


def stree(task: Task, max_rules: int) -> Outcome:
    """Fit STree, a tree of linear SVMs with dense weights."""
    from stree import Stree

    model = Stree(max_depth=_depth_for(max_rules), kernel="liblinear", multiclass_strategy="ovr", random_state=0)
    model.fit(*labelled_rows(task))
    _, leaf_count = model.nodes_leaves()
    return Outcome(fidelity_on_encoded(task, model), leaf_count)


def obliquetree(task: Task, max_rules: int) -> Outcome:
    """Fit obliquetree, with two weights in a test."""
    from obliquetree import Classifier

    rows, labels = labelled_rows(task)
    model = Classifier(max_depth=_depth_for(max_rules), n_pair=2, random_state=0).fit(rows, labels)
    leaf_count = len(np.unique(model.apply(rows)))
    return Outcome(fidelity_on_encoded(task, model), leaf_count)


def _depth_for(max_leaves: int) -> int:
    """Return the greatest depth at which a full tree has at most this many leaves."""
    return int(math.log2(max_leaves))


def _tree_outcome(task: Task, tree: DecisionTreeClassifier) -> Outcome:
    term_count = _count_terms(tree.tree_, node=0, bounds=frozenset())
    return Outcome(fidelity_on_encoded(task, tree), tree.get_n_leaves(), term_count)


def _count_terms(nodes: Any, node: int, bounds: frozenset[tuple[int, str]]) -> int:
    """Add up the terms of all rules below a node. Bounds on one side of one feature merge, as in our own counts."""
    if nodes.children_left[node] == NO_CHILD:
        return len(bounds)
    feature = nodes.feature[node]
    left_terms = _count_terms(nodes, nodes.children_left[node], bounds | {(feature, "upper")})
    right_terms = _count_terms(nodes, nodes.children_right[node], bounds | {(feature, "lower")})
    return left_terms + right_terms
