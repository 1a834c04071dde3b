"""A network with the rows on which it is to be explained."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from rulelens.errors import InputError
from rulelens.matrix import Array, Matrix
from rulelens.networks.base import Network
from rulelens.networks.function import FunctionNetwork
from rulelens.schema import Schema


@dataclass(frozen=True, eq=False)
class Problem:
    """All that an extractor sees: a network and encoded rows, but never true labels."""

    network: Network
    rows: Matrix

    @classmethod
    def of(
        cls, model: Any, X: Any, feature_names: Sequence[str] | None = None, classes: Sequence[Any] | None = None
    ) -> Problem:
        """Adapt a user's model and check the rows that it takes."""
        if isinstance(model, Network):
            return cls(model, model.schema.encode(X))
        # Each adapter imports its library, so it is loaded only for a model of that library.
        if isinstance(model, str | os.PathLike):
            return cls(*import_module("rulelens.networks.files").adapt_file(model, X, feature_names, classes))
        if hasattr(model, "__sklearn_tags__"):
            return cls(*import_module("rulelens.networks.scikit").adapt(model, X, feature_names, classes))
        if not callable(model):
            raise InputError(
                "the model must be a fitted scikit-learn classifier, a torch module, an ONNX file or a function "
                f"from rows to class probabilities, not {type(model).__name__}"
            )
        schema, rows = Schema.infer(X, feature_names)
        if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
            return cls(import_module("rulelens.networks.pytorch").TorchNetwork(model, schema, rows, classes), rows)
        return cls(FunctionNetwork(model, X, schema, rows, classes), rows)

    def __len__(self) -> int:
        return self.rows.shape[0]

    @property
    def schema(self) -> Schema:
        """The features."""
        return self.network.schema

    @property
    def classes(self) -> Array:
        """The class labels."""
        return self.network.classes

    @cached_property
    def probabilities(self) -> Array:
        """The network's probabilities on the rows."""
        return self.network.probabilities(self.rows)

    @cached_property
    def labels(self) -> Array:
        """The network's class index for each row."""
        return self.probabilities.argmax(axis=1)

    def take(self, indices: Array) -> Problem:
        """Return the problem on some of the rows."""
        part = Problem(self.network, self.rows[indices])
        vars(part)["probabilities"] = self.probabilities[indices]
        return part
