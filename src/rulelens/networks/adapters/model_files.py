"""Models from files: ONNX, skops and our own safetensors, none of which runs code when it is opened."""

import os
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from rulelens._core.matrix import Matrix
from rulelens.errors import InputError, quote_some
from rulelens.networks.base import Network
from rulelens.networks.classes import name_classes
from rulelens.networks.options import ModelOptions

_FROM_SCIKIT = ("import joblib, skops.io", "skops.io.dump(joblib.load({path!r}), 'model.skops')")
_FROM_TORCH = (
    "import torch; model = torch.load({path!r}, weights_only=False).eval()",
    "torch.onnx.export(model, (torch.zeros(1, COLUMN_COUNT),), 'model.onnx')",
)
_FROM_KERAS = ("import keras; model = keras.saving.load_model({path!r})", "model.export('model.onnx', format='onnx')")
_CONVERSIONS = {
    **dict.fromkeys((".pkl", ".pickle", ".joblib", ".sav"), _FROM_SCIKIT),
    **dict.fromkeys((".pt", ".pth", ".ckpt"), _FROM_TORCH),
    **dict.fromkeys((".keras", ".h5"), _FROM_KERAS),
}
# Parts of ordinary fitted models that skops does not trust by default, though they reach nothing outside.
_HARMLESS = {
    "numpy.dtype",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.feature_selection._univariate_selection.chi2",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
}


def adapt_file(path: str | os.PathLike[str], X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return the network in a file, and the encoded rows."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"the model file {path} does not exist")
    members = _members(path)
    _refuse_pickle(path, members)
    if path.suffix.lower() == ".safetensors":
        return _adapt_own(path, X, options)
    if path.suffix.lower() == ".skops" or "schema.json" in members:
        return _adapt_skops(path, X, options)
    from rulelens.networks.adapters.onnx.network import adapt

    return adapt(path, X, options)


def files_of(path: Path) -> list[Path]:
    """Return a model's file, and those beside it in which an ONNX model keeps its weights."""
    if path.suffix.lower() in (".safetensors", ".skops") or _members(path):
        return [path]
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:  # Its adapter says what is wrong with it.
        return [path]
    # ONNX refuses to load weights from outside the model's folder, so those need no hash.
    names = [Path(name) for name in sorted(set(_external_files(model)))]
    inside = [path.parent / name for name in names if not name.is_absolute() and ".." not in name.parts]
    return [path, *filter(Path.is_file, inside)]


def _external_files(message: Any) -> Iterator[str]:
    """Yield the file of each tensor that is stored apart, wherever in an ONNX model that tensor is."""
    for entry in getattr(message, "external_data", ()):
        if entry.key == "location":
            yield entry.value
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _external_files(part)


def _adapt_own(path: Path, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    from rulelens.networks.storage import load_network

    if options.output == "number":
        raise InputError(f"{path} gives class probabilities, so output='number' does not apply to it")
    network = load_network(path)
    network.classes = name_classes(network.classes.tolist(), len(network.classes), options.classes)
    if options.spelling is not None:
        spelling = network.schema.spelling.with_missing(options.spelling.missing)
        network.schema = replace(network.schema, spelling=spelling)
    return network, network.schema.encode(X)


def _members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except zipfile.BadZipFile:
        return []


def _refuse_pickle(path: Path, members: list[str]) -> None:
    with path.open("rb") as file:
        # A safetensors file starts with a length, which can begin as a pickle does.
        is_pickle = file.read(1) == b"\x80" and path.suffix.lower() != ".safetensors"
    found = _FROM_TORCH if any(name.endswith(".pkl") for name in members) else _FROM_SCIKIT if is_pickle else ()
    if lines := _CONVERSIONS.get(path.suffix.lower(), found):
        raise InputError(
            f"{path} is a pickle or a like format that can run code when it is loaded, so rulelens does not open it. "
            "If you trust the file, convert it with these two lines of Python: "
            + " and ".join(f"`{line.format(path=str(path))}`" for line in lines)
        )


def _adapt_skops(path: Path, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    import skops.io

    from rulelens.networks.adapters.scikit import adapt

    try:
        untrusted = skops.io.get_untrusted_types(file=path)
        refused = sorted(set(untrusted) - _HARMLESS)
        model: Any = None if refused else skops.io.load(path, trusted=untrusted)
    except Exception as error:
        raise InputError(f"{path} is damaged or not a skops file: {error!r}") from error
    if refused:
        raise InputError(
            f"{path} holds {quote_some(refused)}, which is not safe to load from a file. Export the model to ONNX, or, if "
            "you trust the file, load it with skops.io.load and pass the model to rulelens.extract"
        )
    if not hasattr(model, "__sklearn_tags__"):
        raise InputError(f"{path} holds a {type(model).__name__}, not a scikit-learn classifier")
    if not isinstance(X, pd.DataFrame) or hasattr(model, "feature_names_in_"):
        return adapt(model, X, options)
    # It was fitted on an array.
    network, matrix = adapt(model, X.to_numpy(), replace(options, feature_names=X.columns.tolist(), foreign=None))
    network.assumes_column_order = X.shape[1] > 1
    return network, matrix
