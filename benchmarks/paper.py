"""Run the cut-down study of docs/paper.md on 20 newsgroups, and print its tables and verdicts."""

import tempfile
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

import pandas as pd
from harness import data_file, data_parser, print_header, print_row

from rulelens import cli
from rulelens.data.data_settings import PRESET_ALIASES
from rulelens.experiment.analysis import AnalysisConfig, analyse
from rulelens.experiment.analysis.verdict import verdict
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.tracking.records import Record
from rulelens.experiment.tracking.store import Store

STEMS = "dataset.text.preset=stems"
NGRAMS = "dataset.text.preset=ngrams"
# The four feature sets on which the paper extracts rules.
STEM_FEATURES = f"{STEMS} feature_selection=all,fsen_1000,fsdt_0"
NGRAM_FEATURES = f"{NGRAMS} feature_selection=fsdt_0"
TWO_CLASSES = "dataset.binary=true"
ALL_CLASSES = "dataset.binary=false folds=3"
FEWER_METHODS = "extractor=ann_dt,ann_dt_fidgain,ann_dt_var,deepred_del_last,hypinv_published,hypinv_10,hypinv_30"
SWEEPS = [
    f"{TWO_CLASSES} {STEM_FEATURES}",
    f"{TWO_CLASSES} {NGRAM_FEATURES}",
    f"{ALL_CLASSES} {STEM_FEATURES} {FEWER_METHODS}",
    f"{ALL_CLASSES} {NGRAM_FEATURES} {FEWER_METHODS}",
    # These two are only for the networks' accuracy.
    f"{ALL_CLASSES} {STEMS} feature_selection=all architecture=200-60,80-30-30 extractor=ann_dt",
    f"{ALL_CLASSES} {NGRAMS} feature_selection=all extractor=ann_dt",
]
# A run does not record a setting that it leaves at the default.
DEFAULT_PARAMS = {"dataset.text.preset": "stems", "dataset.binary": "False"}


def run_sweep(overrides: str, path: Path) -> None:
    """Run a part of the paper's grid, without tuning. Its output is shown only if it fails."""
    arguments = ["run", "experiment=paper", "tune=null", "analyse=null", "--data", str(path), "--target", "label"]
    output = StringIO()
    with redirect_stdout(output):
        status = cli.main([*arguments, *overrides.split()])
    if status:
        raise SystemExit(output.getvalue())


def print_frame(table: pd.DataFrame) -> None:
    """Print a table, with its index, as Markdown."""
    print_header(table.index.name, *table.columns)
    for cells in table.itertuples():
        print_row(*cells)
    print()


def mean_and_deviation(shares: pd.Series) -> str:
    """Return the mean and standard deviation of shares, in percent."""
    return f"{100 * shares.mean():.1f} ± {100 * shares.std():.1f}"


def value_range(counts: pd.Series) -> str:
    """Return the least and the greatest count."""
    return f"{counts.min():,.0f} to {counts.max():,.0f}"


def with_settings(folds: pd.DataFrame, store: Store) -> pd.DataFrame:
    """Add each fold's ``features``, ``network`` and ``is_binary``, from the parameters of its run."""
    params_of_run = {record.run_id: DEFAULT_PARAMS | record.params for record in Record.load(store)}
    params = pd.DataFrame([params_of_run[run_id] for run_id in folds["run_id"]], index=folds.index)
    presets = params["dataset.text.preset"].replace(PRESET_ALIASES)
    return folds.assign(
        features=presets + " " + params["feature_selection"],
        network=params["architecture"],
        is_binary=params["dataset.binary"] == "True",
    )


def method_table(folds: pd.DataFrame) -> pd.DataFrame:
    """Return each method's validation fidelity on each feature set, and the size of its rules."""
    table = folds.pivot_table("val_fidelity", index="method", columns="features", aggfunc=mean_and_deviation)
    by_method = folds.groupby("method")
    table["rules"] = by_method["rule_count"].agg(value_range)
    for measure in ("rule_len", "rule_index"):
        table[measure] = by_method[measure].mean().map("{:,.1f}".format)
    return table


def network_table(folds: pd.DataFrame) -> pd.DataFrame:
    """Return the validation accuracy of each network on all classes."""
    # All methods share their networks, and every network has a run of this one.
    chosen = folds[~folds["is_binary"] & (folds["method"] == "ann_dt")]
    table = chosen.pivot_table("network_val_accuracy", index="network", columns="features", aggfunc=mean_and_deviation)
    return table.fillna("-")


def deepred_table(store: Store) -> pd.DataFrame:
    """Return DeepRED's mean training fidelity at each layer, for two classes and for all."""
    records = []
    for run in store.search("params.extractor LIKE 'deepred%'"):
        params = DEFAULT_PARAMS | run.data.params
        records.append({"binary": params["dataset.binary"], **run.data.metrics})
    means = pd.DataFrame(records).groupby("binary").mean()
    by_layer = means.filter(like="fidelity_layer").dropna(axis=1).sort_index(axis=1)
    return by_layer.map("{:.1%}".format)


def print_findings(store: Store) -> None:
    """Print the figures that the page quotes."""
    report = analyse(store, AnalysisConfig(blocks="fold", by=["dataset.binary"]))
    folds = with_settings(report.results, store)
    for study in report.studies:
        compared_tasks = study.findings[0].means.index
        is_compared = (folds["part"] == study.title) & folds["task"].isin(compared_tasks)
        print(f"\n{study.title}: validation fidelity (%)")
        print_frame(method_table(folds[is_compared]))
        for finding in study.findings:
            print(f"- {finding.measure.name}:", *verdict(finding))
    print_frame(network_table(folds))
    print_frame(deepred_table(store))


def main() -> None:
    """Run the sweeps and print the findings."""
    parser = data_parser(__doc__)
    parser.add_argument("--keep", metavar="FOLDER", help="work here, so that the store stays and a repeat resumes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(args.keep or scratch):
        for overrides in SWEEPS:
            run_sweep(overrides, data_file(args.data, "20newsgroups"))
        print_findings(Store.open(Tracking(experiment="paper")))


if __name__ == "__main__":
    main()
