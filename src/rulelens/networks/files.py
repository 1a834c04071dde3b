"""Models from files: ONNX, skops and our own safetensors, none of which runs code when it is opened."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rulelens.errors import InputError, some
from rulelens.matrix import Matrix
from rulelens.networks.base import Network
from rulelens.networks.outputs import named_classes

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


def adapt_file(
    path: str | os.PathLike[str], X: Any, feature_names: Sequence[str] | None, classes: Sequence[Any] | None
) -> tuple[Network, Matrix]:
    """Return the network in a file, and the encoded rows.

    ``classes`` name the model's classes in its own order, unless they are the labels that it already has.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"the model file {path} does not exist")
    members = _members(path)
    _refuse_pickle(path, members)
    if path.suffix.lower() == ".safetensors":
        from rulelens.networks.storage import load_network

        network: Network = load_network(path)
        matrix = network.schema.encode(X)
    elif path.suffix.lower() == ".skops" or "schema.json" in members:
        network, matrix = _adapt_skops(path, X, feature_names)
    else:
        from rulelens.networks.onnx_network import adapt

        network, matrix = adapt(path, X, feature_names)
    if classes is not None:
        own, given = network.classes.tolist(), {_spelling(label): label for label in classes}
        spellings = [_spelling(label) for label in own]
        same = given.keys() <= set(spellings) or given.keys() >= set(spellings)
        network.classes = named_classes(own, list(map(given.get, spellings, own)) if same else classes)
    return network, matrix


def _spelling(label: Any) -> str:
    return str(label).removesuffix(".0")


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


def _adapt_skops(path: Path, X: Any, feature_names: Sequence[str] | None) -> tuple[Network, Matrix]:
    import skops.io

    from rulelens.networks.scikit import adapt

    try:
        untrusted = skops.io.get_untrusted_types(file=path)
        refused = sorted(set(untrusted) - _HARMLESS)
        model: Any = None if refused else skops.io.load(path, trusted=untrusted)
    except Exception as error:
        raise InputError(f"{path} is damaged or not a skops file: {error!r}") from error
    if refused:
        raise InputError(
            f"{path} holds {some(refused)}, which is not safe to load from a file. Export the model to ONNX, or, if "
            "you trust the file, load it with skops.io.load and pass the model to rulelens.extract"
        )
    if not hasattr(model, "__sklearn_tags__"):
        raise InputError(f"{path} holds a {type(model).__name__}, not a scikit-learn classifier")
    if any(hasattr(step, "build_analyzer") for step in model.get_params().values()):
        raise InputError(
            f"the model in {path} takes raw text; save it without its vectoriser, and give it the vectorised rows"
        )
    if isinstance(X, pd.DataFrame) and not hasattr(model, "feature_names_in_"):  # Fitted on an array.
        X, feature_names = X.to_numpy(), X.columns.tolist()
    return adapt(model, X, feature_names, None)
