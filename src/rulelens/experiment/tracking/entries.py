"""Turning settings and figures into params and metrics that MLflow accepts."""

import posixpath
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mlflow.entities import Metric, Param

from rulelens._core.atomic_files import digest
from rulelens.experiment.config.credentials import redact
from rulelens.experiment.config.tuned_names import HASH_SUFFIX_LENGTH

# The characters that MLflow refuses in the name of a param or metric.
_FORBIDDEN_IN_KEYS = re.compile(r"[^\w./ -]")
# MLflow takes names of 250 characters; this leaves room for a hash.
_LONGEST_KEY = 240
# MLflow's limit for the value of a param.
_LONGEST_VALUE = 6000


def to_params(settings: Mapping[str, Any]) -> list[Param]:
    """Return a param for each nested setting that is set, with a dotted name and without credentials."""
    params = []
    for name, value in flatten(settings):
        if value is None or value == []:
            continue
        text = redact(str(value))
        params.append(Param(_param_key(name), text[:_LONGEST_VALUE]))
    return params


def to_metrics(figures: Mapping[str, float | Sequence[float]], **links: str) -> list[Metric]:
    """Return a metric for each number. The numbers of a list become the steps 0, 1, ... of one name.

    ``links`` are MLflow's ``model_id``, ``dataset_name`` and ``dataset_digest`` for all of them.
    """
    milliseconds = int(time.time() * 1000)
    metrics = []
    for name, figure in figures.items():
        key = _FORBIDDEN_IN_KEYS.sub("_", name)
        values = figure if isinstance(figure, Sequence) else [figure]
        for step, value in enumerate(values):
            metrics.append(Metric(key, float(value), milliseconds, step, **links))
    return metrics


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each nested setting with its dotted name."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _param_key(name: str) -> str:
    """Return a name that MLflow takes. One that had to be changed gets a hash, so that two never become one."""
    key = _FORBIDDEN_IN_KEYS.sub("_", name)[:_LONGEST_KEY]
    # MLflow also refuses a name that is not a plain relative path.
    if posixpath.normpath(key) != key or key.startswith((".", "/")):
        key = re.sub(r"^\.|/", "_", key)
    if key == name:
        return name
    return f"{key}_{digest(name)[:HASH_SUFFIX_LENGTH]}"
