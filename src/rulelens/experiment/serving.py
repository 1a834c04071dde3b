"""Rules as an MLflow pyfunc model: the rules file, a signature and this loader, with no pickle."""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow.exceptions import BAD_REQUEST, MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType

from rulelens import __version__
from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.ruleset import RuleSet, load

_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


def save_model(rules: RuleSet, folder: str | Path) -> None:
    """Write a new folder that `mlflow.pyfunc.load_model` and ``mlflow models serve`` take."""
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")  # It would be a row of the data.
        rules.save(file := Path(scratch, "rules.json"))
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=__name__,
            data_path=str(file),
            signature=signature(rules),
            pip_requirements=[f"rulelens=={__version__}"],  # Inferring them takes seconds.
        )


def signature(rules: RuleSet) -> ModelSignature:
    """Name the columns that the rules read, or give the shape of a matrix that has no column names."""
    schema = rules.schema
    output = Schema([ColSpec(_LABEL_TYPES.get(rules.classes_.dtype.kind, "string"))])
    is_sparse = schema[0].kind == "word" and not schema[0].source
    if is_sparse or not (schema.named or schema.is_category.any()):
        return ModelSignature(Schema([TensorSpec(np.dtype("float64"), (-1, len(schema)))]), output)
    # MLflow's "double" refuses int64 and its "string" a Categorical, so the rules check the types themselves.
    # Only text that a CSV reader would take for something else, such as the category "007", must be declared.
    features = [schema[index] for index in rules.graph.features or [0]]
    types = {f.source or f.name: "string" if _reads_as_number(f.categories) else AnyType() for f in features}
    return ModelSignature(Schema([ColSpec(kind, name) for name, kind in types.items()]), output)


def _reads_as_number(categories: tuple[Any, ...]) -> bool:
    if not categories or not all(isinstance(value, str) for value in categories):
        return False
    values = pd.Series(categories, dtype=object)
    return bool((pd.to_numeric(values, errors="coerce").notna() | values.str.lower().isin(["true", "false"])).any())


class BadRequestError(MlflowException, InputError):
    """Rows that the rules cannot read. MLflow's server passes on the message of its own errors only."""

    def __init__(self, message: str) -> None:
        MlflowException.__init__(self, message, error_code=BAD_REQUEST)


class _Served:
    def __init__(self, rules: RuleSet) -> None:
        self._rules = rules

    def get_raw_model(self) -> RuleSet:
        return self._rules

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Array:
        try:
            return self._rules.predict(model_input)
        except InputError as error:
            raise BadRequestError(str(error)) from None


def _load_pyfunc(path: str) -> _Served:
    """MLflow calls this by name. Stored models name this module, so neither may move."""
    rules = load(path)
    # MLflow reads a CSV request with pandas, which makes NaN of a category such as NA.
    return _Served(rules.with_spelling(replace(rules.schema.spelling, from_file=True)))
