"""What each kind of model takes as raw text, and how it is called."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from rulelens.errors import InputError
from rulelens.networks.adapters.columns import select_model_columns
from rulelens.networks.adapters.libraries import can_predict, is_stock
from rulelens.networks.base import Network
from rulelens.networks.options import ModelOptions
from rulelens.networks.private_columns import holds_strings
from rulelens.networks.text import huggingface
from rulelens.networks.text.layout import TextLayout, form_of, text_columns_of
from rulelens.networks.text.model import TextModel
from rulelens.networks.text.scorers import EstimatorScorer, FunctionScorer
from rulelens.schema.tables import are_texts, as_table, is_foreign


def find_layout(model: Any, X: Any, named: Sequence[str] | None) -> TextLayout | None:
    """Return the columns that a model gets of these rows, or None if it gets no raw text.

    ``named`` are the text columns, if the caller knows them.
    """
    is_bare = are_texts(X)
    if isinstance(model, Network | type) or not (is_bare or isinstance(X, pd.DataFrame) or is_foreign(X)):
        return None
    table = as_table(X)
    if huggingface.is_loaded(model) or huggingface.is_folder(model):
        return TextLayout.of_strings(table, named or None)
    if huggingface.is_name(model):
        # Without texts, it is more likely the name of a file that is not there.
        return TextLayout.of_strings(table, named or None) if is_bare or text_columns_of(table, named or None) else None
    if not (callable(model) or can_predict(model)):
        return None
    if is_bare and getattr(model, "n_features_in_", 1) > 1:
        raise InputError(
            f"the data is texts alone, but the model takes {model.n_features_in_:,} columns. Give it the table that it "
            "was fitted on, or put its vectoriser in front of it with make_pipeline(vectoriser, model)"
        )
    if is_bare and not hasattr(model, "feature_names_in_"):
        return TextLayout.of_strings(table, None, form_of(X))
    if not named and not any(dtype.kind in "OU" for dtype in table.dtypes):
        return None
    if hasattr(model, "__sklearn_tags__"):
        return _scikit_layout(model, table, is_bare, named)
    return None if _is_torch_module(model) else _table_layout(table, text_columns_of(table, named), {})


def open_model(model: Any, layout: TextLayout, options: ModelOptions) -> TextModel:
    """Return a model, loaded if it is a folder or a name, ready to be asked."""
    if huggingface.lacks_tokeniser(model):
        raise InputError(
            f"a {type(model).__name__} takes token numbers, not texts. "
            "Pass transformers.pipeline('text-classification', model=model, tokenizer=tokenizer)"
        )
    if layout.form != "table":
        options = replace(options, foreign=None)
    if isinstance(model, str | os.PathLike) or huggingface.is_loaded(model):
        classifier = huggingface.TextClassifier(model)
        return TextModel(FunctionScorer(classifier, options), layout, classifier)
    if hasattr(model, "__sklearn_tags__") or hasattr(model, "predict_proba"):
        return TextModel(EstimatorScorer(model, options, layout.categories), layout)
    if _is_torch_module(model):
        return TextModel(FunctionScorer(partial(_call_module, model), options), layout)
    return TextModel(FunctionScorer(model.predict if can_predict(model) else model, options), layout)


def _call_module(module: Any, texts: Any) -> Any:
    # Imported here, because torch is slow to import.
    import torch

    from rulelens.networks.adapters.pytorch_runner import evaluation_mode

    with evaluation_mode(module), torch.no_grad():
        return module(texts)


def _is_torch_module(model: Any) -> bool:
    return hasattr(model, "named_parameters")


def _table_layout(table: pd.DataFrame, text_columns: list[Any], categories: dict[int, list[Any]]) -> TextLayout | None:
    """Return the layout of a model that takes a whole table, and does not show what it does with the text columns."""
    if not text_columns:
        return None
    return TextLayout(tuple(table.columns), tuple(text_columns), "table", table.shape[1] > 1, categories)


def _scikit_layout(model: Any, table: pd.DataFrame, is_bare: bool, named: Sequence[str] | None) -> TextLayout | None:
    """Return the layout of a scikit-learn model, by following the columns to its vectorisers."""
    # Imported here, because scikit-learn is slow to import.
    from rulelens.networks.adapters import scikit_steps
    from rulelens.networks.adapters.estimator import column_names

    steps = scikit_steps.steps_of(model)
    is_unfitted = any(hasattr(step, "transformers") and not hasattr(step, "transformers_") for step in steps)
    if is_unfitted:
        return None

    names = column_names(model, table.columns)
    if names:
        table = table if is_bare and len(names) == 1 else select_model_columns(table, names)
        table = table.set_axis(names, axis=1)
    elif not hasattr(model, "n_features_in_") and scikit_steps.text_columns(model, 1):
        return TextLayout.of_strings(table, named or None)

    if getattr(model, "n_features_in_", table.shape[1]) != table.shape[1]:
        return None
    vectorised = table.columns[sorted(set(scikit_steps.text_columns(model, table.shape[1])))].tolist()
    has_own_steps = _has_own_steps(model)
    if not vectorised and not has_own_steps:
        return None
    categories = scikit_steps.encoded_columns(model, table)
    if has_own_steps:
        # A step of the user's may pick some of the columns that reach it, or cut texts into words itself.
        candidates = {*text_columns_of(table, named), *(label for label in vectorised if holds_strings(table[label]))}
        unencoded = [label for position, label in enumerate(table.columns) if position not in categories]
        return _table_layout(table, [label for label in unencoded if label in candidates], categories)
    return TextLayout(tuple(table.columns), tuple(vectorised), "table", categories=categories)


def _has_own_steps(model: Any) -> bool:
    """Return whether a model prepares its rows with code from outside scikit-learn."""
    parts = [model, *model.get_params(deep=True).values()] if hasattr(model, "get_params") else [model]
    for part in parts:
        is_step = hasattr(part, "transform") or part is model
        if (is_step and not is_stock(part)) or getattr(part, "func", None) is not None:
            return True
    return False
