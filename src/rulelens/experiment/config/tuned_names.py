"""The names under which tuning saves its winners, so that no data set takes another's."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from rulelens._core.atomic_files import digest
from rulelens.data.data_settings import DataSettings


def data_source(data: DataSettings, home: Path) -> str:
    """Return a data set's name, or its file's path from the store's folder, which holds when both are moved."""
    if not data.path:
        return str(data.name)
    path = Path(data.path).expanduser().resolve()
    return Path(os.path.relpath(path, home) if path.drive == home.drive else path).as_posix()


def plain_name(names: Mapping[str, str]) -> str:
    """Return the architecture option for a data set's name and a feature selection."""
    name = f"tuned_{names['dataset']}_{names['feature_selection']}".removesuffix("_all")
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def option_file(home: Path, name: str) -> Path:
    """Return the file of a tuned architecture."""
    return home / "conf" / "architecture" / f"{name}.yaml"


def tuned_name(names: Mapping[str, str], data: DataSettings, home: Path) -> str:
    """Return the option that is this data set's own: the plain name, unless a namesake has taken that."""
    source = data_source(data, home)
    plain = plain_name(names)
    distinct = f"{plain}_{digest(source)[:6]}"
    if option_file(home, distinct).exists():
        return distinct
    if not option_file(home, plain).exists():
        return plain
    owner = (yaml.safe_load(option_file(home, plain).read_bytes()) or {}).get("tuned_for")
    return plain if owner in (source, None) else distinct
