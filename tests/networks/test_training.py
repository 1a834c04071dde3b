import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.metrics import r2_score

from rulelens import InputError
from rulelens.networks.mlp import MLP
from rulelens.networks.training.goals import ClassGoal
from rulelens.networks.training.layers import build_module, to_layers
from rulelens.networks.training.optimisation import Learner
from rulelens.networks.training.penalties import Penalty
from rulelens.networks.training.trainer import pick_device, train
from rulelens.networks.training.training_settings import ACTIVATIONS, Architecture, Training
from rulelens.schema import Schema


def fitted(X, y, names=None, classes=None, seed=0, training=None, **architecture):
    schema, matrix = Schema.infer(X, names)
    classes = np.unique(y) if classes is None else classes
    return train(schema, matrix, y, classes, Architecture(**architecture), training or Training(), seed)


def learner_of(module, architecture):
    penalty = Penalty(architecture, np.arange(len(module[0].bag.weight)), "cpu")
    return Learner(module, ClassGoal(np.arange(3), 3, None), penalty, architecture)


def accuracy(network, X, y):
    return np.mean(network.labels(network.schema.encode(X)) == y)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_arrays_compute_what_the_module_does(activation, is_sparse):
    module = build_module([5, 7, 4, 3], is_sparse, Architecture([7, 4], activation, dropout=0.4)).eval()
    for weights in module.parameters():
        torch.nn.init.normal_(weights)
    rows = np.random.default_rng(0).normal(size=(20, 5)).astype(np.float32)
    logits = module(sparse.csr_array(rows) if is_sparse else torch.from_numpy(rows))
    np.testing.assert_allclose(MLP(to_layers(module)).logits(rows), logits.detach().numpy(), atol=1e-4)


def test_a_layer_without_an_array_form_is_named():
    with pytest.raises(NotImplementedError, match="LayerNorm"):
        to_layers(torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.LayerNorm(2)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("width", [6, 400_000], ids=["dense gradient", "sparse gradient"])
def test_a_step_moves_only_the_words_of_the_batch_and_downhill(width):
    architecture = Architecture([])
    module = build_module([width, 3], True, architecture)
    rows = np.zeros((3, width), np.float32)
    rows[0, [0, 2]] = 1, 2
    rows[1, [2, 4]] = 1, 3
    labels = torch.arange(3)
    before = module[0].bag.weight.detach().clone().requires_grad_()
    torch.nn.functional.cross_entropy(torch.from_numpy(rows) @ before, labels).backward()
    learner_of(module, architecture).step(sparse.csr_array(rows), labels)
    assert torch.equal(torch.sign(before - module[0].bag.weight), torch.sign(before.grad))


@pytest.mark.parametrize("width", [6, 400_000], ids=["dense gradient", "sparse gradient"])
def test_a_batch_of_empty_texts_moves_no_word(width):
    module = build_module([width, 3], True, Architecture([]))
    before = module[0].bag.weight.detach().clone()
    learner_of(module, Architecture([])).step(sparse.csr_array((3, width), dtype=np.float32), torch.arange(3))
    assert torch.equal(before, module[0].bag.weight)


def test_it_trains_where_the_caller_has_turned_gradients_off():
    X = np.array([[0.0], [1], [5], [6]])
    y = np.array([0, 0, 1, 1])
    for gradients_off in torch.no_grad, torch.inference_mode:
        with gradients_off():
            assert accuracy(fitted(X, y), X, y) == 1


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
    state = torch.get_rng_state()
    threads = torch.get_num_threads()
    weights = []
    for seed, count in ((0, 1), (0, 3), (1, 3)):
        torch.set_num_threads(count)
        weights.append(fitted(X, y, seed=seed, dropout=0.2, training=Training(max_epochs=3)).mlp.layers[0].weights)
        assert torch.get_num_threads() == count
    torch.set_num_threads(threads)
    assert np.array_equal(weights[0], weights[1])
    assert not np.array_equal(weights[0], weights[2])
    assert torch.equal(state, torch.get_rng_state())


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
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    assert pick_device("auto") == device


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_a_missing_device_is_named(device):
    with pytest.raises(InputError, match=device):
        pick_device(device)


def test_a_network_beyond_memory_is_refused():
    with pytest.raises(InputError, match=r"GB of memory.*choose a smaller architecture"):
        fitted(np.eye(2), np.arange(2), hidden=[10**7, 10**7])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("layout", "width"), [(np.asarray, 30), (sparse.csr_array, 30), (sparse.csr_array, 12_000)])
def test_it_trains_on_a_gpu(layout, width):
    X = np.zeros((2000, width))
    X[:, :30] = np.random.default_rng(0).random((2000, 30)) < 0.2
    y = X[:, :2].max(axis=1).astype(int)
    X = layout(X)
    networks = [fitted(X, y, dropout=0.1, training=Training(device="cuda")) for _ in range(2)]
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
    module = build_module([3, 2, 1], is_sparse, Architecture([2]))
    for weights in module.parameters():
        torch.nn.init.constant_(weights, -2)

    def added(**penalty):
        return Penalty(Architecture(**penalty), np.array([0, 1, 1]), "cpu").add_to(torch.zeros(()), module).item()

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


def test_a_penalty_trains_a_layer_whose_gradient_is_otherwise_sparse():
    architecture = Architecture([], column_penalty=0.01)
    module = build_module([400_000, 3], True, architecture)
    before = module[0].bag.weight.detach().clone()
    learner_of(module, architecture).step(sparse.eye_array(3, 400_000, dtype=np.float32, format="csr"), torch.arange(3))
    assert torch.equal(torch.sign(before - module[0].bag.weight)[3:99], torch.sign(before)[3:99])
