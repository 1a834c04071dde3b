"""From the store to a tracked report."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path

from rulelens.errors import InputError, quote_some
from rulelens.experiment.analysis.analysis_settings import AnalysisConfig
from rulelens.experiment.analysis.outputs import write
from rulelens.experiment.analysis.report import Report
from rulelens.experiment.analysis.results import tabulate
from rulelens.experiment.analysis.studies import conduct
from rulelens.experiment.analysis.verdict import FOLD_CAVEAT
from rulelens.experiment.jobs.artifacts import fetch
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store


def analyse(store: Store, config: AnalysisConfig, keys: Collection[str] | None = None) -> Report:
    """Compare the experiment's finished jobs, or those with the given job hashes, and log the report as a run."""
    records = Record.load(store)[::-1]
    if keys is not None:
        keys = set(keys)
        records = [record for record in records if record.job in keys]
    if not records:
        others = [
            each.name for each in store.client.search_experiments() if each.name not in ("Default", store.experiment)
        ]
        hint = (
            f"tracking.experiment=NAME reads another: {quote_some(others)}"
            if others
            else "'rulelens run -m' makes some"
        )
        raise InputError(f"the experiment {store.experiment!r} in {store.label} has no finished runs; {hint}")
    report = compare(records, config)
    report.notes += _failures(store, records, set(report.results["block"]))
    with tempfile.TemporaryDirectory() as name:
        write(report, Path(name))
        with store.run("analysis", kind="analysis") as run_id:
            store.log(run_id, params=asdict(config) | {"scope": report.scope}, metrics=_headline(report))
            store.client.log_artifacts(run_id, name)
    report.places = f"Logged as the analysis run {run_id} in {store.label}"
    if config.out:
        fetch(store, run_id, out := Path(config.out).expanduser())
        report.places += f"\nReport, with CSV and LaTeX beside it: {out / 'report.html'}"
    return report


def compare(records: Sequence[Record], config: AnalysisConfig) -> Report:
    """Test the differences between the methods in these runs, which come newest first."""
    newest: dict[tuple[str, str], Record] = {}
    for record in records:
        newest.setdefault((record.block, record.method), record)
    results = tabulate(list(newest.values()), config)
    if results["method"].nunique() < 2:
        raise InputError(
            f"a comparison needs two methods, but the runs have {quote_some(results['method'].unique()) or 'none'}"
        )
    studies = conduct(results, config)
    if not any(study.findings for study in studies):
        raise InputError("no two methods have run with the same data, features, network, folds and seed")
    notes = [FOLD_CAVEAT] if config.blocks == "fold" else []
    if len(studies) > results["part"].nunique():
        notes.append("A data set was run with several settings, so each setting has a comparison of its own.")
    if repeats := len(records) - len(newest):
        notes.append(f"Older runs of the same method on the same folds are left out: {repeats:,}.")
    return Report(results, studies, notes)


def _failures(store: Store, records: Sequence[Record], blocks: Collection[str]) -> list[str]:
    """Say which jobs on these blocks failed or did not apply, and have not finished since."""
    done = {(record.block, record.method) for record in records}
    jobs = defaultdict(set)
    for run in store.search("tags.`rulelens.kind` = 'extraction'", status="FAILED"):
        tags = run.data.tags
        place = (tags.get("rulelens.block"), tags.get("rulelens.method"))
        if place not in done and place[0] in blocks:
            done.add(place)
            jobs[tags.get("rulelens.error", "no reason given")].add(run.info.run_name)
    return [f"No result for {quote_some(sorted(names))}: {reason}" for reason, names in jobs.items()]


def _headline(report: Report) -> dict[str, float]:
    """Return the p-values as metrics."""
    return {
        f"{f'study_{number}/' * (len(report.studies) > 1)}{finding.measure.name}_p": finding.comparison.p_value
        for number, study in enumerate(report.studies, 1)
        for finding in study.findings
    }
