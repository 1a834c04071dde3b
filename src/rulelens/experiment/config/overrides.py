"""Reading ``KEY=VALUE`` overrides, and rewriting them into the stricter form that Hydra takes."""

import re
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import OverrideParseException

from rulelens.errors import InputError
from rulelens.experiment.config.credentials import redact

# Hydra's grammar does not allow an unquoted value to begin with the ~ of a home folder.
_VALUE_IN_HOME_FOLDER = re.compile(r"^([^=]+)=(~[^'\"]*)$")
_LAYER_WIDTHS = re.compile(r"\d+(-\d+)*")
_FEATURE_SELECTION = re.compile(r"(?P<method>fsen|fsdt)_(?P<k>\d+)")


def parse_override(line: str) -> Override:
    """Parse one override, and explain the quoting if Hydra cannot read it."""
    line = _VALUE_IN_HOME_FOLDER.sub(r"\1='\2'", line)
    try:
        return OverridesParser.create().parse_overrides([line])[0]
    except OverrideParseException:
        hint = "write KEY=VALUE, with a value that holds accents, = or ( in quotes: \"key='value'\""
        raise InputError(redact(f"cannot read the override {line!r}; {hint}")) from None


def to_hydra_form(line: str, loader: ConfigLoader) -> str:
    """Rewrite an override so that any key can be set without a ``+``, and an option such as ``64-32`` needs no file.

    Parameters
    ----------
    line : str
        The override as the user wrote it.
    loader : ConfigLoader
        Tells which config groups and options exist.

    Returns
    -------
    str
        The override to give to Hydra.
    """
    override = parse_override(line)
    line = str(override.input_line)
    if override.is_delete() or override.is_hydra_override():
        return line

    key = override.key_or_group
    sources = loader.get_sources()
    is_group = "." not in key and any(source.is_group(key) for source in sources)
    if not is_group:
        return "++" + line.lstrip("+")
    if override.is_sweep_override():
        return line.lstrip("+")

    value = override.value()
    option = "-".join(map(str, value)) if isinstance(value, list) else str(value)
    if not any(source.is_config(f"{key}/{option}") for source in sources):
        _register_option(key, option)
    return f"{key}='{option}'"


def _register_option(group: str, option: str) -> None:
    """Create an option whose name holds all its settings, such as the architecture ``64-32`` or ``fsen_25``."""
    settings: dict[str, Any]
    selection = _FEATURE_SELECTION.fullmatch(option)
    if group == "architecture" and _LAYER_WIDTHS.fullmatch(option):
        settings = {"hidden": [int(width) for width in option.split("-")]}
    elif group == "feature_selection" and selection:
        settings = {"method": selection["method"], "k": int(selection["k"])}
    else:
        return
    ConfigStore.instance().store(option, settings, group)
