import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from rulelens import InputError
from rulelens.networks.mlp import MLP
from rulelens.networks.training.device import Device, pick_device
from rulelens.networks.training.examples import Examples
from rulelens.networks.training.goals import ClassGoal, NumberGoal
from rulelens.networks.training.layers import ForwardPass, Inputs, Weights
from rulelens.networks.training.optimisation import Learner
from rulelens.networks.training.penalties import Penalty
from rulelens.networks.training.trainer import train
from rulelens.networks.training.training_settings import ACTIVATIONS, Architecture, Training
from rulelens.schema import Schema

CPU = Device("cpu")
# The second is torch's name for the CPU, and so takes the path of a GPU.
DEVICES = [
    "cpu",
    "cpu:0",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def fitted(X, y, names=None, classes=None, seed=0, training=None, **architecture):
    schema, matrix = Schema.infer(X, names)
    classes = np.unique(y) if classes is None else classes
    return train(schema, matrix, y, classes, Architecture(**architecture), training or Training(), seed)


def learn(rows, goal, architecture, steps, device="cpu", features=None, sample_weight=None):
    """Return the layers before and after some steps on all the rows."""
    device = Device(device)
    rng = np.random.default_rng(0)
    widths = [rows.shape[1], *architecture.hidden, 1 if isinstance(goal, NumberGoal) else 3]
    weights = Weights.initial(widths, sparse.issparse(rows), device, rng)
    before = weights.to_layers(architecture.activation, device)
    penalty = Penalty(architecture, np.arange(rows.shape[1]) if features is None else features, device)
    examples = Examples(rows, goal.targets, sample_weight, penalty.is_on, device)
    learner = Learner(weights, goal, penalty, architecture, device, rng)
    for _ in range(steps):
        learner.step(examples.take(np.arange(rows.shape[0])))
    return before, weights.to_layers(architecture.activation, device)


def accuracy(network, X, y):
    return np.mean(network.labels(network.schema.encode(X)) == y)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_arrays_compute_what_training_does(activation, layout):
    rng = np.random.default_rng(0)
    weights = Weights.initial([5, 7, 4, 3], layout is not np.asarray, CPU, rng)
    weights.vector += rng.normal(size=len(weights.vector))
    rows = rng.normal(size=(20, 5)).astype(np.float32)
    outputs = ForwardPass(weights, Inputs(layout(rows)), activation, np).outputs
    np.testing.assert_allclose(MLP(weights.to_layers(activation, CPU)).logits(rows), outputs, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("activation", "is_number", "penalty"), [("relu", False, 0), ("tanh", True, 0.01), ("sigmoid", False, 0.01)]
)
def test_the_steps_are_those_of_torchs_autograd_and_optimisers(device, layout, activation, is_number, penalty):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 5)).astype(np.float32)
    counts = rng.uniform(1, 3, 40)
    goal = NumberGoal(rng.normal(size=40), counts) if is_number else ClassGoal(np.arange(40) % 3, 3, counts)
    architecture = Architecture(
        [7, 4], activation, weight_decay=0.3, weight_penalty=penalty, column_penalty=2 * penalty
    )
    before, after = learn(layout(rows), goal, architecture, 5, device, np.array([0, 1, 2, 2, 2]), counts)

    matrices = [torch.tensor(layer.weights, requires_grad=True) for layer in before]
    biases = [torch.tensor(layer.bias, requires_grad=True) for layer in before]
    by_adagrad = [] if layout is np.asarray else matrices[:1]
    optimisers = [torch.optim.AdamW(matrices[len(by_adagrad) :] + biases, 0.01, (0.9, 0.99), weight_decay=0.3)]
    optimisers += [torch.optim.Adagrad([matrix], 0.01) for matrix in by_adagrad]
    for _ in range(5):
        outputs = torch.tensor(rows).double() @ matrices[0] + biases[0]
        for matrix, bias in zip(matrices[1:], biases[1:], strict=True):
            outputs = getattr(torch, activation)(outputs) @ matrix + bias
        targets = torch.tensor(goal.targets)
        if is_number:
            losses = (outputs[:, 0] - targets) ** 2
        else:
            losses = torch.nn.functional.cross_entropy(outputs, targets, reduction="none")
        loss = losses @ torch.tensor(counts / counts.sum()) + penalty * sum(matrix.abs().sum() for matrix in matrices)
        loss += 2 * penalty * (matrices[0][0].norm() + matrices[0][1].norm() + 3**0.5 * matrices[0][2:].norm())
        loss.backward()
        for matrix in by_adagrad:
            matrix.data *= 1 - 0.01 * 0.3
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
    for layer, matrix, bias in zip(after, matrices, biases, strict=True):
        np.testing.assert_allclose(layer.weights, matrix.detach(), atol=1e-5)
        np.testing.assert_allclose(layer.bias, bias.detach(), atol=1e-5)


def test_the_gradients_under_dropout_are_those_of_the_thinned_network():
    rng = np.random.default_rng(0)
    weights = Weights([3, 4, 2], rng.normal(size=26))
    inputs = Inputs(rng.normal(size=(6, 3)))
    factors = rng.choice([0, 2.0], (6, 4))

    def forward():
        return ForwardPass(weights, inputs, "tanh", np, lambda shape: factors)

    by_matrix, _ = forward().backward(np.ones((6, 2)))
    total = forward().outputs.sum()
    weights.matrices[0][1, 2] += 1e-7
    assert by_matrix[0][1, 2] == pytest.approx((forward().outputs.sum() - total) / 1e-7, rel=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("words", [[], [0, 2, 4]], ids=["empty texts", "three words"])
def test_a_step_moves_only_the_words_of_the_batch(device, words):
    rows = np.zeros((3, 6), np.float32)
    rows[0, words] = 1
    before, after = learn(sparse.csr_array(rows), ClassGoal(np.arange(3), 3, None), Architecture([]), 1, device)
    assert np.flatnonzero((before[0].weights != after[0].weights).any(axis=1)).tolist() == words


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_it_learns_in_original_units_with_categories_and_gaps(activation):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "time": 1.7e9 + rng.uniform(-50, 50, 1000),
            "kind": rng.choice(["a", "b"], 1000),
            "tiny": np.where(rng.random(1000) < 0.1, np.nan, rng.normal(0, 1e-9, 1000)),
            "constant": 5.0,
        }
    )
    y = np.where(X["tiny"].isna(), 2, (X["time"] > 1.7e9) ^ (X["kind"] == "a"))
    network = fitted(X[:800], y[:800], activation=activation)
    assert accuracy(network, X[800:], y[800:]) > 0.95
    assert accuracy(network, X[800:].assign(constant=1e6), y[800:]) > 0.95


def test_sparse_rows_are_never_made_dense():
    rng = np.random.default_rng(0)
    count = 20_000
    width = 200_000  # Dense, the rows would take 32 GB.
    y = rng.integers(0, 4, count)
    words = np.column_stack([y * 5 + rng.integers(0, 5, count), rng.integers(20, width, (count, 3))])
    X = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(count + 1) * 4), (count, width))
    network = fitted(X[:-500], y[:-500], hidden=[8], training=Training(max_epochs=3))
    assert accuracy(network, X[-500:], y[-500:]) > 0.95


def test_full_and_large_columns_beside_sparse_ones_are_scaled():
    rng = np.random.default_rng(0)
    year = rng.integers(2000, 2010, 2000)
    gain = (rng.random(2000) < 0.2) * 1e5
    X = sparse.csr_array(np.column_stack([year, gain, rng.random((2000, 20)) < 0.1]))
    y = np.where(gain > 0, 2, year > 2004)
    assert accuracy(fitted(X[:1500], y[:1500]), X[1500:], y[1500:]) > 0.97


def test_a_column_of_many_categories_trains():
    codes = np.tile(np.arange(1200), 6)
    X = pd.DataFrame({"shop": codes.astype(str), "size": np.arange(len(codes)) % 7})
    y = codes % 2
    assert accuracy(fitted(X, y, hidden=[8]), X, y) > 0.95


@pytest.mark.parametrize(
    "X",
    [
        np.random.default_rng(0).normal(size=(300, 200)),
        sparse.csr_array(np.random.default_rng(0).random((300, 12_000)) < 0.01, dtype=float),
    ],
    ids=["dense", "sparse"],
)
def test_the_seed_alone_decides_the_weights(X):
    y = np.arange(300) % 3
    weights = []
    for seed, count in ((0, 1), (0, 3), (1, 3)):
        with threadpool_limits(count):
            network = fitted(X, y, seed=seed, dropout=0.2, training=Training(max_epochs=3))
        weights.append(network.mlp.layers[0].weights)
    assert np.array_equal(weights[0], weights[1])
    assert not np.array_equal(weights[0], weights[2])


def test_training_stops_when_it_no_longer_helps(monkeypatch):
    steps = []
    step = Learner.step
    monkeypatch.setattr(Learner, "step", lambda *arguments: steps.append(step(*arguments)))
    rng = np.random.default_rng(0)
    fitted(rng.normal(size=(1000, 5)), rng.integers(0, 2, 1000))
    assert len(steps) < 1000  # 500 epochs are 8,500 steps.


def test_a_class_that_the_rows_lack_keeps_its_output():
    X = np.array([[0.0], [1], [5], [6]])
    y = np.array([0, 0, 2, 2])
    network = fitted(X, y, classes=np.array(["a", "b", "c"]))
    assert network.probabilities(X).shape == (4, 3)
    assert accuracy(network, X, y) == 1


@pytest.mark.parametrize(("available", "device"), [(True, "cuda"), (False, "cpu")])
def test_auto_takes_a_gpu_when_there_is_one(monkeypatch, available, device):
    monkeypatch.setattr(shutil, "which", lambda program: program)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    assert pick_device("auto") == device


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_a_missing_device_is_named(device):
    with pytest.raises(InputError, match=device):
        pick_device(device)


def test_a_network_beyond_memory_is_refused():
    with pytest.raises(InputError, match=r"GB of memory.*choose a smaller architecture"):
        fitted(np.eye(2), np.arange(2), hidden=[10**7, 10**7])


@pytest.mark.parametrize("device", DEVICES[1:])
@pytest.mark.parametrize(("layout", "width"), [(np.asarray, 30), (sparse.csr_array, 30), (sparse.csr_array, 12_000)])
def test_it_trains_on_a_torch_device(device, layout, width):
    X = np.zeros((2000, width))
    X[:, :30] = np.random.default_rng(0).random((2000, 30)) < 0.2
    y = X[:, :2].max(axis=1).astype(int)
    X = layout(X)
    networks = [fitted(X, y, dropout=0.1, training=Training(device=device)) for _ in range(2)]
    assert accuracy(networks[0], X, y) > 0.98
    assert np.array_equal(*(network.mlp.layers[0].weights for network in networks))


def test_weights_decide_between_rows_that_contradict_each_other():
    X = np.repeat([[0.0], [1.0]], 60, axis=0)
    y = np.tile([0, 0, 1], 40)
    schema, matrix = Schema.infer(X)
    # The rarer class weighs five times as much where the feature is 1, and so is the heavier one there.
    weights = np.where((y == 1) & (X[:, 0] == 1), 5e6, 1e6)
    network = train(schema, matrix, y, np.array([0, 1]), Architecture([4]), Training(max_epochs=60), 0, weights)
    assert network.labels(matrix[[0, -1]]).tolist() == [0, 1]


def regressor(X, y, weights=None, epochs=40, **architecture):
    schema, matrix = Schema.infer(X)
    settings = (Architecture(**{"hidden": [16]} | architecture), Training(max_epochs=epochs))
    return train(schema, matrix, y, np.array(["amount"]), *settings, 0, weights, gives_number=True)


@pytest.mark.parametrize(
    ("layout", "unit", "offset"), [(np.asarray, 1e-30, 0), (np.asarray, 1, 1.7e9), (sparse.csr_array, 1e6, 0)]
)
def test_a_skewed_number_is_learnt_in_its_own_units(layout, unit, offset):
    X = np.random.default_rng(0).random((500, 3))
    y = offset + unit * np.exp(4 * X[:, 0] + X[:, 1])
    network = regressor(layout(X[:400]), y[:400])
    assert r2_score(y[400:], network.numbers(network.schema.encode(layout(X[400:])))) > 0.95


def test_a_number_is_the_weighted_mean_of_rows_that_contradict_each_other():
    X = np.repeat([[0.0], [1.0]], 20, axis=0)
    y = np.tile([100.0, 200.0], 20)
    weights = np.where((y == 200) & (X[:, 0] == 1), 9.0, 1.0)
    network = regressor(X, y, weights, epochs=100, learning_rate=0.03)
    assert network.numbers(X[[0, -1]]) == pytest.approx([150, 190], abs=3)


def test_training_rows_of_one_number_are_refused():
    with pytest.raises(InputError, match="the target is the same in all the rows"):
        regressor(np.eye(3), np.full(3, 7.0))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_penalties_have_their_known_values(is_sparse):
    weights = Weights.initial([3, 2, 1], is_sparse, CPU, np.random.default_rng(0))
    for values in weights.matrices + weights.biases:
        values[:] = -2

    def added(**penalty):
        return Penalty(Architecture(**penalty), np.array([0, 1, 1]), CPU).value(weights)

    assert added() == 0
    assert added(weight_penalty=0.5) == 0.5 * 8 * 2
    assert added(column_penalty=0.5) == pytest.approx(0.5 * (np.sqrt(2 * 4) + np.sqrt(2) * np.sqrt(4 * 4)))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("penalty", ["weight_penalty", "column_penalty"])
def test_a_penalty_silences_the_columns_that_say_nothing(layout, penalty):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5))
    network = regressor(layout(X), X[:, 0] + rng.normal(0, 0.3, 400), epochs=25, learning_rate=0.1, **{penalty: 0.03})
    useful, *useless = np.linalg.norm(network.mlp.layers[0].weights, axis=1)
    assert max(useless) < 0.1 * useful
    assert r2_score(X[:, 0], network.numbers(network.schema.encode(layout(X)))) > 0.95


def test_a_penalty_also_pulls_at_the_words_that_a_batch_lacks():
    rows = sparse.eye_array(3, 100, dtype=np.float32, format="csr")
    before, after = learn(rows, ClassGoal(np.arange(3), 3, None), Architecture([], column_penalty=0.01), 1)
    assert np.array_equal(np.sign(before[0].weights - after[0].weights)[3:], np.sign(before[0].weights)[3:])
