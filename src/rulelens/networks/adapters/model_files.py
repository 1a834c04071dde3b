"""Models from files. None runs code when it is opened, unless the user says that they trust it."""

import pickle
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from rulelens.errors import InputError
from rulelens.networks.adapters import boosters
from rulelens.networks.base import Network
from rulelens.networks.classes import name_classes
from rulelens.networks.options import TRUST_HINT, ModelOptions

# For each kind of file that could run code, two lines of Python that convert it to a safe format.
_CONVERT_SCIKIT = (
    "import joblib, skops.io",
    "skops.io.dump(joblib.load({path!r}), 'model.skops')",
)
_CONVERT_TORCH = (
    "import torch; model = torch.load({path!r}, weights_only=False).eval()",
    "torch.onnx.export(model, (torch.zeros(1, COLUMN_COUNT),), 'model.onnx')",
)
_CONVERT_EXPORTED = (
    "import torch; program = torch.export.load({path!r})",
    "torch.onnx.export(program, f='model.onnx')",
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
    ".pt2": _CONVERT_EXPORTED,
    ".keras": _CONVERT_KERAS,
    ".h5": _CONVERT_KERAS,
}
# A skops file is a zip archive with this member, by which it is recognised under any name.
_SKOPS_MEMBER = "schema.json"


def load(path: Path, options: ModelOptions, name: str | None = None) -> Any:
    """Return the model in a file.

    ``name`` is what the user calls the model, if that is not the path.
    """
    members = _zip_members(path)
    suffix = path.suffix.lower()
    conversion = _needed_conversion(path, members)
    if conversion is not None:
        if not options.trust_pickle:
            raise _unsafe_format_error(path, conversion)
        return _load_trusted(path, conversion)
    if suffix == ".safetensors":
        return _load_safetensors(path, options)
    if suffix == ".skops" or _SKOPS_MEMBER in members:
        from rulelens.networks.adapters import skops_files

        return skops_files.load(path, name or str(path), options.trust_pickle)
    booster = boosters.load(path)
    if booster is not None:
        return booster
    from rulelens.networks.adapters.onnx.file import OnnxFile

    return OnnxFile(path)


def files_of(path: Path) -> list[Path]:
    """Return a model's file, and the files beside it in which an ONNX model keeps its weights.

    For a model that is a folder, these are all the files in it.
    """
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    has_other_suffix = path.suffix.lower() in (".safetensors", ".skops", *_CONVERSIONS_BY_SUFFIX)
    if has_other_suffix or _zip_members(path) or boosters.library_of(path):
        return [path]
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        # Loading it will say what is wrong with the file.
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


def _unsafe_format_error(path: Path, conversion: tuple[str, str]) -> InputError:
    first_line, second_line = (line.format(path=str(path)) for line in conversion)
    return InputError(
        f"{path} is a pickle or a similar format that can run code when it is loaded, so rulelens does not open it. "
        f"{TRUST_HINT}, or convert it with these two lines of Python: `{first_line}` and `{second_line}`"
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


def _load_trusted(path: Path, conversion: tuple[str, str]) -> Any:
    """Open a file that can run code, with the library that wrote it."""
    try:
        if conversion is _CONVERT_TORCH:
            import torch

            model = torch.load(path, map_location="cpu", weights_only=False)
        elif conversion is _CONVERT_EXPORTED:
            import torch

            model = torch.export.load(path)
        elif conversion is _CONVERT_KERAS:
            import keras

            model = keras.saving.load_model(path, compile=False)
        else:
            import joblib

            model = joblib.load(path)
    except Exception as error:  # Unpickling can raise anything.
        message = f"cannot load {path}: {type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError):
            is_backend = conversion is _CONVERT_KERAS and error.name in ("tensorflow", "jax")
            remedy = "set KERAS_BACKEND=torch" if is_backend else "add the folder of your own code to PYTHONPATH"
            message += f"; install it, or {remedy}"
        raise InputError(message) from error
    if isinstance(model, dict):
        raise InputError(f"{path} holds a dict, such as a model's weights, and no model; save the whole model")
    return model


def _load_safetensors(path: Path, options: ModelOptions) -> Network:
    from rulelens.networks.storage import load_network

    network = load_network(path)
    network.classes = name_classes(network.classes.tolist(), len(network.classes), options.classes)
    if options.spelling is not None:
        spelling = network.schema.spelling.with_missing(options.spelling.missing)
        network.schema = replace(network.schema, spelling=spelling)
    return network
