"""Choose the adapter for a user's model. Each imports its library, so it is loaded only for a model of that library."""

import os
import sys
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Matrix
from rulelens.errors import InputError
from rulelens.networks.adapters import function
from rulelens.networks.base import Answers, MLPNetwork, Network
from rulelens.networks.options import ModelOptions, private_columns_error
from rulelens.schema.tables import is_foreign, to_pandas

_SAME_ANSWER = 1e-6  # On probabilities.


def adapt(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return a model as a `Network`, with the encoded rows.

    A column of texts or identifiers is hidden from the rules if the model ignores it, and refused if it does not.
    """
    X, options = _in_pandas(X, options)
    network, rows = _adapt(model, X, options)
    if _needs_hidden_columns(model, X, options, network, rows):
        network, rows = _adapt(model, X, replace(options, keeps_recurring_ids=True))
        if _needs_hidden_columns(model, X, options, network, rows):
            raise private_columns_error(network.schema.hidden)
    return network, rows


def _needs_hidden_columns(model: Any, X: Any, options: ModelOptions, network: Network, rows: Matrix) -> bool:
    """Return whether the model answers otherwise on the real rows than on those that the network gives it."""
    if not network.schema.hidden or isinstance(network, MLPNetwork):
        return False
    real = ask(model, X, options)
    if not np.array_equal(real.classes, network.classes):
        return True
    return bool(np.abs(real.probabilities - network.probabilities(rows)).max() > _SAME_ANSWER)


def ask(model: Any, X: Any, options: ModelOptions) -> Answers:
    """Return a model's answers on rows as they are, with all their columns."""
    X, options = _in_pandas(X, options)
    if _is_scikit(model):
        return import_module("rulelens.networks.adapters.scikit").ask(model, X, options)
    if callable(model) and not _is_torch(model) and isinstance(X, pd.DataFrame):
        return function.ask(model, X, options)
    network, rows = _adapt(model, X, replace(options, hides_private_columns=False))
    return Answers(network.probabilities(rows), network.classes, network.output)


def _in_pandas(X: Any, options: ModelOptions) -> tuple[Any, ModelOptions]:
    return (to_pandas(X), replace(options, foreign=X)) if is_foreign(X) else (X, options)


def _is_scikit(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__")


def _is_torch(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _adapt(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    if isinstance(model, Network):
        return model, model.schema.encode(X)
    if isinstance(model, str | os.PathLike):
        return import_module("rulelens.networks.adapters.model_files").adapt_file(model, X, options)
    if _is_scikit(model):
        return import_module("rulelens.networks.adapters.scikit").adapt(model, X, options)
    if _is_torch(model):
        schema, rows = options.infer_schema(X)
        return import_module("rulelens.networks.adapters.pytorch").TorchNetwork(model, schema, rows, options), rows
    if not callable(model):
        raise InputError(
            "the model must be a fitted scikit-learn classifier, a torch module, an ONNX file or a function "
            f"from rows to class probabilities, not {type(model).__name__}"
        )
    network = function.FunctionNetwork(model, X, options)
    return network, network.rows
