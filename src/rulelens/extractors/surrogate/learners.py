"""Reading a fitted stock learner: as a sum of trees, or as an ordered list.

Each reader follows the learner's own ``predict``. Learners are known by the names of their classes, so that their
libraries need not be installed. A class is its position among the sorted labels that the learner was fitted on.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import ClassifierMixin

from rulelens._core.matrix import Array
from rulelens.errors import InputError, NotApplicableError
from rulelens.extractors.surrogate.inputs import LearnerInputs, TableInputs, Test
from rulelens.extractors.surrogate.sums import Ramp, Tree, TreeSum, fork
from rulelens.rules.conditions import Atom, Literal

# Each rule's tests and its class. The last rule has no tests.
RuleList: TypeAlias = list[tuple[Sequence[Test], int]]

_NO_CHILD = -1
# How wittgenstein names a bin, which holds its upper end and not its lower one.
_BIN = re.compile(r"<(?P<below>.+)|>(?P<above>.+)|(?P<low>.+) - (?P<high>.+)")


class LearnerKind(NamedTuple):
    """How to read one kind of learner, and the name of its setting that bounds its size, if it has one."""

    read: Callable[[Any, Any], TreeSum | RuleList]
    size_setting: str | None = None


def learner_of(estimator: Any) -> LearnerKind:
    """Return how to read an estimator, and refuse one that is of no known kind."""
    for ancestor in type(estimator).__mro__:
        if ancestor.__name__ in _LEARNERS:
            return _LEARNERS[ancestor.__name__]
    given = f"the class {estimator.__name__}" if isinstance(estimator, type) else type(estimator).__name__
    raise InputError(
        f"Surrogate cannot write the predictions of {given} exactly as rules. It takes an estimator such as "
        f"DecisionTreeClassifier(), of one of these kinds: {', '.join(_LEARNERS)}"
    )


def _scikit_tree(estimator: Any, inputs: LearnerInputs, votes: Array | None = None) -> Tree:
    """Return a tree of scikit-learn. With ``votes``, each leaf holds the row of those for the class that it gives."""
    arrays = estimator.tree_
    trees: dict[int, Tree] = {}
    # Children have higher indices than their parents.
    for node in reversed(range(arrays.node_count)):
        left = arrays.children_left[node]
        if left == _NO_CHILD:
            values = arrays.value[node, 0]
            trees[node] = values if votes is None else votes[values.argmax()]
            continue
        goes_right = not arrays.missing_go_to_left[node]
        test = inputs.tree_test(arrays.feature[node], float(arrays.threshold[node]), goes_right)
        trees[node] = fork([test], trees[arrays.children_right[node]], trees[left])
    return trees[0]


def _read_tree(estimator: Any, inputs: LearnerInputs) -> TreeSum:
    return TreeSum([_scikit_tree(estimator, inputs)])


def _read_inside(attribute: str) -> Callable[[Any, LearnerInputs], TreeSum | RuleList]:
    """Return a reader for a learner that predicts with another, which it keeps under this name."""

    def read(estimator: Any, inputs: LearnerInputs) -> TreeSum | RuleList:
        inner = getattr(estimator, attribute)
        return learner_of(inner).read(inner, inputs)

    return read


def _read_figs(estimator: Any, inputs: LearnerInputs) -> TreeSum:
    def tree_below(node: Any) -> Tree:
        if node.left is None:
            return np.asarray(node.value, np.float64)
        return fork(inputs.tests(node.feature, ">", node.threshold), tree_below(node.right), tree_below(node.left))

    return TreeSum([tree_below(root) for root in estimator.trees_])


def _read_boosting(estimator: Any, inputs: LearnerInputs) -> TreeSum:
    """Read AdaBoost, in which each member votes with its weight for one class, and against the others."""
    class_count = estimator.n_classes_
    trees = []
    for member, weight in zip(estimator.estimators_, estimator.estimator_weights_, strict=False):
        votes = np.where(np.eye(class_count, dtype=bool), weight, -1 / (class_count - 1) * weight)
        if hasattr(member, "tree_"):
            trees.append(_scikit_tree(member, inputs, votes))
        elif hasattr(member, "rule"):
            terms = [(int(term["feature"]), term["operator"], float(term["pivot"])) for term in member.rule]
            trees.append(fork(inputs.all_tests(terms), votes[1], votes[0]))
        else:
            raise NotApplicableError(f"Surrogate reads boosted trees and rules, but not {type(member).__name__}")
    return TreeSum(trees)


def _weighted_rules(estimator: Any, inputs: LearnerInputs, unit: Array) -> Iterator[Tree]:
    """Yield a tree for each rule of an imodels rule set, which adds its weight times ``unit`` where it holds."""
    columns = _placeholder_columns(estimator)
    for rule in estimator.rules_without_feature_names_:
        terms = [(columns[name], comparison, float(value)) for (name, comparison), value in rule.agg_dict.items()]
        yield fork(inputs.all_tests(terms), rule.args[0] * unit, 0 * unit)


def _placeholder_columns(estimator: Any) -> dict[str, int]:
    return {name: column for column, name in enumerate(estimator.feature_placeholders)}


def _read_skope(estimator: Any, inputs: LearnerInputs) -> TreeSum:
    """Read SkopeRules, which gives the second class where the rules that hold have over half of the weight."""
    half = sum(rule.args[0] for rule in estimator.rules_without_feature_names_) / 2
    return TreeSum([np.array([half, 0.0]), *_weighted_rules(estimator, inputs, np.array([0.0, 1.0]))])


def _read_rulefit(estimator: Any, inputs: LearnerInputs) -> TreeSum:
    """Read RuleFit, whose classifier gives the second class where its sum exceeds one half."""
    is_classifier = isinstance(estimator, ClassifierMixin)
    start = np.array([0.5, 0.0] if is_classifier else [0.0])
    unit = np.array([0.0, 1.0] if is_classifier else [1.0])
    trees = [start + unit * np.ravel(estimator.intercept)[0], *_weighted_rules(estimator, inputs, unit)]
    if not estimator.include_linear:
        return TreeSum(trees)

    ramps = []
    for column in np.flatnonzero(estimator.coef[: len(inputs.sources)]).tolist():
        if not estimator.lin_standardise:
            raise NotApplicableError("Surrogate needs RuleFit's linear terms to be bounded; leave lin_standardise on")
        weight = float(estimator.coef[column] * estimator.friedscale.scale_multipliers[column])
        low, high = map(float, estimator.winsorizer.winsor_lims[:, column])
        source = inputs.sources[column]
        if isinstance(source, Atom):
            trees.append(fork([Literal(source)], unit * weight * high, unit * weight * low))
            continue
        (above_low,), (above_high,) = (inputs.tests(column, ">", limit) for limit in (low, high))
        assert isinstance(above_low, Literal) and isinstance(above_high, Literal)
        ramps.append(Ramp(source, weight, low, high, above_low, above_high))
    return TreeSum(trees, ramps)


def _read_list(comparison: str, flipped: str) -> Callable[[Any, LearnerInputs], RuleList]:
    """Return a reader for imodels' lists of single tests, whose values are probabilities of the second class."""

    def read(estimator: Any, inputs: LearnerInputs) -> RuleList:
        *rules, last = estimator.rules_
        found: RuleList = []
        for rule in rules:
            tests = inputs.tests(rule["index_col"], flipped if rule["flip"] else comparison, rule["cutoff"])
            found.append((tests, int(rule["val_right"] > 0.5)))
        return [*found, ([], int(last["val"] > 0.5))]

    return read


def _read_bayesian_list(estimator: Any, inputs: LearnerInputs) -> RuleList:
    columns = _placeholder_columns(estimator)
    found: RuleList = []
    for position, probability in zip(estimator.d_star, estimator.theta, strict=True):
        # The first item set stands for all rows.
        names = estimator.itemsets[position] if position else ()
        tests = inputs.all_tests((columns[name], "==", 1) for name in names)
        found.append((tests, int(probability >= 0.5)))
    return found


def _read_ripper(estimator: Any, inputs: TableInputs) -> RuleList:
    """Read wittgenstein's rules, any one of which gives the second class."""
    found: RuleList = []
    for rule in estimator.ruleset_.rules:
        found.append(([test for term in rule.conds for test in _cell_tests(term.feature, term.val, inputs)], 1))
    return [*found, ([], 0)]


def _cell_tests(name: str, cell: Any, inputs: TableInputs) -> list[Test]:
    """Return the tests that a column holds a category, a number, or a number within a named bin."""
    feature = inputs.schema.names.index(name)
    if inputs.schema.is_category[feature]:
        return [inputs.is_category(feature, cell)]
    ends = _BIN.fullmatch(cell) if isinstance(cell, str) else None
    if ends is None:
        return [False] if np.isnan(cell) else inputs.tests(feature, "==", float(cell))
    limits = {">": ends["above"] or ends["low"], "<=": ends["below"] or ends["high"]}
    return inputs.all_tests((feature, sign, float(limit)) for sign, limit in limits.items() if limit)


# Subclasses are read as their ancestors are: ExtraTree and GreedyTree, OneR, BoostedRules and Slipper, for instance.
_LEARNERS = {
    "DecisionTreeClassifier": LearnerKind(_read_tree, "max_leaf_nodes"),
    "DecisionTreeRegressor": LearnerKind(_read_tree, "max_leaf_nodes"),
    "AdaBoostClassifier": LearnerKind(_read_boosting, "n_estimators"),
    "FIGS": LearnerKind(_read_figs, "max_rules"),
    "FIGSCV": LearnerKind(_read_inside("figs")),
    "HSTree": LearnerKind(_read_inside("estimator_")),
    "TaoTree": LearnerKind(_read_inside("model")),
    "RuleFit": LearnerKind(_read_rulefit, "max_rules"),
    "SkopeRulesClassifier": LearnerKind(_read_skope, "n_estimators"),
    "GreedyRuleListClassifier": LearnerKind(_read_list(">=", flipped="<"), "max_depth"),
    "FastFrugalTreeClassifier": LearnerKind(_read_list(">", flipped="<="), "max_depth"),
    "BayesianRuleListClassifier": LearnerKind(_read_bayesian_list),
    "RIPPER": LearnerKind(_read_ripper, "max_total_conds"),
    "IREP": LearnerKind(_read_ripper, "max_total_conds"),
}


def takes_table(estimator: Any) -> bool:
    """Say whether a learner is one of wittgenstein's, which bin a table by themselves and answer True or False."""
    return learner_of(estimator).read is _read_ripper
