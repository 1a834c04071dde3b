"""A trained network as a safetensors file, which holds arrays and JSON and never code."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.networks.base import MLPNetwork, Network
from rulelens.networks.mlp import ACTIVATIONS, MLP, Layer
from rulelens.rules.storage import class_array
from rulelens.schema import Schema

FORMAT = "rulelens-network"
VERSION = "2"
_READABLE_VERSIONS = ("1", VERSION)  # Version 1 has no checksum.


class DamagedNetworkError(InputError):
    """A file does not hold a whole network that this release can read."""


def save_network(network: Network, path: str | os.PathLike[str]) -> None:
    """Write a network's layers, features and classes."""
    layers = network.mlp.layers
    tensors = {
        f"{number}.{part}": _compact(getattr(layer, part))
        for number, layer in enumerate(layers)
        for part in ("weights", "bias")
    }
    described = {
        "activations": [layer.activation for layer in layers],
        "classes": network.classes.tolist(),
        "schema": network.schema.to_dict(),
    }
    metadata = {name: json.dumps(value, default=np.generic.item) for name, value in described.items()}
    stamps = {"format": FORMAT, "version": VERSION, "checksum": _checksum(tensors)}
    Path(path).write_bytes(save(tensors, stamps | metadata))


def load_mlp(path: str | os.PathLike[str]) -> MLP:
    """Read only the layers, which is quicker than reading a large vocabulary too."""
    with _opened(path) as (file, metadata):
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["version"] != "1" and metadata["checksum"] != _checksum(tensors):
            raise ValueError("its weights are damaged")
        arrays = {name: tensor.astype(np.float64) for name, tensor in tensors.items()}
        layers = [
            Layer(arrays[f"{number}.weights"], arrays[f"{number}.bias"], activation)
            for number, activation in enumerate(json.loads(metadata["activations"]))
        ]
        whole = all(each.activation in ACTIVATIONS and each.bias.shape == each.weights.shape[1:] for each in layers)
        if not (layers and whole and all(len(one.bias) == len(two.weights) for one, two in pairwise(layers))):
            raise ValueError("its layers do not fit together")
        return MLP(layers)


def load_network(path: str | os.PathLike[str]) -> MLPNetwork:
    """Read what `save_network` wrote."""
    mlp = load_mlp(path)
    with _opened(path) as (_, metadata):
        schema, classes = Schema.from_dict(json.loads(metadata["schema"])), json.loads(metadata["classes"])
        network = MLPNetwork(schema, class_array(classes), mlp)
        if (len(mlp.layers[0].weights), len(mlp.layers[-1].bias)) != (network.design.width, len(classes)):
            raise ValueError("its layers do not fit its features and classes")
        return network


def _checksum(tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].data)
    return digest.hexdigest()


def _compact(array: Array) -> Array:
    """Return the array in half the bytes, if that loses nothing."""
    with np.errstate(over="ignore"):
        single = np.ascontiguousarray(array, np.float32)
    return single if np.array_equal(single, array) else np.ascontiguousarray(array)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[Any, dict[str, str]]]:
    try:
        with safe_open(os.fspath(path), "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise ValueError("rulelens did not write it, so it names no features; export the model to ONNX")
            if metadata.get("version") not in _READABLE_VERSIONS:
                raise ValueError(f"its format version {metadata.get('version')} needs a newer rulelens")
            yield file, metadata
    except (SafetensorError, LookupError, TypeError, ValueError) as error:
        raise DamagedNetworkError(f"cannot read the network {os.fspath(path)}: {error}") from None
