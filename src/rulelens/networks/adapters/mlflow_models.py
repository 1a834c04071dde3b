"""Models that MLflow stores, named by a URI or a folder, or loaded already as a pyfunc.

MLflow's own loaders unpickle and import what a model brings along. So they are used only for a model that the user
trusts, and the file of a safe flavour is opened as any other model file is.
"""

import atexit
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rulelens.errors import InputError
from rulelens.networks.adapters import model_files
from rulelens.networks.adapters.columns import WithColumns
from rulelens.networks.adapters.libraries import is_instance
from rulelens.networks.options import TRUST_HINT, ModelOptions

_URI_SCHEMES = ("models:/", "runs:/")
_DESCRIPTION_FILE = "MLmodel"
# For each flavour that can be safe, the entry of its description that names the model's file.
_FILE_ENTRIES = {"sklearn": "pickled_model", "onnx": "data", "lightgbm": "data", "xgboost": "data"}
_SAFE_SUFFIXES = (".skops", ".onnx", ".lgb", ".ubj", ".json")
# The flavours whose own model tells more than its pyfunc does: probabilities, gradients or layers.
_NATIVE_FLAVOURS = ("sklearn", "lightgbm", "xgboost", "catboost", "pytorch", "keras", "transformers")
_PYFUNC_FLAVOUR = "python_function"
# The two names that transformers has for classifying texts, and the folders in which MLflow keeps such a model.
_TEXT_TASKS = ("text-classification", "sentiment-analysis")
_TEXT_PARTS = ("model", "components/tokenizer")


class LoggedModel(NamedTuple):
    """The files of a model that MLflow stores, and where they came from.

    Attributes
    ----------
    folder
        The local folder with its files.
    uri
        The URI as it was given.
    run_id, model_id
        The run that logged the model, and its own identity, if it records them.
    """

    folder: Path
    uri: str
    run_id: str | None
    model_id: str | None


def is_uri(name: Any) -> bool:
    """Return whether a model is named by a URI of MLflow's."""
    return isinstance(name, str) and name.startswith(_URI_SCHEMES)


def is_model_folder(path: Path) -> bool:
    """Return whether a folder holds an MLflow model."""
    return (path / _DESCRIPTION_FILE).is_file()


def is_pyfunc(model: Any) -> bool:
    """Return whether a model is what ``mlflow.pyfunc.load_model`` returns."""
    return is_instance(model, "mlflow.pyfunc", "PyFuncModel")


def locate(uri: str) -> LoggedModel:
    """Fetch a model's files from MLflow's current store, and load nothing. The copy lasts until the process ends."""
    import mlflow

    try:
        folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(_scratch_folder())))
    except Exception as error:  # Each kind of store has errors of its own.
        raise InputError(
            f"MLflow cannot fetch {uri}: {str(error).rstrip('.')}. Name it as models:/NAME/VERSION, models:/NAME@ALIAS "
            "or runs:/RUN_ID/NAME, and check that MLFLOW_TRACKING_URI names the store that holds it"
        ) from error
    if not is_model_folder(folder):
        raise InputError(f"{uri} is not a model, as it has no {_DESCRIPTION_FILE} file; name one as runs:/RUN_ID/NAME")
    description = _description(folder)
    return LoggedModel(folder, uri, description.run_id, description.model_id)


def load(folder: Path, name: str, options: ModelOptions) -> Any:
    """Return the model in an MLflow folder, which messages call ``name``."""
    description = _description(folder)
    flavours = description.flavors
    file = _safe_file(folder, flavours)
    brings_code = any(entries.get("code") for entries in flavours.values())
    if file is not None and not (brings_code and options.trust_pickle):
        return _with_columns(model_files.load(file, options, name), description)
    if not options.trust_pickle:
        if _is_text_classifier(folder, flavours):
            return _hugging_face_folder(folder)
        raise InputError(f"{name} is {_unsafe_form(flavours)}, which can run code when it is loaded. {TRUST_HINT}")

    import mlflow

    try:
        if "pytorch" in flavours:
            # A module with several inputs is stored without a pyfunc.
            return _with_columns(mlflow.pytorch.load_model(str(folder)), description)
        return unwrap(mlflow.pyfunc.load_model(str(folder)))
    except Exception as error:  # Unpickling can raise anything.
        raise InputError(f"MLflow cannot load {name}: {type(error).__name__}: {error}") from error


def unwrap(pyfunc: Any) -> Any:
    """Return the library's own model inside a pyfunc, or else the pyfunc as a function of rows."""
    description = pyfunc.metadata
    if any(flavour in description.flavors for flavour in _NATIVE_FLAVOURS):
        return _with_columns(pyfunc.get_raw_model(), description)
    types = {spec.name: spec.type for spec in _columns(description)}

    def predict(rows: Any) -> Any:
        if isinstance(rows, pd.DataFrame):
            rows = rows.apply(lambda column: _as_declared(column, types.get(column.name)))
        return pyfunc.predict(rows)

    return _with_columns(predict, description)


def _scratch_folder() -> Path:
    """Return a new folder that lasts until the process ends, since some models read their files only when asked."""
    folder = tempfile.mkdtemp(prefix="rulelens-model-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _is_text_classifier(folder: Path, flavours: dict[str, Any]) -> bool:
    task = flavours.get("transformers", {}).get("task")
    return task in _TEXT_TASKS and all((folder / part).is_dir() for part in _TEXT_PARTS)


def _hugging_face_folder(folder: Path) -> Path:
    """Return a network and its tokeniser in one folder, from which `rulelens.networks.text` loads them safely."""
    joined = _scratch_folder()
    for part in _TEXT_PARTS:
        shutil.copytree(folder / part, joined, dirs_exist_ok=True)
    return joined


def _description(folder: Path) -> Any:
    """Return MLflow's description of the model in a folder, which is plain YAML."""
    from mlflow.models import Model

    try:
        return Model.load(str(folder))
    except Exception as error:
        raise InputError(f"{folder / _DESCRIPTION_FILE} is damaged: {error}") from error


def _safe_file(folder: Path, flavours: dict[str, Any]) -> Path | None:
    """Return the model's file, if it has a format that runs no code."""
    for flavour, entry in _FILE_ENTRIES.items():
        file = folder / str(flavours.get(flavour, {}).get(entry))
        if file.suffix in _SAFE_SUFFIXES and file.is_file():
            return file
    return None


def _unsafe_form(flavours: dict[str, Any]) -> str:
    """Say how a model is stored, for the message that refuses it."""
    own_flavours = [flavour for flavour in flavours if flavour != _PYFUNC_FLAVOUR]
    if not own_flavours:
        return "a Python model, stored as a pickle or as source code"
    if own_flavours[0] == "pytorch":
        return "a pytorch model, stored as a pickle or a .pt2 archive"
    stored_as = flavours[own_flavours[0]].get("serialization_format") or "a pickle or a similar format"
    return f"a {own_flavours[0]} model, stored as {stored_as}"


def _columns(description: Any) -> list[Any]:
    """Return the named columns that the model's signature requires."""
    schema = description.get_input_schema()
    if schema is None or schema.is_tensor_spec() or not schema.has_input_names():
        return []
    return list(schema.inputs)


def _as_declared(column: pd.Series, declared: Any) -> pd.Series:
    """Return a column in the type that the signature declares, where that keeps its meaning.

    A data file does not keep the types of its columns, and MLflow refuses to narrow numbers or to unpack categories.
    """
    from mlflow.types import DataType

    if declared is None:
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    if declared in (DataType.float, DataType.double):
        return column.astype(declared.to_pandas())
    if declared in (DataType.integer, DataType.long, DataType.boolean) and column.notna().all():
        converted = column.astype(declared.to_pandas())
        return converted if (converted == column).all() else column
    return column


def _with_columns(model: Any, description: Any) -> Any:
    columns = _columns(description)
    if not columns:
        return model
    return WithColumns(model, [spec.name for spec in columns], {spec.name for spec in columns if not spec.required})
