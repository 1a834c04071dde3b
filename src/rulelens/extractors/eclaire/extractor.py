"""ECLAIRE: rules on each hidden layer, whose whole premises are then explained by the inputs.

Espinosa Zarlenga, Shams and Jamnik, "Efficient Decompositional Rule Extraction for Deep Neural Networks", 2021.

1. For each hidden layer on its own, learn rules from its activations to the network's labels.
2. For each such rule, learn rules from the inputs to the truth of its premise.
3. Those that conclude "true" take the class of the rule that they explain. The result is their union over all layers.

Departures from the source:

- The source decides a row by a weighted vote of all the rules that it meets. Here the rules are put in order, and the
  first that applies decides, so that each row has one rule as its reason. `ordering` does so by the network's
  labels, and leaves out the rules and conditions that the list does not need or has no room for.
- Rules are the paths of C4.5 trees on binned values, in place of C5.0's rule sets.
- Under a budget of rules or length, the trees stop growing at sizes that follow it.
"""

import math
from dataclasses import dataclass

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.validation import require_whole
from rulelens.extractors.base import Extractor
from rulelens.extractors.c45 import DEFAULT_CONFIDENCE, c45_tree
from rulelens.extractors.eclaire.ordering import Ordering
from rulelens.extractors.layerwise import activations, affordable_rows, hidden_rule_limit, layer_pool
from rulelens.induction.lengths import rule_limit
from rulelens.induction.pool import Pool
from rulelens.induction.tree import to_graph
from rulelens.networks.base import Access
from rulelens.networks.problem import Problem
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Graph, Leaf, Rule

# The share of the time for finding rules. The rest is for putting them in order.
_SEARCH_TIME_SHARE = 0.7
# The share of a layer's time for its own tree. The rest is for the trees on the inputs.
_HIDDEN_TREE_TIME_SHARE = 0.3


@dataclass(eq=False, repr=False, kw_only=True)
class Eclaire(Extractor):
    """Rules that are found through each hidden layer on its own (Espinosa Zarlenga, Shams and Jamnik, 2021).

    The source lets its rules vote. Here they form an ordered list, in which the first rule that applies decides.

    Parameters
    ----------
    max_rules : int or None, default 64
        The most rules, the default rule included.
    min_samples_leaf : int, default 2
        The fewest rows in a leaf of any tree, and the fewest that a rule must set right when it joins the list.
        A higher number gives fewer and broader rules.
    max_length, max_conditions, max_terms, exclude, time_limit, seed
        See `Extractor`.

    Attributes
    ----------
    details_ : dict
        ``"unordered_rules"`` is the number of rules that the layers gave, from which the list was made.

    Examples
    --------
    >>> from sklearn.neural_network import MLPClassifier
    >>> X = np.arange(-10.0, 10.0).reshape(20, 1)
    >>> model = MLPClassifier([3], "tanh", solver="lbfgs", random_state=0).fit(X, X[:, 0] > 4)
    >>> Eclaire().fit(model, X, feature_names=["dose"]).rules_.to_frame()["rule"].tolist()
    ['dose > 4', 'otherwise']
    """

    name = "eclaire"

    max_rules: int | None = 64
    min_samples_leaf: int = 2

    @property
    def access(self) -> Access:
        """The first trees are grown on the activations of each hidden layer."""
        return Access.LAYERS

    @property
    def takes_exclude(self) -> bool:
        """The layers get whole rows, and only the second trees are grown on the inputs."""
        return True

    def _validate(self) -> None:
        super()._validate()
        require_whole("min_samples_leaf", self.min_samples_leaf)

    def _extract(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> Graph:
        problem = affordable_rows(problem, self.time_limit, rng)
        inputs = Pool.of(problem)
        rules = self.unordered_rules(problem, inputs, deadline.share(_SEARCH_TIME_SHARE))
        self.details_["unordered_rules"] = len(rules)
        order = Ordering(self.max_rules, self.max_conditions, self.max_length, min_benefit=self.min_samples_leaf)
        return order(rules, inputs, deadline)

    def unordered_rules(self, problem: Problem, inputs: Pool, deadline: Deadline) -> list[Rule]:
        """Return the distinct rules of all layers, which the source would let vote, given the problem's own pool."""
        *hidden_layers, logits = activations(problem)
        # A model without hidden layers has only its logits to go through.
        layers = hidden_layers or [logits]
        rules = []
        for done_count, outputs in enumerate(layers):
            layer_deadline = deadline.share(1 / (len(layers) - done_count))
            rules += self._rules_through(layer_pool(outputs, problem), inputs, layer_deadline)
        return list(dict.fromkeys(rules))

    def _rules_through(self, layer: Pool, inputs: Pool, deadline: Deadline) -> list[Rule]:
        """Return rules on the inputs for the premises of one layer's tree, taking those with most rows first."""
        tree = self._tree(layer, deadline.share(_HIDDEN_TREE_TIME_SHARE))
        labels = [rule.leaf.label for rule in tree.rules()]
        premise_of_row = Evaluator(tree, layer.schema).positions(layer.matrix)

        rules = []
        for premise in np.argsort(-np.bincount(premise_of_row), kind="stable"):
            if deadline.passed:
                break
            is_true = premise_of_row == premise
            explanation = self._tree(inputs.relabelled(is_true, 2), deadline)
            rules += [Rule(literals, Leaf(labels[premise])) for literals, leaf in explanation.rules() if leaf.label]
        return rules

    def _tree(self, pool: Pool, deadline: Deadline) -> Graph:
        budget = rule_limit(self.max_rules, self.max_length)
        max_leaves = None if budget is None else hidden_rule_limit(budget, pool.class_count)
        # One set of categories should not use up a length that is meant for several rules.
        max_test_length = None if self.max_length is None else math.isqrt(self.max_length)
        root = c45_tree(
            pool,
            self.min_samples_leaf,
            DEFAULT_CONFIDENCE,
            max_leaves=max_leaves,
            max_test_length=max_test_length,
            deadline=deadline,
        )
        return to_graph(root)
