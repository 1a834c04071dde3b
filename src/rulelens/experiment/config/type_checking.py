"""Checking a composed config against its dataclass, and an extractor's config against its class's signature."""

import dataclasses
import difflib
import inspect
import typing
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from rulelens.errors import InputError
from rulelens.experiment.config.credentials import redact
from rulelens.extractors import require_method_class
from rulelens.extractors.outside.installed import imported

Settings = TypeVar("Settings")
# A column named 7 or an experiment named 2024 arrives from the command line as a number.
_LENIENT = ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True)


def typed(schema: type[Settings], values: Any, prefix: str = "") -> Settings:
    """Build a dataclass from nested dictionaries, and name any key that is unknown or holds the wrong type.

    Parameters
    ----------
    schema : type
        The dataclass.
    values : mapping
        The values of its fields.
    prefix : str
        What messages put before a key, such as ``"dataset."``.

    Returns
    -------
    object
        An instance of ``schema``.
    """
    if not isinstance(values, Mapping):
        raise InputError(f"{prefix.rstrip('.')} must hold keys and values, but is {values!r}")
    hints = typing.get_type_hints(schema)
    _refuse_unknown_keys(values, hints, prefix)
    fields = {name: _convert(value, hints[name], prefix + name) for name, value in values.items()}
    return schema(**fields)


def typed_extractor(values: Mapping[str, Any]) -> dict[str, Any]:
    """Check an extractor's settings, and add its class's defaults so that the run records all of them."""
    given = dict(values)
    target = given.pop("_target_", None)
    extractor_class = imported(str(target), "extractor._target_")
    if not inspect.isroutine(extractor_class):  # A function may return an extractor.
        require_method_class(extractor_class, f"extractor._target_ is {target!r}")
    if "seed" in given:
        raise InputError("the extractor takes the run's seed: write seed=... in place of extractor.seed=...")

    parameters = inspect.signature(extractor_class).parameters
    settings = {name: parameter.default for name, parameter in parameters.items() if name != "seed"}
    _refuse_unknown_keys(given, settings, "extractor.")
    if given.get("max_length") is not None and "max_rules" in settings:
        # As in `rulelens.extract`, a length replaces the default limit on the number of rules.
        given.setdefault("max_rules", None)
    hints = typing.get_type_hints(extractor_class)
    for name, value in given.items():
        if isinstance(value, Mapping) and "_target_" in value:  # Such as a learner whose package is not installed.
            imported(str(value["_target_"]), f"extractor.{name}._target_")
        settings[name] = _convert(value, hints.get(name, Any), f"extractor.{name}")
    for name, value in settings.items():
        if value is inspect.Parameter.empty:
            raise InputError(f"{target} has no default for {name!r}; set extractor.{name}")
    return {"_target_": target, **settings}


def _convert(value: Any, hint: Any, key: str) -> Any:
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return typed(hint, value, f"{key}.")
    try:
        return TypeAdapter(hint, config=_LENIENT).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].replace("Input should", "it should")
        raise InputError(redact(f"{key} is {value!r}, but {reason}")) from None


def _refuse_unknown_keys(given: Collection[str], known: Collection[str], prefix: str) -> None:
    for name in given:
        if name in known:
            continue
        close = difflib.get_close_matches(str(name), known, n=1)
        hint = f"did you mean {prefix + close[0]!r}?" if close else f"the keys there are {', '.join(known)}"
        raise InputError(f"unknown config key {prefix + str(name)!r}; {hint}")
