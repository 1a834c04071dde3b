"""Recognise another library's objects without importing it, which is slow, and may not be possible."""

import sys
from typing import Any


def is_instance(value: Any, module_name: str, class_name: str) -> bool:
    """Return whether a value is of a module's class. Whoever holds one has imported that module already.

    Examples
    --------
    >>> is_instance(1, "builtins", "int"), is_instance(1, "catboost", "CatBoost")
    (True, False)
    """
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, getattr(module, class_name))
