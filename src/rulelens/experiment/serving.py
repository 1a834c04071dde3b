"""Rules as an MLflow pyfunc model: the rules file, a signature and this loader, with no pickle."""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow.entities import LoggedModel
from mlflow.exceptions import BAD_REQUEST, MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType

from rulelens import __version__
from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.experiment.answers import explained_answers
from rulelens.experiment.tracking import artifact_names
from rulelens.ruleset import RuleSet, load

# MLflow's column type for each kind of NumPy dtype. Labels of any other kind are strings.
_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
# How a tensor's shape says that any number of rows will do.
_ANY_ROW_COUNT = -1
# The parameter of a request that asks for the deciding rule beside each answer.
_EXPLAIN = "explain"


def save_model(rules: RuleSet, folder: str | Path, logged: LoggedModel | None = None) -> None:
    """Save rules as an MLflow model, for `mlflow.pyfunc.load_model` and ``mlflow models serve``.

    Parameters
    ----------
    rules : RuleSet
        The rules to serve.
    folder : str or Path
        The model's folder, which must be new or empty.
    logged : mlflow.entities.LoggedModel, optional
        The model's entry in a store. The folder then names it and its run.

    Examples
    --------
    >>> import rulelens
    >>> people = pd.DataFrame({"age": [20, 30, 60, 70]})
    >>> rules = rulelens.extract(lambda rows: np.where(rows["age"] > 45, "old", "young"), people, method="cart")
    >>> save_model(rules, "model")
    >>> mlflow.pyfunc.load_model("model").predict(people).tolist()
    ['young', 'young', 'old', 'old']
    >>> mlflow.pyfunc.load_model("model").predict(people[:1], params={"explain": True}).to_dict("records")
    [{'label': 'young', 'number': ..., 'rule': 'age <= ...'}]
    """
    description = Model(run_id=logged.source_run_id, model_id=logged.model_id) if logged else None
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # An input example would put a row of the user's data into the model.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        rules_file = Path(scratch, artifact_names.RULES)
        rules.save(rules_file)
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=__name__,
            data_path=str(rules_file),
            mlflow_model=description,
            signature=signature(rules),
            pip_requirements=[f"rulelens=={__version__}"],  # Inferring them takes seconds.
        )


def signature(rules: RuleSet) -> ModelSignature:
    """Name the columns that the rules read, or give the shape of a matrix that has no column names."""
    answer_type = "double" if rules.gives_number else _LABEL_TYPES.get(rules.classes_.dtype.kind, "string")
    params = ParamSchema([ParamSpec(_EXPLAIN, "boolean", default=False)])
    return ModelSignature(_input_schema(rules), Schema([ColSpec(answer_type)]), params)


def _input_schema(rules: RuleSet) -> Schema | None:
    schema = rules.schema
    is_sparse = schema[0].kind == "word" and not schema[0].source
    is_table = schema.named or schema.is_category.any()
    if is_sparse or not is_table:
        return Schema([TensorSpec(np.dtype("float64"), (_ANY_ROW_COUNT, len(schema)))])

    if len(schema.columns) == 1 and schema.vocabularies:
        # With a named column, MLflow would refuse a bare list of texts.
        return None

    # MLflow's "double" refuses int64 and its "string" a Categorical, so the rules check the types themselves.
    # Only text that a CSV reader would take for something else, such as the category "007", must be declared.
    column_types: dict[str, Any] = {}
    for index in rules.graph.features or [0]:  # A signature needs at least one column.
        feature = schema[index]
        needs_strings = not feature.levels and _is_misread_from_csv(feature.categories)
        column_types |= dict.fromkeys(feature.columns, "string" if needs_strings else AnyType())
    return Schema([ColSpec(column_type, column) for column, column_type in column_types.items()])


def _is_misread_from_csv(categories: tuple[Any, ...]) -> bool:
    """Return whether the categories are texts of which a CSV reader would take some for numbers or booleans."""
    if not categories or not all(isinstance(value, str) for value in categories):
        return False
    texts = pd.Series(categories, dtype=object)
    is_number = pd.to_numeric(texts, errors="coerce").notna()
    is_boolean = texts.str.lower().isin(["true", "false"])
    return bool((is_number | is_boolean).any())


class BadRequestError(MlflowException, InputError):
    """Rows that the rules cannot read. MLflow's server passes on the message of its own errors only."""

    def __init__(self, message: str) -> None:
        MlflowException.__init__(self, message, error_code=BAD_REQUEST)


class _ServedRules:
    """Rules with the methods that MLflow calls on a pyfunc model."""

    def __init__(self, rules: RuleSet) -> None:
        self._rules = rules

    def get_raw_model(self) -> RuleSet:
        return self._rules

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Array | pd.DataFrame:
        try:
            if params and params.get(_EXPLAIN):
                return explained_answers(self._rules, self._rules.encode(model_input))
            return self._rules.predict(model_input)
        except InputError as error:
            raise BadRequestError(str(error)) from None


def _load_pyfunc(path: str) -> _ServedRules:
    """Load a saved model. MLflow calls this by name, and stored models name this module, so neither may move."""
    rules = load(path)
    # MLflow reads a CSV request with pandas, which makes NaN of a category such as NA.
    spelling = replace(rules.schema.spelling, from_file=True)
    return _ServedRules(rules.with_spelling(spelling))
