import json

import pytest

from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.sweeps.parent_runs import ParentRuns
from rulelens.experiment.sweeps.summary import SweepSummary
from rulelens.experiment.sweeps.task import JobResult
from rulelens.experiment.tracking.store import Store, tag_filter
from rulelens.experiment.tracking.views import view_tag


def jobs(*lines):
    return [compose_job(["dataset=iris", "extractor=cart", *line.split()]) for line in lines]


def finished(job, fidelity=0.5):
    """Make a job's run as a worker would, from the job alone."""
    with Store.open(job.tracking).run("job", "extraction") as run_id:
        return JobResult("finished", run_id=run_id, means={"val_fidelity": fidelity, "length": 3})


def summary(jobs, results):
    return SweepSummary(jobs, results, [{"seed": str(job.seed)} for job in jobs])


def view_of(store, parent):
    saved = store.client.get_experiment(store.experiment_id).tags[view_tag(parent.data.tags["rulelens.sweep"])]
    return json.loads(json.loads(saved)["state"])


def members(store, parent):
    return {run.info.run_id for run in store.search(view_of(store, parent)["searchFilter"])}


def children(store, parent):
    return {run.info.run_id for run in store.search(f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'")}


def test_a_stopped_sweep_resumes_under_its_parent_and_a_wider_one_lists_what_it_reuses(store):
    with pytest.raises(KeyboardInterrupt), ParentRuns() as parents:
        parents.adopt(batch := jobs("seed=0", "seed=1"))
        first = finished(batch[0], 0.9)
        raise KeyboardInterrupt
    (stopped,) = store.search(status="KILLED")

    with ParentRuns() as parents:
        parents.adopt(batch := jobs("seed=0", "seed=1"))
        second = finished(batch[1])
        parents.record(summary(batch, [first, second]))
    (parent,) = store.search(tag_filter(kind="sweep"), status="")
    assert (parent.info.run_id, parent.info.status) == (stopped.info.run_id, "FINISHED")
    assert "rulelens.error" not in parent.data.tags
    assert parent.data.tags["mlflow.note.content"].startswith("Fidelity 90.0% at length 3 by cart")
    assert children(store, parent) == members(store, parent) == {first.run_id, second.run_id}
    assert "params.`seed`" in view_of(store, parent)["selectedColumns"]

    with ParentRuns() as parents:
        parents.adopt(batch := jobs("seed=0", "dataset=wine", "dataset=xor"))
        third = finished(batch[1])
        parents.record(summary(batch, [first, third, JobResult("failed")]))
    wider, _ = store.search(tag_filter(kind="sweep"))
    assert wider.info.run_name == "sweep: cart on iris, wine, xor"
    assert wider.data.tags["mlflow.note.content"].startswith("2 of 3 jobs gave rules, and 1 failed.")
    assert (children(store, wider), members(store, wider)) == ({third.run_id}, {first.run_id, third.run_id})
    assert children(store, parent) == members(store, parent) == {first.run_id, second.run_id}


def test_a_forced_sweep_lists_only_its_newest_runs(store):
    for line in ("force=false", "force=true"):
        with ParentRuns() as parents:
            parents.adopt(batch := jobs(line))
            result = finished(batch[0])
            parents.record(summary(batch, [result]))
    (parent,) = store.search(tag_filter(kind="sweep"))
    assert (len(children(store, parent)), members(store, parent)) == (2, {result.run_id})


def test_each_experiment_has_one_parent_for_all_batches(store):
    with ParentRuns() as parents:
        parents.adopt(first := jobs("seed=0", "tracking.experiment=other"))
        parents.adopt(second := jobs("seed=1"))
    own, other, later = (job.tracking.parent_run for job in first + second)
    assert own == later != other
    assert [run.info.run_id for run in store.search()] == [own]
