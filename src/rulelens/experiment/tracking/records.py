"""How an extraction job is laid out as an MLflow run."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from mlflow.entities import Run

from rulelens.errors import InputError
from rulelens.experiment.config.composition import GROUPS
from rulelens.experiment.tracking.store import FORMAT, Store

Folds = Mapping[str, Sequence[float]]
_TAG_LENGTH = 5000  # The shortest limit among MLflow's stores.


class Identity(NamedTuple):
    """Hashes that say which runs are the same work, are paired, or may be pooled.

    ``data`` covers the table's contents, ``problem`` also the features, network and number of folds, and ``block``
    also the seed, so runs of one block share their networks. ``method`` covers the extractor's settings, ``job`` all.
    """

    job: str
    data: str
    block: str
    problem: str
    method: str

    def tags(self) -> dict[str, str]:
        """Return the hashes as MLflow tags."""
        return {f"rulelens.{name}": value for name, value in self._asdict().items()}


@dataclass(frozen=True)
class Record:
    """A finished job. ``folds`` holds each measure's value in each fold."""

    run_id: str
    job: str
    data: str
    block: str
    problem: str
    method: str
    names: dict[str, str]
    params: dict[str, str]
    folds: dict[str, list[float]]

    @classmethod
    def load(cls, store: Store, everywhere: bool = False, **hashes: str) -> list[Record]:
        """Return the finished jobs with the given `Identity` hashes, each once."""
        tags = {"kind": "extraction", **hashes}
        runs = store.search(" AND ".join(f"tags.`rulelens.{k}` = '{v}'" for k, v in tags.items()), everywhere)
        return list({record.job: record for record in map(cls._of, reversed(runs))}.values())

    @classmethod
    def _of(cls, run: Run) -> Record:
        tags, params = run.data.tags, run.data.params
        if int(tags["rulelens.format"]) > int(FORMAT):
            raise InputError(f"run {run.info.run_id} was written by a newer rulelens; upgrade to read it")
        pieces: list[str] = []
        while piece := tags.get(f"rulelens.folds.{len(pieces)}"):
            pieces.append(piece)
        return cls(
            run.info.run_id,
            **{name: tags[f"rulelens.{name}"] for name in Identity._fields},
            names={group: params.get(group, "") for group in GROUPS},
            params=params,
            folds=json.loads("".join(pieces)),
        )


def spread(values: Sequence[float]) -> tuple[float, float]:
    """Return the mean and the sample standard deviation of the folds that have a value."""
    known = np.array([value for value in values if value == value], float)
    return float(known.mean()) if len(known) else np.nan, float(known.std(ddof=1)) if len(known) > 1 else 0.0


def log_folds(store: Store, run_id: str, folds: Folds) -> None:
    """Log each measure's mean, deviation and value in each fold."""
    metrics: dict[str, float | Sequence[float]] = {}
    for name, values in folds.items():
        if not name.endswith("_rows"):
            metrics[name], metrics[f"{name}_std"] = spread(values)
            metrics[f"fold/{name}"] = values
    store.log(run_id, metrics=metrics)
    # A search returns tags but only a metric's last step, and asking for each history is too slow for an analysis.
    text = json.dumps(folds, separators=(",", ":"))
    for piece, start in enumerate(range(0, len(text), _TAG_LENGTH)):
        store.client.set_tag(run_id, f"rulelens.folds.{piece}", text[start : start + _TAG_LENGTH])
