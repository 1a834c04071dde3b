from itertools import product

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import rulelens
from rulelens.extractors import BDT, DeepRED
from rulelens.networks.base import MLPNetwork
from rulelens.networks.mlp import MLP, Layer
from rulelens.rules.simplify import simplify
from rulelens.schema import Schema

PUBLISHED = {"max_rules": None, "first_depth": 5, "depth": 3, "all_rows": True}
STARTS = [{"build_first": False, "del_last": False}, {"del_last": False}, {"del_last": True}]
BITS = np.array(list(product([0.0, 1.0], repeat=4)))

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")


def xor_network(extra_layers=0):
    """x0 XOR x1, from a neuron for OR and one for AND; x2 and x3 count for nothing."""
    gates = Layer(np.array([[20.0, 20], [20, 20], [0, 0], [0, 0]]), np.array([-10.0, -30]), "sigmoid")
    copies = [Layer(20 * np.eye(2), np.full(2, -10.0), "sigmoid")] * extra_layers
    output = Layer(np.array([[0.0, 10], [0, -10]]), np.array([0.0, -5]))
    return MLPNetwork(Schema.infer(BITS)[0], np.array(["same", "differ"]), MLP([gates, *copies, output]))


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("settings", [{}, PUBLISHED])
@pytest.mark.parametrize("extra_layers", [0, 4])
def test_xor_is_recovered_at_any_depth(start, settings, extra_layers):
    rules = rulelens.extract(xor_network(extra_layers), BITS, "deepred", **start, **settings)
    assert rules.predict(BITS).tolist() == np.where(BITS[:, 0] == BITS[:, 1], "same", "differ").tolist()
    assert (rules.graph.features, rules.size.rule_count) == ([0, 1], 4)


@pytest.mark.parametrize(("del_last", "layers"), [(False, [4, 3, 2, 1, 0]), (True, [4, 2, 1, 0])])
def test_the_fidelity_is_logged_after_each_substitution(del_last, layers, people):
    fitted = DeepRED(del_last=del_last, **PUBLISHED).fit(people.model, people.X)
    assert [key for key in fitted.details_ if "fidelity" in key] == [f"fidelity_layer_{layer}" for layer in layers]
    assert fitted.details_["fidelity_layer_4"] == 1
    assert fitted.details_["fidelity_layer_0"] == rulelens.evaluate(fitted.rules_, people.model, people.X).fidelity
    assert fitted.details_["tests_layer_0"] == len(fitted.rules_.graph.conditions)
    assert simplify(fitted.rules_.graph).rule_count == fitted.rules_.size.rule_count


def test_the_half_start_is_refused_for_three_classes(people):
    with pytest.raises(rulelens.NotApplicableError, match=r"two classes only.*has 3.*build_first=True"):
        DeepRED(build_first=False).fit(people.model, people.X)


def test_a_network_without_hidden_layers(people):
    X = people.X[["age", "score"]]
    model = LogisticRegression().fit(X, X["age"] > 40)
    assert rulelens.evaluate(rulelens.extract(model, X, "deepred"), model, X).fidelity > 0.98


def test_ten_classes_beat_the_published_form_within_the_budget():
    X, y = load_digits(return_X_y=True)
    model = MLPClassifier((32, 16), learning_rate_init=0.01, tol=0.01, random_state=0).fit(X[::2] / 16, y[::2])
    rules, published = (rulelens.extract(model, X[::2] / 16, "deepred", **settings) for settings in ({}, PUBLISHED))
    fidelity, baseline = (rulelens.evaluate(each, model, X[1::2] / 16).fidelity for each in (rules, published))
    assert rules.size.rule_count <= 256
    assert fidelity > max(0.7, baseline)


def test_a_large_table_is_sampled_but_all_its_rows_are_counted(people, monkeypatch):
    monkeypatch.setattr("rulelens.extractors.layerwise._MAX_ROWS", 200)
    rules = rulelens.extract(people.model, people.X, "deepred")
    assert rules.support.counts.sum() == len(people.X)
    assert rulelens.evaluate(rules, people.model, people.X).fidelity > 0.6


@pytest.mark.parametrize("method", [DeepRED, BDT])
@pytest.mark.parametrize("kind", ["convolution", "skip"])
def test_an_unreadable_layer_is_refused_with_the_methods_that_fit(method, kind):
    import torch

    torch.manual_seed(0)

    class Skip(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner, self.outer = torch.nn.Linear(4, 4), torch.nn.Linear(4, 2)

        def forward(self, x):
            return self.outer(x + self.inner(x).relu())

    layers = [torch.nn.Unflatten(1, (1, 4)), torch.nn.Conv1d(1, 1, 3), torch.nn.Flatten()]
    with pytest.raises(
        rulelens.NotApplicableError, match=r"needs the model's layers.*These methods fit: distill, cart"
    ):
        method().fit(Skip() if kind == "skip" else torch.nn.Sequential(*layers), BITS)


@pytest.mark.parametrize("setting", [{"depth": 0}, {"first_depth": 1.5}, {"del_last": "yes"}])
def test_bad_settings_are_named(setting):
    with pytest.raises(rulelens.InputError, match=next(iter(setting))):
        DeepRED(**setting).fit(xor_network(), BITS)
