"""The methods that other packages offer through entry points."""

import pkgutil
import sys
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import entry_points
from typing import Any

from rulelens.errors import InputError

ENTRY_POINT_GROUP = "rulelens.methods"


def installed_methods() -> dict[str, str]:
    """Return the name of each such method and the dotted path of its class. Nothing is imported."""
    return _methods_on(tuple(sys.path))


@lru_cache(maxsize=1)
def _methods_on(import_path: tuple[str, ...]) -> dict[str, str]:
    """Read the entry points, which takes a file from every installed package, once for each import path."""
    found = entry_points(group=ENTRY_POINT_GROUP)
    return dict(sorted((entry.name, entry.value.replace(":", ".")) for entry in found))


def imported(path: str, subject: str) -> Any:
    """Return the object at a dotted path. ``subject`` names it in the error that says why it cannot be imported."""
    try:
        with suppress(AttributeError):
            return pkgutil.resolve_name(path)
        # That takes a submodule whose own imports fail for a missing attribute. With a colon, it raises the cause.
        module, _, attribute = path.rpartition(".")
        return pkgutil.resolve_name(f"{module}:{attribute}")
    except (Exception, SystemExit) as error:
        raise InputError(f"{subject} is {path!r}, which cannot be imported: {type(error).__name__}: {error}") from error
