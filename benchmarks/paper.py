"""Run the cut-down study of docs/paper.md on 20 newsgroups, and print its tables and verdicts."""

import argparse
import tempfile
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

import pandas as pd

from rulelens.cli import main as rulelens
from rulelens.experiment.analysis import AnalysisConfig, analyse
from rulelens.experiment.analysis.verdict import verdict
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store

AUDIO = "dataset.text.preset=audio feature_selection=all,fsen_1000,fsdt_0"
OCR = "dataset.text.preset=ocr feature_selection=fsdt_0"
MANY = "dataset.binary=false folds=3"
METHODS = "extractor=ann_dt,ann_dt_fidgain,ann_dt_var,deepred_del_last,hypinv_published,hypinv_10,hypinv_30"
SWEEPS = [
    f"dataset.binary=true {AUDIO}",
    f"dataset.binary=true {OCR}",
    f"{MANY} {AUDIO} {METHODS}",
    f"{MANY} {OCR} {METHODS}",
    f"{MANY} dataset.text.preset=audio feature_selection=all architecture=200-60,80-30-30 extractor=ann_dt",
    f"{MANY} dataset.text.preset=ocr feature_selection=all extractor=ann_dt",
]


def markdown(table: pd.DataFrame) -> str:
    """Return a table of strings as Markdown."""
    rows = [table.reset_index().columns, ["---"] * (table.shape[1] + 1), *table.reset_index().to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + "\n"


def percent(values: pd.Series) -> str:
    """Return the mean and deviation of shares."""
    return f"{100 * values.mean():.1f} ± {100 * values.std():.1f}"


def print_findings(store: Store) -> None:
    """Print the figures that the page quotes."""
    records = {record.run_id: record for record in Record.load(store)}
    report = analyse(store, AnalysisConfig(blocks="fold", by=["dataset.binary"]))
    folds = report.results
    params = pd.DataFrame([records[run_id].params for run_id in folds["run_id"]])
    folds["features"] = params["dataset.text.preset"].fillna("audio") + " " + params["feature_selection"]
    for study in report.studies:
        tested = folds[(folds["part"] == study.title) & folds["task"].isin(study.findings[0].means.index)]
        table = tested.pivot_table("val_fidelity", "method", "features", percent)
        table["rules"] = tested.groupby("method")["rule_count"].agg(lambda n: f"{n.min():,.0f} to {n.max():,.0f}")
        table[["rule_len", "rule_index"]] = (
            tested.groupby("method")[["rule_len", "rule_index"]].mean().map("{:,.1f}".format)
        )
        print(f"{study.title}: validation fidelity (%)\n\n{markdown(table)}")
        print(*(f"- {finding.measure.name}: {' '.join(verdict(finding))}" for finding in study.findings), "", sep="\n")
    many = folds.assign(network=params["architecture"])[params["dataset.binary"].isna() & (folds["method"] == "ann_dt")]
    print(markdown(many.pivot_table("network_val_accuracy", "network", "features", percent).fillna("-")))
    layers = pd.DataFrame(
        {"binary": run.data.params.get("dataset.binary", "False")} | run.data.metrics
        for run in store.search("params.extractor LIKE 'deepred%'")
    )
    by_layer = layers.groupby("binary").mean().filter(like="fidelity_layer").dropna(axis=1).sort_index(axis=1)
    print(markdown(by_layer.map("{:.1%}".format)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds 20newsgroups.csv.gz")
    parser.add_argument("--keep", help="work in this folder, so that the store stays and a repeat resumes")
    args = parser.parse_args()
    data = ["--data", str(args.data.resolve() / "20newsgroups.csv.gz"), "--target", "label"]
    with tempfile.TemporaryDirectory() as scratch, chdir(args.keep or scratch):
        for sweep in SWEEPS:
            with redirect_stdout(summary := StringIO()):
                status = rulelens(["run", "experiment=paper", "tune=null", "analyse=null", *data, *sweep.split()])
            if status:
                raise SystemExit(summary.getvalue())
        print_findings(Store.open(Tracking(experiment="paper")))


if __name__ == "__main__":
    main()
