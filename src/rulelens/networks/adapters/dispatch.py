"""Choose the adapter for a user's model.

An adapter imports its library, which is slow, so each is itself imported only when a model needs it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rulelens._core.matrix import Matrix
from rulelens.errors import InputError, counted, quote_some
from rulelens.networks import text
from rulelens.networks.adapters import boosters, function, mlflow_models, model_files, saved_predictions
from rulelens.networks.adapters.columns import WithColumns
from rulelens.networks.adapters.libraries import can_predict, is_instance
from rulelens.networks.adapters.rereading import reread
from rulelens.networks.base import NOT_FINITE, Answers, Network, are_same_answers
from rulelens.networks.options import ModelOptions
from rulelens.networks.private_columns import private_columns_error
from rulelens.schema.inputs import are_inputs
from rulelens.schema.tables import as_table, is_foreign, to_pandas


def open_model(model: Any, options: ModelOptions, X: Any = None) -> Any:
    """Return a model in a form that `adapt` and `ask` take without loading or converting it again.

    ``X`` is as for `reread`.
    """
    if mlflow_models.is_uri(model):
        model = mlflow_models.load(mlflow_models.locate(model).folder, model, options)
    elif mlflow_models.is_pyfunc(model):
        model = mlflow_models.unwrap(model)
    elif isinstance(model, str | os.PathLike):
        model = _open_path(model, options)
    if isinstance(model, Network):
        return reread(model, options, X)
    return boosters.as_estimator(model) or model


def adapt(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return a model as a `Network`, with the encoded rows."""
    X, options = _in_pandas(X, options)
    if saved_predictions.is_saved(model):
        return saved_predictions.adapt(model, X, options)
    model = open_model(model, options, X)
    if isinstance(model, WithColumns):
        network, rows = adapt(model.model, model.select(X), options)
        network.assumes_column_order = False
        return network, rows
    adapted = text.adapt(model, X, options) if text.takes_text(model, X, options) else None
    if adapted is not None:
        return adapted
    if options.max_queries is None:
        return _adapt_table(model, X, options)
    return _adapt_within_budget(model, X, options, int(options.max_queries))


def ask(model: Any, X: Any, options: ModelOptions) -> Answers:
    """Return a model's answers on the user's rows as they are, with no column hidden."""
    X, options = _in_pandas(X, options)
    if saved_predictions.is_saved(model):
        return saved_predictions.ask(model, X, options)
    model = open_model(model, options)
    if isinstance(model, WithColumns):
        return ask(model.model, model.select(X), options)
    if text.takes_text(model, X, options):
        return text.ask(model, X, options)
    if _is_estimator(model) and not are_inputs(X):
        from rulelens.networks.adapters import scikit

        return scikit.ask(model, X, options)
    if _is_function(model) and isinstance(X, pd.DataFrame):
        return function.ask(model, X, options)
    network, rows = _make_network(model, X, replace(options, hides_private_columns=False))
    return Answers(network.answers(rows), network.classes, network.output)


def _open_path(name: str | os.PathLike[str], options: ModelOptions) -> Any:
    """Return the model in a file or an MLflow folder. Any other name may still be that of a text model."""
    path = Path(name).expanduser()
    try:
        if mlflow_models.is_model_folder(path):
            return mlflow_models.load(path, str(path), options)
        return model_files.load(path, options) if path.is_file() else name
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error


def _is_estimator(model: Any) -> bool:
    return can_predict(model) and not (isinstance(model, type) or _is_torch_model(model) or _is_keras_model(model))


def _is_function(model: Any) -> bool:
    return callable(model) and not (isinstance(model, type) or _is_torch_model(model) or _is_keras_model(model))


def _is_keras_model(model: Any) -> bool:
    """Return whether a model needs the Keras adapter. As a torch module, one with a single input gives gradients."""
    if not is_instance(model, "keras", "Model"):
        return False
    has_several_inputs = len(getattr(model, "inputs", None) or ()) > 1
    return has_several_inputs or not _is_torch_model(model)


def _is_torch_model(model: Any) -> bool:
    return is_instance(model, "torch.nn", "Module") or is_instance(model, "torch.export", "ExportedProgram")


def _in_pandas(X: Any, options: ModelOptions) -> tuple[Any, ModelOptions]:
    """Convert a polars or Arrow table to pandas, and note in the options what it was."""
    if is_foreign(X):
        return to_pandas(X), replace(options, foreign=X)
    return X, options


def _adapt_within_budget(model: Any, X: Any, options: ModelOptions, max_queries: int) -> tuple[Network, Matrix]:
    """Adapt a model that may be asked about only so many rows, the user's own included."""
    row_count = as_table(X).shape[0]
    if row_count > max_queries:
        raise InputError(
            f"max_queries={max_queries} is fewer than the {counted(row_count, 'row')} of the data, each of which the "
            "model must answer; raise max_queries (--max-queries), or give a sample of the rows"
        )
    network, rows = _adapt_table(model, X, options)
    # The caller's own network must not keep the budget.
    network = copy(network)
    network.remember(rows, network.answers(rows))
    network.output = network.output._replace(max_queries=max_queries)
    network.queries_left = max_queries - row_count
    return network, rows


def _adapt_table(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Adapt a model of a table's columns.

    A column of free text or identifiers is hidden from the rules if the model ignores it. If the model reads it,
    identifiers that recur often become categories, and anything else is refused.
    """
    network, rows = _make_network(model, X, options)
    if not _reads_hidden_columns(model, X, options, network, rows):
        return network, rows
    network, rows = _make_network(model, X, replace(options, keeps_recurring_ids=True))
    if _reads_hidden_columns(model, X, options, network, rows):
        raise private_columns_error(network.schema.hidden)
    return network, rows


def _make_network(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    with _noting_gaps(X):
        return _by_kind(model, X, options)


@contextmanager
def _noting_gaps(X: Any) -> Iterator[None]:
    """Name the rows' missing values if the model returns NaN in the block, since they are the likely cause."""
    try:
        yield
    except InputError as error:
        if str(error) != NOT_FINITE or sparse.issparse(X):
            raise
        table = pd.DataFrame(as_table(X))
        names = table.columns[table.isna().any()].tolist()
        if not names:
            raise
        raise InputError(
            f"the data has missing values in column {quote_some(names)}, and {NOT_FINITE}; "
            "fill them as was done in training, or leave out those rows"
        ) from error


def _by_kind(model: Any, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    if isinstance(model, Network):
        return model, model.schema.encode(X)
    if isinstance(model, str | os.PathLike):
        raise _no_file_error(model, X)
    if is_instance(model, "rulelens.networks.adapters.onnx.file", "OnnxFile"):
        from rulelens.networks.adapters.onnx import loading

        return loading.adapt(model, X, options)
    if _is_keras_model(model):
        from rulelens.networks.adapters import keras_models

        return keras_models.adapt(model, X, options)
    if _is_torch_model(model):
        from rulelens.networks.adapters import pytorch

        return pytorch.adapt(model, X, options)
    if _is_estimator(model):
        from rulelens.networks.adapters import scikit

        return scikit.adapt(model, X, options)
    if _is_function(model):
        return function.adapt(model, X, options)
    given = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
    raise InputError(
        "the model must be an object with predict_proba or predict, a torch module, a function, the path of a model "
        f"file or an array of saved predictions, not {given}"
    )


def _no_file_error(name: str | os.PathLike[str], X: Any) -> InputError:
    """Return the error for a name or path at which `open_model` has found no model."""
    if isinstance(X, pd.DataFrame) and name in X:
        return InputError(
            f"the model {name!r} is the name of a column; for saved predictions, "
            f"give the column itself and the other columns: X[{name!r}], X.drop(columns={name!r})"
        )
    path = Path(name).expanduser()
    if path.is_dir():
        return InputError(
            f"{path} is a folder, and holds no model of MLflow or Hugging Face; name the model's file in it"
        )
    return InputError(f"the model file {path} does not exist")


def _reads_hidden_columns(model: Any, X: Any, options: ModelOptions, network: Network, rows: Matrix) -> bool:
    """Return whether the model's answers change when the network hides the private columns from it."""
    if not network.schema.hidden or isinstance(model, Network):
        return False
    on_real_rows = ask(model, X, options)
    if not np.array_equal(on_real_rows.classes, network.classes):
        return True
    return not are_same_answers(on_real_rows.values, network.answers(rows))
