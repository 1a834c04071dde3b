"""Writing the files of an extraction run, and the note on its page in MLflow's UI."""

import json
import shutil
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mlflow.entities import LoggedModelInput

from rulelens.evaluation.agreement import Agreement
from rulelens.evaluation.metrics import Evaluation
from rulelens.evaluation.reliance import Reliance
from rulelens.experiment.config.credentials import redact
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.summary import run_notes, run_summary
from rulelens.experiment.serving import save_model
from rulelens.experiment.tracking import artifact_names
from rulelens.experiment.tracking.class_results import classes_text
from rulelens.experiment.tracking.fold_results import Folds
from rulelens.experiment.tracking.store import Store
from rulelens.ruleset import RuleSet

# The note is a tag, of which some of MLflow's stores keep only 5000 characters.
_LONGEST_NOTE = 4500
# An unwrapped rule would widen the whole page.
_NOTE_WIDTH = 100
# Markdown shows lines with this indent as they are, whatever characters the user's names hold.
_CODE_INDENT = " " * 4
_CONTINUATION_INDENT = " " * 10


class FinalFit(NamedTuple):
    """What a run knows of the rules that it fitted on all rows.

    Attributes
    ----------
    held_out : list of Evaluation
        How the rules of each fold did on its validation rows.
    reliance : Reliance
        What the decisions of the network and of the rules depend on.
    network_file : Path or None
        The network, if the run trained it.
    """

    held_out: list[Evaluation]
    reliance: Reliance
    network_file: Path | None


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
    agreement: Agreement,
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
    agreement : Agreement
        The figures for each class, on the validation rows of all folds together.
    final_fit : FinalFit or None
        What else is known of the rules, if they were fitted on all rows.
    """
    job = context.job
    notes = run_notes(context, rules, final_fit.reliance if final_fit else None)
    report = run_summary(rules, folds, agreement, notes).to_text()
    texts = {
        artifact_names.REPORT: report,
        artifact_names.RULES: rules.to_json(),
        artifact_names.RULES_TEXT: rules.to_text(),
        artifact_names.CONFIG: job.to_yaml(),
        artifact_names.CLASSES: classes_text(agreement),
        artifact_names.NOTES: json.dumps(notes._asdict()),
    }
    if final_fit:
        texts[artifact_names.RULES_PAGE] = _rules_page(context, rules, final_fit)
    with TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        if final_fit:
            save_model(rules, Path(folder, artifact_names.MODEL))
        if final_fit and final_fit.network_file:
            shutil.copy(final_fit.network_file, Path(folder, artifact_names.NETWORK))
        store.client.log_artifacts(run_id, folder)
    store.client.set_tag(run_id, "mlflow.note.content", _as_note(report))


def _rules_page(context: JobContext, rules: RuleSet, final_fit: FinalFit) -> str:
    job = context.job
    model_name = job.names["architecture"]
    if job.trains_network:
        model_name = f"an MLP with the layers {job.architecture.shape}, trained by rulelens"
    return rules.to_html(
        title=job.title,
        reliance=final_fit.reliance,
        held_out=final_fit.held_out,
        model_name=model_name,
        data_name=context.dataset.name,
        target_name=job.dataset.target,
    )


def _as_note(report: str) -> str:
    """Return the report as a Markdown code block that fits into a tag."""
    wrapper = textwrap.TextWrapper(
        _NOTE_WIDTH, initial_indent=_CODE_INDENT, subsequent_indent=_CONTINUATION_INDENT, break_on_hyphens=False
    )
    note = "\n".join(wrapper.fill(line) for line in report.splitlines())
    if len(note) <= _LONGEST_NOTE:
        return note
    whole_lines_end = note.rfind("\n", 0, _LONGEST_NOTE) + 1
    return f"{note[:whole_lines_end]}{_CODE_INDENT}... continued in the artifact {artifact_names.REPORT}"
