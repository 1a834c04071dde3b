"""The names of the architectures that tuning saves. Two data sets never share one, even if their names are alike."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from rulelens._core.atomic_files import digest
from rulelens.data.data_settings import DataSettings

# The characters of a hash that are added to a name to tell it from another.
HASH_SUFFIX_LENGTH = 6


def data_source(data: DataSettings, home: Path) -> str:
    """Return a data set's name, or its file's path relative to the store's folder, so that both can move together."""
    if not data.path:
        return str(data.name)
    path = Path(data.path).expanduser().resolve()
    if path.drive == home.drive:  # Windows has no relative path from one drive to another.
        path = Path(os.path.relpath(path, home))
    return path.as_posix()


def plain_name(names: Mapping[str, str]) -> str:
    """Return the architecture option for the data set and the feature selection in a job's ``names``."""
    name = f"tuned_{names['dataset']}_{names['feature_selection']}".removesuffix("_all")
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def option_file(home: Path, name: str) -> Path:
    """Return the config file of a tuned architecture."""
    return home / "conf" / "architecture" / f"{name}.yaml"


def tuned_name(names: Mapping[str, str], data: DataSettings, home: Path) -> str:
    """Return a data set's architecture option: the plain name, with a hash if another data set has taken that."""
    source = data_source(data, home)
    plain = plain_name(names)
    with_hash = f"{plain}_{digest(source)[:HASH_SUFFIX_LENGTH]}"
    if option_file(home, with_hash).exists():
        return with_hash

    plain_file = option_file(home, plain)
    if not plain_file.exists():
        return plain
    architecture = yaml.safe_load(plain_file.read_bytes()) or {}
    is_for_this_data = architecture.get("tuned_for") in (source, None)
    return plain if is_for_this_data else with_hash
