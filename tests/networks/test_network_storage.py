import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from rulelens import InputError
from rulelens.networks import storage
from rulelens.networks.base import MLPNetwork
from rulelens.networks.mlp import MLP, Layer
from rulelens.networks.storage import load_network, save_network
from rulelens.schema import Schema

X = pd.DataFrame({"věk": [1.5, np.nan, 3], "job": ["a", "b", "a"]})


@pytest.fixture
def network():
    rng = np.random.default_rng(0)
    layers = [Layer(rng.normal(size=(5, 4)).T, rng.normal(size=5), "tanh"), Layer(np.eye(5, 2), np.array([0.5, 1]))]
    return MLPNetwork(Schema.infer(X)[0], np.array([3, 7]), MLP(layers))


def test_a_stored_network_answers_exactly_as_before(network, tmp_path):
    save_network(network, tmp_path / "n.safetensors")
    loaded = load_network(tmp_path / "n.safetensors")
    assert loaded.classes.tolist() == [3, 7]
    assert loaded.schema.features == network.schema.features
    for ours, theirs in zip(loaded.mlp.layers, network.mlp.layers, strict=True):
        assert np.array_equal(ours.weights, theirs.weights)
    matrix = network.schema.encode(X)
    assert loaded.probabilities(matrix) == pytest.approx(network.probabilities(matrix), abs=1e-14)


def test_a_stored_network_still_gives_its_number(network, tmp_path):
    layer = Layer(np.arange(4.0).reshape(4, 1), np.array([0.1]))
    regressor = MLPNetwork(network.schema, np.array(["price"]), MLP([layer]), gives_number=True)
    save_network(regressor, tmp_path / "n.safetensors")
    loaded = load_network(tmp_path / "n.safetensors")
    matrix = network.schema.encode(X)
    assert loaded.classes.tolist() == ["price"]
    assert loaded.numbers(matrix).tolist() == regressor.numbers(matrix).tolist()


def test_bad_files_are_named(network, tmp_path, monkeypatch):
    save_network(network, path := tmp_path / "n.safetensors")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"cannot read the network .*n\.safetensors"):
        load_network(path)
    save_file({"weight": np.eye(2)}, path)
    with pytest.raises(InputError, match="export the model to ONNX"):
        load_network(path)
    save_network(MLPNetwork(network.schema, np.arange(3), network.mlp), path)
    with pytest.raises(InputError, match="do not fit"):
        load_network(path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "VERSION", "4")
        save_network(network, path)
    with pytest.raises(InputError, match="newer rulelens"):
        load_network(path)
