import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import rulelens
from rulelens._core.deadline import Deadline
from rulelens.extractors import Eclaire
from rulelens.extractors.eclaire.ordering import Ordering
from rulelens.induction.pool import Pool
from rulelens.networks.base import MLPNetwork
from rulelens.networks.mlp import MLP, Layer
from rulelens.networks.problem import Problem
from rulelens.rules.budgets import broken_budget
from rulelens.rules.conditions import Literal, Threshold
from rulelens.rules.evaluator import Evaluator
from rulelens.rules.graph import Leaf, Rule
from rulelens.schema import Schema


def xor(rows):
    return ((rows[:, 0] > 0.5) ^ (rows[:, 1] > 0.5)).astype(int)


@pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")
def test_the_hidden_layers_reveal_xor_where_a_tree_on_the_inputs_finds_nothing():
    train, test = np.random.default_rng(0).random((2, 800, 10))
    schema, rows = Schema.infer(train)
    # The first layer reads two bits, the second holds their OR and their AND, and the last takes one from the other.
    bits = Layer(200 * np.eye(10, 2), np.full(2, -100.0), "tanh")
    gates = Layer(np.full((2, 2), 5.0), np.array([5.0, -5.0]), "tanh")
    output = Layer(np.array([[0.0, 1.0], [0.0, -1.0]]), np.array([0.0, -1.0]))
    problem = Problem(MLPNetwork(schema, np.arange(2), MLP([bits, gates, output])), rows)

    fitted = Eclaire().fit_problem(problem)
    assert np.mean(fitted.predict(test) == xor(test)) > 0.98
    assert fitted.rules_.form == "list"
    assert fitted.rules_.size.rule_count <= 4 <= fitted.details_["unordered_rules"]
    assert np.mean(rulelens.extract(xor, train, "c45").predict(test) == xor(test)) < 0.7


def test_a_model_without_hidden_layers_is_explained_through_its_logits():
    X = np.arange(40.0).reshape(40, 1)
    model = LogisticRegression().fit(X, X[:, 0] > 29)
    rules = rulelens.extract(model, X, "eclaire", feature_names=["dose"])
    assert rules.to_frame()[["rule", "label"]].to_numpy().tolist() == [["dose > 29", True], ["otherwise", False]]
    with pytest.raises(rulelens.InputError, match="min_samples_leaf must be"):
        rulelens.extract(model, X, "eclaire", min_samples_leaf=0)


def above(feature, holds=True):
    return Literal(Threshold(feature, 0.5), holds)


def pool_of(rows, labels):
    schema, matrix = Schema.infer(rows)
    return Pool(matrix, schema, labels, 3)


def test_an_exception_comes_first_and_needless_parts_go():
    rows = np.random.default_rng(0).random((400, 4))
    labels = np.where(rows[:, 0] > 0.5, np.where(rows[:, 1] > 0.5, 2, 1), 0)
    rules = [
        Rule((above(0), above(2)), Leaf(1)),
        Rule((above(3),), Leaf(2)),
        Rule((above(0), above(1), above(3, holds=False)), Leaf(2)),
    ]
    graph = Ordering(None, None, None, min_benefit=2)(rules, pool_of(rows, labels), Deadline())
    assert list(graph.rules()) == [Rule((above(0), above(1)), Leaf(2)), Rule((above(0),), Leaf(1)), Rule((), Leaf(0))]


budgets = st.none() | st.integers(1, 6)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 1000), budgets, budgets, budgets)
def test_any_rules_give_a_list_within_the_budgets_and_no_worse_than_a_default(seed, max_rules, max_conditions, length):
    rng = np.random.default_rng(seed)
    rows = rng.random((100, 5))
    pool = pool_of(rows, (rows[:, :3] + 0.3 * rng.random((100, 3))).argmax(axis=1))
    rules = []
    for label in rng.integers(3, size=rng.integers(12)).tolist():
        features = rng.permutation(5)[: rng.integers(5)].tolist()
        rules.append(Rule(tuple(above(feature, bool(rng.integers(2))) for feature in features), Leaf(label)))

    graph = Ordering(max_rules, max_conditions, length, min_benefit=1)(rules, pool, Deadline())
    assert broken_budget(graph, max_rules, max_conditions, 1, length) is None
    right_count = np.sum(Evaluator(graph, pool.schema).labels(pool.matrix) == pool.labels)
    assert right_count >= np.bincount(pool.labels).max() + graph.rule_count - 1
    for literals, leaf in list(graph.rules())[:-1]:
        assert any(leaf == given.leaf and set(literals) <= set(given.literals) for given in rules)
