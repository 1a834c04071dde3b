"""The steps of an analysis, from the runs in the store to a report that is logged beside them."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from rulelens.errors import InputError, counted, quote_some
from rulelens.experiment.analysis.analysis_settings import AnalysisConfig
from rulelens.experiment.analysis.fold_table import fold_table
from rulelens.experiment.analysis.report import AnalysisReport
from rulelens.experiment.analysis.report_files import write_report
from rulelens.experiment.analysis.studies import conduct_studies
from rulelens.experiment.jobs.artifacts import fetch
from rulelens.experiment.tracking import artifact_names
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store, tag_filter

# MLflow creates this experiment in every store.
_MLFLOW_DEFAULT_EXPERIMENT = "Default"
# A note names this many of the jobs that failed alike, since their names are long.
_MAX_NAMED_JOBS = 2

_FOLDS_AS_BLOCKS_NOTE = (
    "Each fold counts as one observation here. Folds share training rows, so these p-values are too small; "
    "blocks=dataset does not have this fault."
)
_BOTH_KINDS_NOTE = "Fidelity is a share of rows for classes and R² for numbers, so the two are compared apart."
_SEVERAL_SETTINGS_NOTE = "A data set was run with several settings, so each setting has a comparison of its own."


def analyse(store: Store, config: AnalysisConfig, keys: Collection[str] | None = None) -> AnalysisReport:
    """Compare the methods in an experiment's finished jobs, and log the report as a run.

    Parameters
    ----------
    store : Store
        The experiment.
    config : AnalysisConfig
        What to compare, and how.
    keys : collection of str, optional
        Analyse only the jobs with these hashes, as a sweep does for its own.

    Returns
    -------
    AnalysisReport
        The tables and verdicts.
    """
    records = finished_jobs(store, keys)
    report = compare(records, config)
    report.notes += _failure_notes(store, records, set(report.results["block"]), keys)

    run_id = _log_report(store, report, config)
    report.location = f"Logged as the analysis run {run_id} in {store.label}"
    if config.out:
        folder = Path(config.out).expanduser()
        fetch(store, run_id, folder)
        report.location += f"\nReport, with CSV and LaTeX beside it: {folder / artifact_names.ANALYSIS_PAGE}"
    return report


def compare(records: Sequence[Record], config: AnalysisConfig) -> AnalysisReport:
    """Test the differences between the methods in these runs, which come newest first. Nothing is logged."""
    newest: dict[tuple[str, str], Record] = {}
    for record in records:
        newest.setdefault((record.block, record.method), record)
    folds = fold_table(list(newest.values()), config)
    methods = folds["method"].unique()
    if len(methods) < 2:
        raise InputError(
            f"a comparison needs two methods, but the runs have only {quote_some(methods)}; "
            "run another, such as extractor=cart, with the same data and budgets"
        )
    studies = conduct_studies(folds, config)
    if not any(study.findings for study in studies):
        raise InputError("no two methods have run with the same data, features, network, folds and seed")

    notes = []
    if config.blocks == "fold":
        notes.append(_FOLDS_AS_BLOCKS_NOTE)
    if len(studies) > folds.groupby(["kind", "part"]).ngroups:
        notes.append(_SEVERAL_SETTINGS_NOTE)
    if folds["kind"].nunique() > 1:
        notes.append(_BOTH_KINDS_NOTE)
    if len(newest) < len(records):
        older_runs = counted(len(records) - len(newest), "older run")
        notes.append(
            f"If a method ran again on the same folds, only its newest run counts. That leaves out {older_runs}."
        )
    if not config.measures or {"length", "val_fidelity"} & set(config.measures):
        notes += _notes_on_missing_length(folds)
    return AnalysisReport(folds, studies, notes, config.measures)


def _notes_on_missing_length(folds: pd.DataFrame) -> list[str]:
    without_length = folds[folds["length"].isna()] if "length" in folds else folds
    if without_length.empty:
        return []
    runs = counted(without_length["run_id"].nunique(), "run")
    return [
        f"Length is missing for {runs} from an older version of rulelens; run those jobs again to compare them at "
        "equal length. Where no two methods have a length, term_count stands for size."
    ]


def finished_jobs(store: Store, keys: Collection[str] | None = None) -> list[Record]:
    """Return an experiment's jobs, or those with these hashes, newest first. There must be some."""
    records = list(reversed(Record.load(store)))
    if keys is not None:
        wanted = set(keys)
        records = [record for record in records if record.job in wanted]
    if not records:
        raise InputError(
            f"the experiment {store.experiment!r} in {store.label} has no finished runs; {_where_to_find_runs(store)}"
        )
    return records


def _where_to_find_runs(store: Store) -> str:
    names = [experiment.name for experiment in store.client.search_experiments()]
    others = [name for name in names if name not in (_MLFLOW_DEFAULT_EXPERIMENT, store.experiment)]
    if others:
        return f"set tracking.experiment=NAME to read another experiment: {quote_some(others)}"
    return "make some with 'rulelens run -m'"


def _failure_notes(
    store: Store, records: Sequence[Record], blocks: Collection[str], keys: Collection[str] | None
) -> list[str]:
    """Say which jobs on these blocks, with these hashes if any are given, failed and have not finished since."""
    accounted_for = {(record.block, record.method) for record in records}
    names_by_error = defaultdict(set)
    # The runs come newest first, so a job that failed several times is reported with its latest error.
    for run in store.search(tag_filter(kind="extraction"), status="FAILED"):
        tags = run.data.tags
        block = tags.get("rulelens.block")
        method = tags.get("rulelens.method")
        is_wanted = block in blocks and (keys is None or tags.get("rulelens.job") in keys)
        if is_wanted and (block, method) not in accounted_for:
            accounted_for.add((block, method))
            names_by_error[tags.get("rulelens.error", "no reason given")].add(run.info.run_name)
    return [
        f"No result for {quote_some(sorted(names), _MAX_NAMED_JOBS)}: {error}"
        for error, names in names_by_error.items()
    ]


def _log_report(store: Store, report: AnalysisReport, config: AnalysisConfig) -> str:
    """Log the report's files, settings and p-values as a new run, and return the run's id."""
    parameters = asdict(config) | {"scope": report.scope}
    with tempfile.TemporaryDirectory() as folder:
        write_report(report, Path(folder))
        with store.run("analysis", kind="analysis") as run_id:
            store.log(run_id, params=parameters, metrics=_p_value_metrics(report))
            store.client.log_artifacts(run_id, folder)
            store.describe(run_id, " ".join(report.conclusions))
    return run_id


def _p_value_metrics(report: AnalysisReport) -> dict[str, float]:
    metrics = {}
    for number, study in enumerate(report.studies, start=1):
        prefix = f"study_{number}/" if len(report.studies) > 1 else ""
        for finding in study.all_findings:
            metrics[f"{prefix}{finding.measure.name}_p"] = finding.comparison.p_value
    return metrics
