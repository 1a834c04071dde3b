"""scikit-learn's interface for a fitted classifier or regressor.

Loading and running rules does not import scikit-learn, so nothing here inherits from its base classes.
"""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from rulelens._core.matrix import Array
from rulelens.errors import InputError, quote_some
from rulelens.schema import Schema


class FittedEstimator(ABC):
    """A classifier or regressor that scikit-learn's pipelines, scorers and inspection tools accept.

    Like scikit-learn's ``FrozenEstimator``, it has no settings, and fitting or cloning leaves it as it is.
    """

    schema: Schema
    gives_number: bool

    @abstractmethod
    def predict(self, X: Any) -> Array:
        """Return the class label or the number of each row."""

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Ignore the data and return the estimator unchanged, so that a pipeline can fit its other steps."""
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on some rows, or R² if the answers are numbers.

        Parameters
        ----------
        X : table, array or sparse matrix
            The rows.
        y : array-like
            The label or number that each row should get.
        sample_weight : array-like, optional
            The weight of each row.

        Returns
        -------
        float
            The share of the rows that get their label, or of the numbers' variance that is explained.
        """
        from sklearn.metrics import accuracy_score, r2_score

        measure = r2_score if self.gives_number else accuracy_score
        return float(measure(y, self.predict(X), sample_weight=sample_weight))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings, of which there are none."""
        return {}

    def set_params(self, **params: Any) -> Self:
        """Refuse any setting."""
        if params:
            raise InputError(f"rules have no setting {quote_some(params)}; set it on the extractor")
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the training rows."""
        return len(self.schema.columns)

    @property
    def feature_names_in_(self) -> Array:
        """The names of those columns, if they had any."""
        if not self.schema.named:
            raise AttributeError("feature_names_in_")
        return np.array(self.schema.columns, object)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            estimator_type="regressor" if self.gives_number else "classifier",
            target_tags=TargetTags(required=False),
            classifier_tags=None if self.gives_number else ClassifierTags(),
            regressor_tags=RegressorTags() if self.gives_number else None,
            input_tags=InputTags(sparse=True, categorical=True, string=True, allow_nan=True),
        )
