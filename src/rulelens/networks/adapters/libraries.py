"""Recognise another library's objects without importing it, which is slow, and may not be possible."""

import sys
from typing import Any

# The libraries whose estimators keep all of scikit-learn's conventions. A subclass of the user's may not.
_STOCK_LIBRARIES = ("sklearn", "lightgbm", "xgboost")


def is_instance(value: Any, module_name: str, class_name: str) -> bool:
    """Return whether a value is of a module's class. Whoever holds one has imported that module already.

    Examples
    --------
    >>> is_instance(1, "builtins", "int"), is_instance(1, "catboost", "CatBoost")
    (True, False)
    """
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, getattr(module, class_name))


def library_name(value: Any) -> str:
    """Return the name of the package that defines a value's class."""
    return type(value).__module__.partition(".")[0]


def is_stock(step: Any) -> bool:
    """Return whether an estimator is a library's own, and so keeps all of scikit-learn's conventions."""
    return library_name(step) in _STOCK_LIBRARIES


def can_predict(model: Any) -> bool:
    """Return whether a model has ``predict_proba`` or ``predict``."""
    return hasattr(model, "predict_proba") or hasattr(model, "predict")
