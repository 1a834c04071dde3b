"""A trained network as a safetensors file, which holds arrays and JSON and never code.

The tensors are named ``0.weights``, ``0.bias``, ``1.weights`` and so on. The metadata hold the format's name and
version, a checksum of the tensors, and as JSON the activations, the class labels and the schema.
Version 3 is a network that gives a number, whose name stands in place of the labels. An earlier release refuses it,
where it would take it for a classifier.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.networks.activations import ACTIVATIONS
from rulelens.networks.base import MLPNetwork, Network
from rulelens.networks.mlp import MLP, Layer
from rulelens.rules.storage import class_array
from rulelens.schema import Schema

FORMAT = "rulelens-network"
VERSION = "2"
_VERSION_WITHOUT_CHECKSUM = "1"
_VERSION_FOR_NUMBERS = "3"
_READABLE_VERSIONS = (_VERSION_WITHOUT_CHECKSUM, VERSION, _VERSION_FOR_NUMBERS)


class DamagedNetworkError(InputError):
    """A file does not hold a whole network that this release can read."""


def save_network(network: Network, path: str | os.PathLike[str]) -> None:
    """Write a network's layers, features and classes to a safetensors file."""
    layers = network.mlp.layers
    tensors = {}
    for position, layer in enumerate(layers):
        tensors[f"{position}.weights"] = _compact(layer.weights)
        tensors[f"{position}.bias"] = _compact(layer.bias)
    metadata = {
        "format": FORMAT,
        "version": _VERSION_FOR_NUMBERS if network.gives_number else VERSION,
        "checksum": _checksum(tensors),
        "activations": _to_json([layer.activation for layer in layers]),
        "classes": _to_json(network.classes.tolist()),
        "schema": _to_json(network.schema.to_dict()),
    }
    Path(path).write_bytes(save(tensors, metadata))


def load_network(path: str | os.PathLike[str]) -> MLPNetwork:
    """Read what `save_network` wrote, or raise `DamagedNetworkError`."""
    mlp = load_mlp(path)
    with _opened(path) as (_, metadata):
        schema = Schema.from_dict(json.loads(metadata["schema"]))
        classes = json.loads(metadata["classes"])
        gives_number = metadata["version"] == _VERSION_FOR_NUMBERS
        network = MLPNetwork(schema, class_array(classes), mlp, gives_number=gives_number)
        if mlp.input_count != network.design.width or mlp.class_count != len(classes):
            raise ValueError("its layers do not fit its features and classes")
        return network


def load_mlp(path: str | os.PathLike[str]) -> MLP:
    """Read only the layers of a saved network, which saves the time of reading a large vocabulary."""
    with _opened(path) as (file, metadata):
        names = file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
        has_checksum = metadata["version"] != _VERSION_WITHOUT_CHECKSUM
        if has_checksum and metadata["checksum"] != _checksum(tensors):
            raise ValueError("its weights are damaged")
        layers = []
        for position, activation in enumerate(json.loads(metadata["activations"])):
            weights = tensors[f"{position}.weights"].astype(np.float64)
            bias = tensors[f"{position}.bias"].astype(np.float64)
            layers.append(Layer(weights, bias, activation))
        if not _fit_together(layers):
            raise ValueError("its layers do not fit together")
        return MLP(layers)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[Any, dict[str, str]]]:
    """Give the open file and its metadata. An error in the block becomes a `DamagedNetworkError` that names it."""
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


def _fit_together(layers: Sequence[Layer]) -> bool:
    if not layers:
        return False
    for layer in layers:
        if layer.activation not in ACTIVATIONS or layer.bias.shape != layer.weights.shape[1:]:
            return False
    return all(len(earlier.bias) == len(later.weights) for earlier, later in pairwise(layers))


def _to_json(value: Any) -> str:
    return json.dumps(value, default=np.generic.item)


def _checksum(tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].data)
    return digest.hexdigest()


def _compact(array: Array) -> Array:
    """Return the array as float32 if that loses nothing, and otherwise as it is."""
    with np.errstate(over="ignore"):
        as_float32 = np.ascontiguousarray(array, np.float32)
    if np.array_equal(as_float32, array):
        return as_float32
    return np.ascontiguousarray(array)
