"""Checking a composed config against its dataclass, and an extractor's against its class's signature."""

import dataclasses
import difflib
import inspect
import pkgutil
import typing
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from rulelens.errors import InputError
from rulelens.experiment.config.credentials import redact

Settings = TypeVar("Settings")
# A column named 7 or an experiment named 2024 arrives from the command line as a number.
_LENIENT = ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True)


def typed(schema: type[Settings], values: Any, prefix: str = "") -> Settings:
    """Build a dataclass from nested dictionaries, naming any key that is unknown or holds the wrong type."""
    if not isinstance(values, Mapping):
        raise InputError(f"{prefix.rstrip('.')} must hold keys and values, but is {values!r}")
    hints = typing.get_type_hints(schema)
    _refuse_unknown(values, hints, prefix)
    return schema(**{name: _checked(hints[name], value, prefix + name) for name, value in values.items()})


def typed_extractor(values: Mapping[str, Any]) -> dict[str, Any]:
    """Check an extractor's settings, and add its class's defaults so that the run records all of them."""
    given = dict(values)
    target = given.pop("_target_", None)
    try:
        method = pkgutil.resolve_name(str(target))
    except (ImportError, AttributeError, ValueError):
        raise InputError(f"extractor._target_ must name an extractor class, but is {target!r}") from None
    if "seed" in given:
        raise InputError("the extractor takes the run's seed: write seed=... in place of extractor.seed=...")
    parameters = inspect.signature(method).parameters.values()
    defaults = {parameter.name: parameter.default for parameter in parameters if parameter.name != "seed"}
    _refuse_unknown(given, defaults, "extractor.")
    hints = typing.get_type_hints(method)
    checked = {name: _checked(hints.get(name, Any), value, f"extractor.{name}") for name, value in given.items()}
    return {"_target_": target, **defaults, **checked}


def _checked(hint: Any, value: Any, name: str) -> Any:
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return typed(hint, value, f"{name}.")
    try:
        return TypeAdapter(hint, config=_LENIENT).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].replace("Input should", "it should")
        raise InputError(redact(f"{name} is {value!r}, but {reason}")) from None


def _refuse_unknown(given: Collection[str], known: Collection[str], prefix: str) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, 1)
            hint = f"did you mean {prefix + close[0]!r}?" if close else f"the keys there are {', '.join(known)}"
            raise InputError(f"unknown config key {prefix + str(name)!r}; {hint}")
