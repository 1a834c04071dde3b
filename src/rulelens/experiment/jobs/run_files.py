"""Writing the files of an extraction run, and the note on its page in MLflow's UI."""

import shutil
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

from rulelens.evaluation.agreement import Agreement
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.summary import run_summary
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
# The cross-validated measures that the HTML page shows, with their labels.
_ESTIMATES = {"val_fidelity": "Fidelity", "val_accuracy": "Accuracy", "network_val_accuracy": "Network accuracy"}


def log_files(
    store: Store,
    run_id: str,
    context: JobContext,
    rules: RuleSet,
    folds: Folds,
    agreement: Agreement,
    network_file: Path | None,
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
    network_file : Path or None
        The network that was trained on all rows, if there is one.
    """
    job = context.job
    report = run_summary(context, rules, folds, agreement).to_text()
    texts = {
        artifact_names.REPORT: report,
        artifact_names.RULES: rules.to_json(),
        artifact_names.RULES_TEXT: rules.to_text(),
        artifact_names.CONFIG: job.to_yaml(),
        artifact_names.CLASSES: classes_text(agreement),
    }
    if job.final_fit:
        texts[artifact_names.RULES_PAGE] = _rules_page(job, rules, folds)
    with TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        if job.final_fit:
            save_model(rules, Path(folder, artifact_names.MODEL))
        if network_file:
            shutil.copy(network_file, Path(folder, artifact_names.NETWORK))
        store.client.log_artifacts(run_id, folder)
    store.client.set_tag(run_id, "mlflow.note.content", _as_note(report))


def _rules_page(job: Job, rules: RuleSet, folds: Folds) -> str:
    estimates = {label: folds[name] for name, label in _ESTIMATES.items() if name in folds}
    return rules.to_html(title=job.title, estimates=estimates)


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
