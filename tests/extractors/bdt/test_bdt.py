"""BDT against a neuron worked out by hand, and its proofs against enumeration."""

import math
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import rulelens
from rulelens.extractors import BDT
from rulelens.extractors.bdt.bounds import bound
from rulelens.extractors.bdt.cubes import InputSpace
from rulelens.extractors.bdt.relaxation import enclose
from rulelens.networks.base import MLPNetwork
from rulelens.networks.design import Design
from rulelens.networks.mlp import ACTIVATIONS, MLP, Layer
from rulelens.networks.problem import Problem
from rulelens.rules.conditions import InSet, Literal, Threshold
from rulelens.rules.evaluator import holds
from rulelens.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning", "error::RuntimeWarning")

WEIGHTS = np.array([-0.25, 0.65, -0.48, 0.72])
BITS = pd.DataFrame(product([0, 1], repeat=4), columns=["I1", "I2", "I3", "I4"])
DISCRETE = pd.DataFrame(
    product([0, 1], [-2, -1, 0, 1, math.nan], ["a", "b", "c", None], ["u", "v"]),
    columns=["bit", "step", "kind", "side"],
)
MIXED = DISCRETE.merge(pd.DataFrame({"x": [*np.linspace(-1.5, 2.5, 33), math.nan]}), how="cross")


def random_network(frame, activation, seed, sizes=(5, 4, 3)):
    rng = np.random.default_rng(seed)
    schema, rows = Schema.infer(frame)
    design = Design(schema)
    shapes = list(pairwise([design.width, *sizes]))
    layers = [Layer(rng.normal(size=shape), rng.normal(size=shape[1]), activation) for shape in shapes[:-1]]
    last = rng.normal(size=shapes[-1])
    # Centred logits, so that no class takes every row.
    mean = MLP([*layers, Layer(last, np.zeros(sizes[-1]))]).logits(design.expand(rows)).mean(axis=0)
    return MLPNetwork(schema, np.arange(sizes[-1]), MLP([*layers, Layer(last, -mean)]))


def labels(network, frame):
    return network.labels(network.schema.encode(frame))


def proven(rules, frame):
    return rules.to_frame()["proven"].to_numpy()[rules.evaluator.positions(rules.schema.encode(frame))]


@pytest.fixture(scope="module")
def neuron():
    model = LogisticRegression().fit(BITS, BITS["I1"])
    model.coef_ = WEIGHTS[None]
    model.intercept_ = np.array([-1.0])
    return model


def test_the_example_neurons_bounds():
    space = InputSpace(Design(Schema.infer(BITS)[0]))
    least, spans = space.minimise(WEIGHTS[:, None], space.cube([]))
    assert [least[0] - 1, least[0] + spans.sum() - 1] == pytest.approx([-1.73, 0.37])


@pytest.mark.parametrize("options", [{"form": "neurons"}, {"guided": False}, {}])
def test_the_example_neuron_fires_on_one_rule(neuron, options):
    frame = rulelens.extract(neuron, BITS, "bdt", **options).to_frame()
    (rule,) = frame.loc[frame["label"] == 1, "rule"]
    assert set(rule.split(" AND ")) == {"I2 > 0", "I4 > 0", "I3 <= 0"}
    assert not options or rule == "I4 > 0 AND I2 > 0 AND I3 <= 0"  # Unguided, the largest weight comes first.
    assert frame["proven"].tolist() == ["form" not in options] * 4


@pytest.mark.parametrize("options", [{"form": "neurons"}, {"guided": False}])
def test_delta_prunes_and_errs_only_within_its_margin(options):
    bits = pd.DataFrame(product([0, 1], repeat=8)).add_prefix("b")
    network = random_network(bits, "identity", 0, sizes=(2,))
    lead = np.abs(np.diff(network.logits(bits.to_numpy(float))))[:, 0]
    counts = []
    for delta in 0, 0.5, 2:
        rules = rulelens.extract(network, bits, "bdt", delta=delta, **options)
        wrong = rules.predict(bits) != labels(network, bits)
        assert (lead[wrong] < delta).all()
        assert not proven(rules, bits)[wrong].any()
        counts.append(rules.size.rule_count)
    assert counts[0] > counts[1] > counts[2]


@pytest.mark.parametrize("seed", range(3))
def test_the_neurons_trees_compose_to_a_network_of_threshold_units(seed):
    soft = random_network(DISCRETE, "sigmoid", seed)
    steep = [Layer(1e6 * layer.weights, 1e6 * layer.bias, layer.activation) for layer in soft.mlp.layers[:-1]]
    network = MLPNetwork(soft.schema, soft.classes, MLP([*steep, soft.mlp.layers[-1]]))
    rules = rulelens.extract(network, DISCRETE, "bdt", form="neurons")
    assert rules.size.rule_count > 4
    assert rules.predict(DISCRETE).tolist() == labels(network, DISCRETE).tolist()


@pytest.mark.parametrize("activation", ACTIVATIONS)
@given(low=st.floats(-40, 40), width=st.sampled_from([0, 1e-12, 1e-3, 0.3, 2, 9, 70]))
def test_two_lines_enclose_each_activation(activation, low, width):
    below, above = enclose(activation, np.array([low]), np.array([low + width]))
    z = np.linspace(low, low + width, 2001)
    values = ACTIVATIONS[activation].apply(z)
    assert (below.slope * z + below.offset <= values + 1e-9).all()
    assert (values <= above.slope * z + above.offset + 1e-9).all()


tests = st.builds(Threshold, st.sampled_from([0, 1, 4]), st.sampled_from([-1, 0, 0.5, math.inf]), st.booleans())
tests |= st.builds(InSet, st.sampled_from([2, 3]), st.sampled_from([(), (0,), (1,), (0, 1)]), st.booleans())


@settings(max_examples=150)
@given(
    st.sampled_from(list(ACTIVATIONS)),
    st.integers(0, 99),
    st.lists(st.builds(Literal, tests, st.booleans()), max_size=4),
)
def test_bounds_hold_on_every_row_of_a_cube(activation, seed, literals):
    network = random_network(MIXED, activation, seed)
    rows = network.schema.encode(MIXED)
    space = InputSpace(network.design)
    for test, outcome in literals:
        rows = rows[holds(test, rows, network.schema) == outcome]
    cube = space.cube(literals)
    assert space.is_empty(cube) == (len(rows) == 0)
    if len(rows):
        found = bound(network.mlp, space, cube)
        logits = network.logits(network.design.expand(rows))
        assert found.lead <= (logits[:, found.label] - np.delete(logits, found.label, axis=1).max(axis=1)).min() + 1e-9


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("guided", [True, False])
def test_a_discrete_network_is_proven_everywhere_from_a_few_rows(activation, guided):
    network = random_network(DISCRETE, activation, 1)
    rules = rulelens.extract(network, DISCRETE[::7], "bdt", guided=guided)
    assert rules.to_frame()["proven"].all()
    assert rules.predict(DISCRETE).tolist() == labels(network, DISCRETE).tolist()


@pytest.mark.parametrize("activation", ["relu", "tanh", "gelu"])
@pytest.mark.parametrize(
    "budget", [{"max_rules": None}, {"max_rules": 30}, {"max_length": 30}, {"max_conditions": 3}, {"delta": 0.3}]
)
def test_proofs_hold_at_any_budget_and_open_cubes_are_estimated(activation, budget):
    network = random_network(MIXED, activation, 2)
    fitted = BDT(max_cubes=500, **budget).fit(network, MIXED[::11])
    sure = proven(fitted.rules_, MIXED)
    assert 0 < sure.mean() < 1
    assert (fitted.predict(MIXED) == labels(network, MIXED))[sure].all()
    assert fitted.details_["cubes"] <= 500
    assert fitted.details_["proven_share"] == pytest.approx(sure[::11].mean())
    assert fitted.rules_.to_frame()["conditions"].max() <= budget.get("max_conditions", 99)


def test_a_spike_between_the_rows_is_not_proven_away():
    X = pd.DataFrame({"x": [0.0, 0.1, 0.2, 0.9, 2.5, 3.0]})
    hidden = Layer(np.ones((1, 4)), -np.array([0.5, 0.501, 0.502, 2]), "relu")
    output = Layer(np.outer([2000, -4000, 2000, 10], [0, 1]), np.array([0.0, -1]))
    rules = rulelens.extract(
        MLPNetwork(Schema.infer(X)[0], np.arange(2), MLP([hidden, output])), X, "bdt", max_rules=None
    )
    probes = pd.DataFrame({"x": [0.3, 0.501, 0.7]})
    assert (rules.predict(probes).tolist(), proven(rules, probes).all()) == ([0, 1, 0], True)


def test_proofs_hold_for_the_users_own_pipeline(people):
    rules = rulelens.extract(people.model, people.X, "bdt", max_cubes=1500)
    rng = np.random.default_rng(0)
    anywhere = pd.DataFrame({name: rng.choice(column, 20_000) for name, column in people.X.items()})
    sure = proven(rules, anywhere)
    assert anywhere[sure].isna().any().to_dict() == people.X.isna().any().to_dict()
    assert (rules.predict(anywhere) == people.model.predict(anywhere))[sure].all()
    assert "Proven: the network gives the class to every row" in rules.to_text()


def test_a_lead_within_the_error_of_reading_the_model_proves_nothing():
    class Misread(MLPNetwork):
        def _answers(self, matrix):
            return super()._answers(matrix + 0.003)

    X = pd.DataFrame({"x": np.linspace(-1, 1, 20)})
    network = Misread(Schema.infer(X)[0], np.arange(2), MLP([Layer(np.array([[0.0, 1]]), np.zeros(2))]))
    rules = BDT(max_rules=None, max_cubes=200).fit_problem(Problem.of(network, X)).rules_
    probes = pd.DataFrame({"x": np.linspace(-1, 1, 4001)})
    assert proven(rules, probes).mean() > 0.9
    assert (rules.predict(probes) == labels(network, probes))[proven(rules, probes)].all()


def test_rows_beyond_a_stored_networks_ranges_prove_nothing_there():
    network = random_network(MIXED, "relu", 3)
    far = MIXED[::11].assign(x=np.linspace(5, 40, len(MIXED[::11])))
    rules = rulelens.extract(network, pd.concat([MIXED[::11], far]), "bdt", max_cubes=300, max_rules=None)
    assert (rules.predict(MIXED) == labels(network, MIXED))[proven(rules, MIXED)].all()
    outside = [
        rule
        for rule in rules.graph.rules()
        if any(c.feature == 4 and yes and not c.missing and c.value > 2.5 for c, yes in rule.literals)
    ]
    assert outside
    assert not any(rule.leaf.proven for rule in outside)


def test_rules_say_estimated_when_none_is_proven(posts):
    rules = rulelens.extract(posts.model, posts.X, "bdt", feature_names=posts.names, max_rules=3, max_cubes=1)
    assert not rules.to_frame()["proven"].any()
    assert rules.to_text().count("(estimated)") == 3


@pytest.mark.parametrize("setting", [{"form": "layers"}, {"delta": -1}, {"max_cubes": 0}])
def test_bad_settings_are_named(setting, neuron):
    with pytest.raises(rulelens.InputError, match=next(iter(setting))):
        BDT(**setting).fit(neuron, BITS)
