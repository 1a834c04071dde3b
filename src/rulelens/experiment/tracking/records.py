"""Finished extraction jobs, as they are identified in the store and read back from it.

Importing this does not load MLflow, which is slow, so a job can have its `Identity` before there is a store.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from rulelens.errors import InputError
from rulelens.experiment.config.job_settings import GROUPS
from rulelens.experiment.tracking.fold_results import read_folds

if TYPE_CHECKING:
    from mlflow.entities import Run

    from rulelens.experiment.tracking.store import Store


class Identity(NamedTuple):
    """Hashes that say which runs are the same work, are paired, or may be pooled.

    Attributes
    ----------
    job : str
        Covers everything that decides the result. Runs that share it are the same work.
    data : str
        Covers the table's contents.
    block : str
        Covers ``problem`` and the seed. Runs that share it have the same folds and networks.
    problem : str
        Covers ``data``, the features, the network's settings and the number of folds.
    method : str
        Covers the extractor's class and settings.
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
    """A finished extraction job.

    Attributes
    ----------
    run_id : str
        Its MLflow run.
    job, data, block, problem, method : str
        The hashes of its `Identity`.
    names : dict
        The label of its option in each config group.
    params : dict
        The run's params.
    folds : dict
        For each measure, its value in each fold.
    task : str
        ``"classification"``, or ``"regression"`` if the network gives a number.
    code : str
        A hash of the method's code without its settings. It is empty for runs of layouts 1 and 2.
    """

    run_id: str
    job: str
    data: str
    block: str
    problem: str
    method: str
    names: dict[str, str]
    params: dict[str, str]
    folds: dict[str, list[float]]
    task: str = "classification"
    code: str = ""

    @classmethod
    def load(cls, store: Store, everywhere: bool = False, **hashes: str) -> list[Record]:
        """Read finished jobs from a store.

        Parameters
        ----------
        store : Store
            The experiment to read.
        everywhere : bool
            Whether to read the store's other experiments too.
        **hashes : str
            The hashes of the `Identity` that the jobs must have.

        Returns
        -------
        list of Record
            The jobs, oldest first. Of a job that was done several times, the newest run is given.
        """
        from rulelens.experiment.tracking.store import FORMAT, tag_filter

        newest_first = store.search(tag_filter(kind="extraction", **hashes), everywhere)
        run_of_job = {}
        for run in reversed(newest_first):
            if int(run.data.tags["rulelens.format"]) > int(FORMAT):
                raise InputError(f"run {run.info.run_id} was written by a newer rulelens; upgrade to read it")
            run_of_job[run.data.tags["rulelens.job"]] = run
        runs = list(run_of_job.values())
        return [cls._from_run(run, folds) for run, folds in zip(runs, read_folds(store, runs), strict=True)]

    @classmethod
    def _from_run(cls, run: Run, folds: dict[str, list[float]]) -> Record:
        params = run.data.params
        hashes = {name: run.data.tags[f"rulelens.{name}"] for name in Identity._fields}
        names = {group: params.get(group, "") for group in GROUPS}
        # Runs of layouts 1 and 2 lack these tags.
        task = run.data.tags.get("rulelens.task", cls.task)
        code = run.data.tags.get("rulelens.code", cls.code)
        return cls(run.info.run_id, **hashes, names=names, params=params, folds=folds, task=task, code=code)
