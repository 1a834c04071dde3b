"""LightGBM's and XGBoost's boosters, and their own files, as objects that follow scikit-learn's conventions."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.networks.adapters.answers import ModelTraits
from rulelens.networks.adapters.labels import several_labels_error
from rulelens.networks.adapters.libraries import is_instance
from rulelens.networks.adapters.readers import OutputReader, learn_reading
from rulelens.networks.options import ModelOptions

# How each library's files begin: LightGBM's text, and XGBoost's JSON or binary JSON.
_FILE_STARTS = {
    "lightgbm": re.compile(rb"tree\s+version=v"),
    "xgboost": re.compile(rb"\s*\{.{0,20}?learner", re.DOTALL),
}
_START_BYTES = 64
# What each of XGBoost's objectives for classes gives. With several classes it is asked for its margins.
_XGBOOST_OUTPUTS = {
    "binary:logistic": "probabilities",
    "reg:logistic": "probabilities",
    "binary:logitraw": "logits",
    "binary:hinge": "labels",
    "multi:softmax": "logits",
    "multi:softprob": "logits",
}
# The objectives that predict a quantity. Any other, such as a ranking or the user's own, may give a score or a logit.
_XGBOOST_REGRESSIONS = ("reg:", "count:")
_LIGHTGBM_REGRESSIONS = ("regression", "huber", "fair", "poisson", "quantile", "mape", "gamma", "tweedie")


def as_estimator(model: Any) -> BoosterEstimator | None:
    """Return a booster as an estimator, or None if the model is something else."""
    for library, estimator_type in ("lightgbm", LightGbmEstimator), ("xgboost", XGBoostEstimator):
        if is_instance(model, library, "Booster"):
            return estimator_type(model)
    return None


def library_of(path: Path) -> str | None:
    """Return the library whose booster a file holds, or None if it holds none."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    return next((library for library, pattern in _FILE_STARTS.items() if pattern.match(start)), None)


def load(path: Path) -> BoosterEstimator | None:
    """Return the booster in a file as an estimator, or None if the file holds something else."""
    library = library_of(path)
    if library is None:
        return None
    try:
        return LightGbmEstimator.load(path) if library == "lightgbm" else XGBoostEstimator.load(path)
    except ImportError as error:
        raise InputError(f"{path} is a model of {library}, which is missing; run `pip install {library}`") from error
    except Exception as error:  # Each library has errors of its own.
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is damaged, or from another version of {library}: {cause}") from error


class BoosterEstimator(ABC):
    """A booster, whose ``predict`` returns probabilities or a number.

    Attributes
    ----------
    n_features_in_, feature_names_in_, is_categorical_
        As for scikit-learn's histogram gradient boosting. The names are absent if the booster has none.
    """

    # The kind of output that its objective gives, or None for a number.
    _kind: str | None
    _is_regressor: bool
    _target_count = 1

    def __init__(self, width: int, names: list[str] | None, categorical: list[int]) -> None:
        self.n_features_in_ = width
        if names is not None:
            self.feature_names_in_ = names
        self.is_categorical_ = np.isin(np.arange(width), categorical)

    @abstractmethod
    def predict(self, rows: Any) -> Array:
        """Return the booster's scores."""

    def reader(self, answer: Array, row_count: int, options: ModelOptions) -> OutputReader:
        """Return the reader of the booster's answers, which its objective settles."""
        traits = ModelTraits(kind=self._kind, ends_linear=self._kind is None, is_regressor=self._is_regressor)
        reader = learn_reading(answer, row_count, options, traits)
        if self._target_count > 1 and reader.place.label is None:
            raise several_labels_error(self._target_count)
        return reader

    def _with_categories(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Give the type ``category``, which a data file does not keep, to the columns that had it in training."""
        if not self.is_categorical_.any():
            return frame
        return frame.astype(dict.fromkeys(frame.columns[self.is_categorical_], "category"))


class LightGbmEstimator(BoosterEstimator):
    """A ``lightgbm.Booster``."""

    def __init__(self, booster: Any) -> None:
        self._booster = booster
        names = booster.feature_name()
        is_nameless = names == [f"Column_{position}" for position in range(len(names))]
        # A booster that is reloaded has its settings under their main names.
        settings = type(booster)(model_str=booster.model_to_string(num_iteration=1)).params
        categorical = np.ravel(settings.get("categorical_feature", [])).tolist()
        super().__init__(len(names), None if is_nameless else names, categorical)
        gives_probabilities = settings.get("objective") in ("binary", "multiclass", "multiclassova", "cross_entropy")
        self._kind = "probabilities" if gives_probabilities else None
        self._is_regressor = settings.get("objective", "").startswith(_LIGHTGBM_REGRESSIONS)

    @classmethod
    def load(cls, path: Path) -> LightGbmEstimator:
        """Read the library's own file."""
        import lightgbm

        return cls(lightgbm.Booster(model_file=path))

    def predict(self, rows: Any) -> Array:
        if isinstance(rows, pd.DataFrame):
            took_categories = len(self._booster.pandas_categorical or ()) == self.is_categorical_.sum()
            rows = self._with_categories(rows) if took_categories else rows
        return self._booster.predict(rows)


class XGBoostEstimator(BoosterEstimator):
    """An ``xgboost.Booster``."""

    def __init__(self, booster: Any) -> None:
        self._booster = booster
        categorical = [position for position, kind in enumerate(booster.feature_types or ()) if kind == "c"]
        super().__init__(booster.num_features(), booster.feature_names, categorical)
        learner = json.loads(booster.save_config())["learner"]
        objective = learner["objective"]["name"]
        self._target_count = int(learner["learner_model_param"]["num_target"])
        self._predict_type = "margin" if objective.startswith("multi:") else "value"
        self._kind = _XGBOOST_OUTPUTS.get(objective)
        self._is_regressor = self._kind is None and objective.startswith(_XGBOOST_REGRESSIONS)
        # A file from the scikit-learn interface stops at the best round, as that does. A plain booster uses all.
        stops_early = booster.attr("scikit_learn") is not None and booster.attr("best_iteration") is not None
        self._rounds = (0, booster.best_iteration + 1 if stops_early else 0)

    @classmethod
    def load(cls, path: Path) -> XGBoostEstimator:
        """Read the library's own file."""
        import xgboost

        # From bytes, the format is told by the content and not by the file's ending.
        return cls(xgboost.Booster(model_file=bytearray(path.read_bytes())))

    def predict(self, rows: Any) -> Array:
        if isinstance(rows, pd.DataFrame) and self.is_categorical_.any():
            rows = self._with_categories(rows)
        elif isinstance(rows, pd.DataFrame):
            # The columns are in the booster's order already, and it would take milliseconds to inspect a table.
            rows = rows.to_numpy(np.float32, na_value=np.nan)
        return self._booster.inplace_predict(
            rows, iteration_range=self._rounds, predict_type=self._predict_type, validate_features=False
        )
