"""Choose the adapter for a user's model.

An adapter imports its library, which is slow, so each is itself imported only when a model needs it.
"""

import os
import sys
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Matrix
from rulelens.errors import InputError
from rulelens.networks.adapters import function
from rulelens.networks.base import Answers, MLPNetwork, Network
from rulelens.networks.options import ModelOptions
from rulelens.networks.private_columns import private_columns_error
from rulelens.schema.tables import is_foreign, to_pandas

# Probabilities that differ by no more than this count as the same answer.
_SAME_ANSWER_TOLERANCE = 1e-6


def adapt(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return a model as a `Network`, with the encoded rows.

    A column of free text or identifiers is hidden from the rules if the model ignores it. If the model reads it,
    identifiers that recur often become categories, and anything else is refused.
    """
    X, options = _in_pandas(X, options)
    network, rows = _make_network(model, X, options)
    if not _reads_hidden_columns(model, X, options, network, rows):
        return network, rows
    network, rows = _make_network(model, X, replace(options, keeps_recurring_ids=True))
    if _reads_hidden_columns(model, X, options, network, rows):
        raise private_columns_error(network.schema.hidden)
    return network, rows


def ask(model: Any, X: Any, options: ModelOptions) -> Answers:
    """Return a model's answers on the user's rows as they are, with no column hidden."""
    X, options = _in_pandas(X, options)
    if _is_scikit_model(model):
        from rulelens.networks.adapters import scikit

        return scikit.ask(model, X, options)
    if callable(model) and not _is_torch_module(model) and isinstance(X, pd.DataFrame):
        return function.ask(model, X, options)
    network, rows = _make_network(model, X, replace(options, hides_private_columns=False))
    return Answers(network.probabilities(rows), network.classes, network.output)


def _is_scikit_model(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__")


def _is_torch_module(model: Any) -> bool:
    # Whoever holds a module has imported torch already.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(model, torch.nn.Module)


def _in_pandas(X: Any, options: ModelOptions) -> tuple[Any, ModelOptions]:
    """Convert a polars or Arrow table to pandas, and note in the options what it was."""
    if is_foreign(X):
        return to_pandas(X), replace(options, foreign=X)
    return X, options


def _make_network(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    if isinstance(model, Network):
        return model, model.schema.encode(X)
    if isinstance(model, str | os.PathLike):
        from rulelens.networks.adapters import model_files

        return model_files.adapt(model, X, options)
    if _is_scikit_model(model):
        from rulelens.networks.adapters import scikit

        return scikit.adapt(model, X, options)
    if _is_torch_module(model):
        from rulelens.networks.adapters import pytorch

        return pytorch.adapt(model, X, options)
    if callable(model):
        return function.adapt(model, X, options)
    raise InputError(
        "the model must be a fitted scikit-learn classifier, a torch module, an ONNX file or a function "
        f"from rows to class probabilities, not {type(model).__name__}"
    )


def _reads_hidden_columns(model: Any, X: Any, options: ModelOptions, network: Network, rows: Matrix) -> bool:
    """Return whether the model's answers change when the network hides the private columns from it."""
    if not network.schema.hidden or isinstance(network, MLPNetwork):
        return False
    on_real_rows = ask(model, X, options)
    if not np.array_equal(on_real_rows.classes, network.classes):
        return True
    gap = np.abs(on_real_rows.probabilities - network.probabilities(rows)).max()
    return bool(gap > _SAME_ANSWER_TOLERANCE)
