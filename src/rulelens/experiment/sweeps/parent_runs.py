"""The run that stands for a whole sweep in MLflow, and under which its UI groups the runs that the sweep makes.

The same command always has the same parent, so a sweep that is resumed or repeated adds no second one. A run has only
one parent, and keeps it when another sweep reuses it. So each sweep also tags all runs that gave its results, and has
a saved view of those.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field

import pandas as pd
from mlflow.entities import DatasetInput

from rulelens import __version__
from rulelens._core.atomic_files import digest, lock
from rulelens.errors import counted
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.jobs.figures import result_text
from rulelens.experiment.jobs.run_settings import run_params
from rulelens.experiment.sweeps.summary import SweepSummary
from rulelens.experiment.sweeps.task import JobResult
from rulelens.experiment.tracking import artifact_names
from rulelens.experiment.tracking.entries import to_params
from rulelens.experiment.tracking.store import Store, tag_filter
from rulelens.experiment.tracking.views import view, view_address, view_tag

# A sweep's name lists so many methods or data sets, and counts them if they are more.
_MOST_NAMED = 3
# More columns of settings than this would not fit on a screen beside the results.
_MOST_SHOWN_PARAMS = 6


@dataclass
class _Parent:
    """A sweep's run in one experiment, with the jobs that are tracked there."""

    store: Store
    key: str
    run_id: str
    jobs: list[Job] = field(default_factory=list)


class ParentRuns(ExitStack):
    """A sweep's run in each experiment that its jobs use. The runs end with the ``with`` block, as it does."""

    def __init__(self) -> None:
        super().__init__()
        self._parents: dict[str, _Parent] = {}
        self._table = pd.DataFrame()
        self._remarks = ""

    def adopt(self, jobs: Sequence[Job]) -> None:
        """Set each job's ``tracking.parent_run``, which goes with the job to any worker.

        This reaches each job's store, so one that is down stops the sweep and does not fail every job.
        """
        jobs_by_place = defaultdict(list)
        for job in jobs:
            jobs_by_place[repr(job.tracking)].append(job)
        for place, its_jobs in jobs_by_place.items():
            if place not in self._parents:
                self._parents[place] = self._open(its_jobs)
            parent = self._parents[place]
            parent.jobs += its_jobs
            for job in its_jobs:
                job.tracking.parent_run = parent.run_id

    def record(self, summary: SweepSummary) -> None:
        """Show the results of the adopted jobs on the sweep's page, with a link to a table of all its runs."""
        self._table = summary.table()
        self._remarks = "\n".join(summary.remarks())
        report = summary.printout().to_text()
        for parent in self._parents.values():
            pairs = zip(summary.jobs, summary.results, strict=True)
            members = {result.run_id for job, result in pairs if job.tracking.parent_run == parent.run_id}
            _tag_members(parent, members - {""})
            _log_datasets(parent)
            _save_view(parent)
            parent.store.client.log_text(parent.run_id, report, artifact_names.REPORT)
        self.conclude(_lead(summary.jobs, summary.results))

    def conclude(self, lead: str) -> None:
        """Open the description of a recorded sweep with these sentences, such as the conclusion of its analysis."""
        for parent in self._parents.values():
            link = f"[Compare this sweep's runs]({view_address(parent.store.experiment_id, parent.key)})"
            parent.store.describe(parent.run_id, lead, self._remarks, link, self._table)

    def _open(self, jobs: Sequence[Job]) -> _Parent:
        store = Store.open(jobs[0].tracking)
        key = digest([asdict(job) | {"force": False} for job in jobs], __version__)
        with lock(store.home / "cache" / key):  # The same command may have been started twice.
            earlier = store.search(tag_filter(sweep=key), status="")
            earlier_id = earlier[0].info.run_id if earlier else ""
            run_id = self.enter_context(store.run(_name(jobs), "sweep", {"rulelens.sweep": key}, earlier_id))
        # A run without params would have its description at the foot of its page.
        store.log(run_id, params={"methods": _options(jobs, "extractor"), "datasets": _options(jobs, "dataset")})
        store.describe(run_id, "The sweep has not ended. If it was stopped, repeat its command to resume it.")
        return _Parent(store, key, run_id)


def _name(jobs: Sequence[Job]) -> str:
    """Return a name such as "sweep: cart, distill on 9 data sets"."""
    parts = []
    for group, noun in (("extractor", "method"), ("dataset", "data set")):
        names = _options(jobs, group)
        parts.append(", ".join(names) if len(names) <= _MOST_NAMED else counted(len(names), noun))
    return f"sweep: {' on '.join(parts)}"


def _options(jobs: Sequence[Job], group: str) -> list[str]:
    return list(dict.fromkeys(job.names[group] for job in jobs))


def _lead(jobs: Sequence[Job], results: Sequence[JobResult]) -> str:
    """Say how many jobs gave rules and, if all are on one data set, which gave the most faithful."""
    with_rules = [(job, result.means) for job, result in zip(jobs, results, strict=True) if result.run_id]
    failures = sum(result.status == "failed" for result in results)
    totals = f"{len(with_rules):,} of {counted(len(jobs), 'job')} gave rules"
    totals += f", and {failures:,} failed." if failures else "."
    if len({repr((job.dataset, job.output, job.threshold)) for job, _ in with_rules}) != 1:
        return totals
    job, means = max(with_rules, key=lambda pair: (pair[1]["val_fidelity"], -pair[1]["length"]))
    best = result_text({measure: [mean] for measure, mean in means.items()})
    return f"{best} by {job.names['extractor']}, the most faithful on held-out rows. {totals}"


def _member_tag(parent: _Parent) -> str:
    return f"rulelens.in_sweep.{parent.key}"


def _member_filter(parent: _Parent) -> str:
    return f"tags.`{_member_tag(parent)}` = 'true'"


def _tag_members(parent: _Parent, members: set[str]) -> None:
    """Tag the runs that gave the sweep's results, and untag those that they replace, as after a change of the data."""
    client = parent.store.client
    tagged = {run.info.run_id for run in parent.store.search(_member_filter(parent))}
    for run_id in members - tagged:
        client.set_tag(run_id, _member_tag(parent), "true")
    for run_id in tagged - members:
        client.delete_tag(run_id, _member_tag(parent))


def _log_datasets(parent: _Parent) -> None:
    """List the data sets of the sweep's runs as its own."""
    inputs: dict[tuple[str, str], DatasetInput] = {}
    for run in parent.store.search(_member_filter(parent)):
        inputs |= {(used.dataset.name, used.dataset.digest): used for used in run.inputs.dataset_inputs}
    parent.store.client.log_inputs(parent.run_id, list(inputs.values()))


def _save_view(parent: _Parent) -> None:
    """Save a table of the sweep's runs: by data set if there are several, and otherwise the most faithful first."""
    has_several_datasets = len({job.names["dataset"] for job in parent.jobs}) > 1
    table = view(
        _name(parent.jobs),
        _swept_params(parent.jobs)[:_MOST_SHOWN_PARAMS],
        searchFilter=_member_filter(parent),
        orderByKey="params.`dataset`" if has_several_datasets else "metrics.`val_fidelity`",
        orderByAsc=has_several_datasets,
    )
    store = parent.store
    store.client.set_experiment_tag(store.experiment_id, view_tag(parent.key), table)


def _swept_params(jobs: Sequence[Job]) -> list[str]:
    """Return the params in which the runs of one method on one data set differ."""
    first_runs: dict[tuple[str, str], set[tuple[str, str]]] = {}
    swept = set()
    for job in jobs:
        params = {(param.key, param.value) for param in to_params(run_params(job))}
        first = first_runs.setdefault((job.names["extractor"], job.names["dataset"]), params)
        swept |= {key for key, _ in params ^ first}
    return sorted(swept)
