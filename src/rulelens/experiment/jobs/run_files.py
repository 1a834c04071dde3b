"""Writing the files of a run, and what its page in MLflow's UI shows: its model, its headline and its description."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import LoggedModelInput, LoggedModelOutput

from rulelens.data.data_settings import CLASSIFICATION, REGRESSION
from rulelens.data.dataset import Dataset
from rulelens.evaluation.metrics import Evaluation
from rulelens.evaluation.reliance import Reliance
from rulelens.experiment.config.credentials import redact
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.cross_validation import pooled_agreement
from rulelens.experiment.jobs.figures import result_text
from rulelens.experiment.jobs.fits import FinalFit
from rulelens.experiment.jobs.run_settings import run_name
from rulelens.experiment.jobs.summary import run_notes, run_summary
from rulelens.experiment.serving import save_model
from rulelens.experiment.tracking import artifact_names
from rulelens.experiment.tracking.class_results import classes_text
from rulelens.experiment.tracking.dataset_input import log_dataset
from rulelens.experiment.tracking.entries import to_metrics
from rulelens.experiment.tracking.fold_results import Folds, mean_and_deviation
from rulelens.experiment.tracking.store import Store
from rulelens.ruleset import RuleSet

# MLflow sorts metrics by name, capitals first, so these copies open its table of compared runs and its charts.
_HEADLINE_METRICS = {"val_fidelity": "Main/held_out_fidelity", "length": "Main/length"}
_FORBIDDEN_IN_MODEL_NAMES = re.compile(r"""[/:.%"']""")
_LONGEST_MODEL_NAME = 200


def log_data_and_task(store: Store, run_id: str, context: JobContext) -> None:
    """Record a run's data set, and whether its network gives a class or a number."""
    log_dataset(store, run_id, context.loaded, context.job.dataset)
    store.client.set_tag(run_id, "rulelens.task", REGRESSION if context.gives_number else CLASSIFICATION)


def log_model_use(store: Store, run_id: str, context: JobContext) -> None:
    """Record how often a given model was asked, and link the run to it if it comes from MLflow."""
    given = context.given
    if given is None or given.source is None:
        return
    if given.budget.used is not None and given.budget.limit is not None:
        store.log(run_id, metrics={"queries": given.budget.used, "max_queries": given.budget.limit})
    logged = given.source.logged
    if logged is None:
        return
    links = {"uri": logged.uri, "run_id": logged.run_id, "id": logged.model_id}
    for name, value in links.items():
        if value:
            store.client.set_tag(run_id, f"rulelens.model_{name}", redact(str(value)))
    if logged.model_id:
        # MLflow's UI then lists the model on the run's page, and the run on the model's.
        store.client.log_inputs(run_id, models=[LoggedModelInput(logged.model_id)])


def log_files(
    store: Store,
    run_id: str,
    context: JobContext,
    rules: RuleSet,
    folds: Folds,
    held_out: Sequence[Evaluation],
    final_fit: FinalFit | None,
) -> None:
    """Log the rules, the reports, the config and a model to serve, and show the report on the run's page.

    Parameters
    ----------
    store, run_id
        The run.
    context : JobContext
        The job and its data.
    rules : RuleSet
        The rules to save.
    folds : mapping
        Each measure's value in each fold.
    held_out : sequence of Evaluation
        How the rules of each fold did on its validation rows.
    final_fit : FinalFit or None
        What else is known of the rules, if they were fitted on all rows.
    """
    job = context.job
    reliance = final_fit.reliance if final_fit else None
    agreement = pooled_agreement(held_out)
    notes = run_notes(context, rules, reliance)
    report = run_summary(rules, folds, agreement, notes).to_text()
    title = run_name(job)
    data_name = context.dataset.name
    if not final_fit:
        title += f": the rules of the first of {job.folds} folds"
        data_name += ", without the rows that the first fold held out"
    texts = {
        artifact_names.CONFIG: job.to_yaml(),
        artifact_names.NOTES: json.dumps(notes._asdict()),
        **rules_files(context, rules, report, held_out, reliance, title=title, data_name=data_name),
    }
    if agreement is not None:
        texts[artifact_names.CLASSES] = classes_text(agreement)
    means = {name: mean_and_deviation(folds[name])[0] for name in _HEADLINE_METRICS}
    with TemporaryDirectory() as folder, TemporaryDirectory() as scratch:
        # Only the rules of all rows are meant for use, so only they are a model among the files that --out copies.
        model_folder = Path(folder if final_fit else scratch, artifact_names.MODEL)
        model_name = run_name(job) if final_fit else f"{run_name(job)} (first fold)"
        log_model(store, run_id, context.loaded, rules, model_name, means, model_folder)
        for name, text in texts.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        if final_fit and final_fit.network_file:
            shutil.copy(final_fit.network_file, Path(folder, artifact_names.NETWORK))
        store.client.log_artifacts(run_id, folder)
    store.describe(run_id, f"{result_text(folds)}, on the held-out rows of {job.folds} folds.", report)


def rules_files(
    context: JobContext,
    rules: RuleSet,
    report: str,
    held_out: Sequence[Evaluation],
    reliance: Reliance | None,
    *,
    title: str,
    data_name: str,
) -> dict[str, str]:
    """Return the files that every run with rules has, by name.

    Parameters
    ----------
    context : JobContext
        The job and its data.
    rules : RuleSet
        The rules to save.
    report : str
        The printed result.
    held_out, reliance, title, data_name
        As in `RuleSet.to_html`.
    """
    job = context.job
    model_name = job.names["architecture"]
    if job.trains_network:
        model_name = f"an MLP with the layers {job.architecture.shape}, trained by rulelens"
    page = rules.to_html(
        title=title,
        reliance=reliance,
        held_out=held_out,
        model_name=model_name,
        data_name=data_name,
        target_name=job.dataset.target,
    )
    return {
        artifact_names.REPORT: report,
        artifact_names.RULES: rules.to_json(),
        artifact_names.RULES_TEXT: rules.to_text(),
        artifact_names.RULES_PAGE: page,
    }


def log_model(
    store: Store, run_id: str, dataset: Dataset, rules: RuleSet, name: str, figures: Mapping[str, float], folder: Path
) -> None:
    """Log rules as the model that a run has made, with the run's headline metrics.

    Parameters
    ----------
    store, run_id
        The run.
    dataset : Dataset
        The data on which the figures were measured.
    rules : RuleSet
        The rules to serve.
    name : str
        The model's name.
    figures : mapping
        The run's measures, ``val_fidelity`` and ``length`` among them.
    folder : Path
        A new folder, in which the model's files are left.
    """
    client = store.client
    name = _FORBIDDEN_IN_MODEL_NAMES.sub("_", name)[:_LONGEST_MODEL_NAME]
    logged = client.create_logged_model(store.experiment_id, name, source_run_id=run_id)
    save_model(rules, folder, logged)
    client.log_model_artifacts(logged.model_id, str(folder))
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    headline = {copy: figures[measure] for measure, copy in _HEADLINE_METRICS.items()}
    metrics = to_metrics(
        headline, model_id=logged.model_id, dataset_name=dataset.name, dataset_digest=dataset.fingerprint
    )
    client.log_batch(run_id, metrics=metrics)
