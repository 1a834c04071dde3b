"""Other libraries' surrogates, fitted to a network's labels. They come with the ``bench`` extra."""

from typing import Any, NamedTuple

import numpy as np
from harness import Task
from sklearn.tree import DecisionTreeClassifier


class Surrogate(NamedTuple):
    """A peer's test fidelity and rules, and its terms where they can be counted as ours are."""

    fidelity: float
    rules: int
    terms: int | None = None


def _lessons(task: Task) -> tuple[Any, Any]:
    return task.numbers(task.train), task.model.predict(task.train)


def _of_tree(task: Task, tree: DecisionTreeClassifier) -> Surrogate:
    nodes, terms, pending = tree.tree_, 0, [(0, frozenset())]
    while pending:  # Bounds on one side of one feature merge, as in our own counts.
        node, bounds = pending.pop()
        children = nodes.children_left[node], nodes.children_right[node]
        terms += len(bounds) * (children[0] < 0)
        pending += [
            (child, bounds | {(nodes.feature[node], side)}) for side, child in enumerate(children) if child >= 0
        ]
    return Surrogate(task.fidelity(tree.predict(task.numbers(task.test))), tree.get_n_leaves(), terms)


def cart(task: Task, size: int) -> Surrogate:
    """scikit-learn's tree, by the better of its two criteria on the test rows."""
    trees = (DecisionTreeClassifier(criterion=c, max_leaf_nodes=size, random_state=0) for c in ("gini", "entropy"))
    return max(_of_tree(task, tree.fit(*_lessons(task))) for tree in trees)


def figs(task: Task, size: int) -> Surrogate:
    """imodels' sum of trees."""
    from imodels import FIGSClassifier

    model = FIGSClassifier(max_rules=size - 1).fit(*_lessons(task))
    return Surrogate(task.fidelity(model.predict(task.numbers(task.test))), model.complexity_ + len(model.trees_))


def trustee(task: Task, size: int) -> Surrogate:
    """Trustee with its default iterations, on 30% samples."""
    from trustee import ClassificationTrustee

    explainer = ClassificationTrustee(expert=task.model[-1])
    explainer.fit(*_lessons(task), max_leaf_nodes=size, samples_size=0.3)
    return _of_tree(task, explainer.explain()[0])


def ripper(task: Task, size: int) -> Surrogate | None:
    """wittgenstein's RIPPER, which takes two classes only."""
    from wittgenstein import RIPPER

    if len(task.model.classes_) > 2:
        return None
    model = RIPPER(max_rules=size - 1, random_state=0)
    model.fit(*_lessons(task), pos_class=1)
    answers = np.array(model.predict(task.numbers(task.test)), int)
    return Surrogate(task.fidelity(answers), len(model.ruleset_) + 1, sum(len(rule.conds) for rule in model.ruleset_))


def stree(task: Task, size: int) -> Surrogate:
    """STree: a tree of linear SVMs with dense weights."""
    from stree import Stree

    model = Stree(max_depth=int(np.log2(size)), kernel="liblinear", multiclass_strategy="ovr", random_state=0)
    model.fit(*_lessons(task))
    return Surrogate(task.fidelity(model.predict(task.numbers(task.test))), model.nodes_leaves()[1])


def obliquetree(task: Task, size: int) -> Surrogate:
    """obliquetree, with two weights a test."""
    from obliquetree import Classifier

    model = Classifier(max_depth=int(np.log2(size)), n_pair=2, random_state=0).fit(*_lessons(task))
    leaves = len(np.unique(model.apply(task.numbers(task.train))))
    return Surrogate(task.fidelity(model.predict(task.numbers(task.test))), leaves)
