"""Models from files: ONNX, skops and rulelens's own safetensors, none of which runs code when it is opened."""

import os
import pickle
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

# For each kind of file that could run code, two lines of Python that convert it to a safe format.
_CONVERT_SCIKIT = (
    "import joblib, skops.io",
    "skops.io.dump(joblib.load({path!r}), 'model.skops')",
)
_CONVERT_TORCH = (
    "import torch; model = torch.load({path!r}, weights_only=False).eval()",
    "torch.onnx.export(model, (torch.zeros(1, COLUMN_COUNT),), 'model.onnx')",
)
_CONVERT_KERAS = (
    "import keras; model = keras.saving.load_model({path!r})",
    "model.export('model.onnx', format='onnx')",
)
_CONVERSIONS_BY_SUFFIX = {
    ".pkl": _CONVERT_SCIKIT,
    ".pickle": _CONVERT_SCIKIT,
    ".joblib": _CONVERT_SCIKIT,
    ".sav": _CONVERT_SCIKIT,
    ".pt": _CONVERT_TORCH,
    ".pth": _CONVERT_TORCH,
    ".ckpt": _CONVERT_TORCH,
    ".keras": _CONVERT_KERAS,
    ".h5": _CONVERT_KERAS,
}
# Parts of ordinary fitted models that skops does not trust by default, though they reach nothing outside the model.
_HARMLESS_TYPES = {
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
# A skops file is a zip archive with this member, by which it is recognised under any name.
_SKOPS_MEMBER = "schema.json"


def adapt(path: str | os.PathLike[str], X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    """Return the network in a file, and the encoded rows."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"the model file {path} does not exist")
    members = _zip_members(path)
    _refuse_unsafe_format(path, members)
    suffix = path.suffix.lower()
    if suffix == ".safetensors":
        return _adapt_safetensors(path, X, options)
    if suffix == ".skops" or _SKOPS_MEMBER in members:
        return _adapt_skops(path, X, options)
    from rulelens.networks.adapters.onnx import loading

    return loading.adapt(path, X, options)


def files_of(path: Path) -> list[Path]:
    """Return a model's file, and the files beside it in which an ONNX model keeps its weights."""
    if path.suffix.lower() in (".safetensors", ".skops") or _zip_members(path):
        return [path]
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        # `adapt` will say what is wrong with the file.
        return [path]
    files = [path]
    for location in sorted(set(_external_locations(model))):
        relative = Path(location)
        # ONNX refuses to load weights from outside the model's folder, so those are no part of the model.
        is_inside = not relative.is_absolute() and ".." not in relative.parts
        if is_inside and (path.parent / relative).is_file():
            files.append(path.parent / relative)
    return files


def _external_locations(message: Any) -> Iterator[str]:
    """Yield the file of each tensor that is stored apart, at any depth of an ONNX protobuf message."""
    for entry in getattr(message, "external_data", ()):
        if entry.key == "location":
            yield entry.value
    for field, value in message.ListFields():
        if field.message_type is None:
            continue
        is_single_message = hasattr(value, "ListFields")
        children = [value] if is_single_message else value
        for child in children:
            yield from _external_locations(child)


def _zip_members(path: Path) -> list[str]:
    """Return the names in a zip archive, or none if the file is something else."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except zipfile.BadZipFile:
        return []


def _refuse_unsafe_format(path: Path, members: list[str]) -> None:
    conversion = _needed_conversion(path, members)
    if conversion is None:
        return
    first_line, second_line = (line.format(path=str(path)) for line in conversion)
    raise InputError(
        f"{path} is a pickle or a similar format that can run code when it is loaded, so rulelens does not open it. "
        f"If you trust the file, convert it with these two lines of Python: `{first_line}` and `{second_line}`"
    )


def _needed_conversion(path: Path, members: list[str]) -> tuple[str, str] | None:
    """Return the lines that convert a file if its name or content shows that it could run code, or else None."""
    suffix = path.suffix.lower()
    if suffix in _CONVERSIONS_BY_SUFFIX:
        return _CONVERSIONS_BY_SUFFIX[suffix]
    if any(name.endswith(".pkl") for name in members):
        return _CONVERT_TORCH
    if suffix == ".safetensors":
        # It starts with the length of its header, whose first byte can equal that of a pickle.
        return None
    with path.open("rb") as file:
        is_pickle = file.read(1) == pickle.PROTO
    return _CONVERT_SCIKIT if is_pickle else None


def _adapt_safetensors(path: Path, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    from rulelens.networks.storage import load_network

    if options.output == "number":
        raise InputError(f"{path} gives class probabilities, so output='number' does not apply to it")
    network = load_network(path)
    network.classes = name_classes(network.classes.tolist(), len(network.classes), options.classes)
    if options.spelling is not None:
        spelling = network.schema.spelling.with_missing(options.spelling.missing)
        network.schema = replace(network.schema, spelling=spelling)
    return network, network.schema.encode(X)


def _adapt_skops(path: Path, X: Any, options: ModelOptions) -> tuple[Network, Matrix]:
    from rulelens.networks.adapters import scikit

    model = _load_skops(path)
    knows_column_names = hasattr(model, "feature_names_in_")
    if knows_column_names or not isinstance(X, pd.DataFrame):
        return scikit.adapt(model, X, options)
    # The model was fitted on an array, so it gets one, and the table's names go only into the rules.
    options = replace(options, feature_names=X.columns.tolist(), foreign=None)
    network, matrix = scikit.adapt(model, X.to_numpy(), options)
    network.assumes_column_order = X.shape[1] > 1
    return network, matrix


def _load_skops(path: Path) -> Any:
    """Return the scikit-learn model in a skops file, if every type in it is safe to load."""
    import skops.io

    model = None
    try:
        untrusted = skops.io.get_untrusted_types(file=path)
        unsafe = sorted(set(untrusted) - _HARMLESS_TYPES)
        if not unsafe:
            model = skops.io.load(path, trusted=untrusted)
    except Exception as error:
        raise InputError(f"{path} is damaged or not a skops file: {error!r}") from error
    if unsafe:
        raise InputError(
            f"{path} holds {quote_some(unsafe)}, which is not safe to load from a file. Export the model to ONNX, or, "
            "if you trust the file, load it with skops.io.load and pass the model to rulelens.extract"
        )
    if not hasattr(model, "__sklearn_tags__"):
        raise InputError(f"{path} holds a {type(model).__name__}, not a scikit-learn classifier")
    return model
