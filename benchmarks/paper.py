"""Run the paper's grid on 20 newsgroups for as long as the time allows, and print the tables of docs/paper.md."""

import os
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
from harness import RULELENS_COMMAND, data_file, data_parser, print_header, print_row

import rulelens
from rulelens._core.threads import thread_count
from rulelens.experiment.analysis import AnalysisConfig, analyse
from rulelens.experiment.analysis.verdict import verdict
from rulelens.experiment.config.job_settings import Tracking
from rulelens.experiment.tracking.store import Store

EXPERIMENT = "paper"
# A text preset and a feature selection. The paper extracts rules on the first four, so they go first.
FEATURE_SETS = [
    ("stems", "all"),
    ("stems", "fsdt_0"),
    ("stems", "fsen_1000"),
    ("ngrams", "fsdt_0"),
    ("stems", "fsen_500"),
    ("stems", "fsdt_1"),
    ("ngrams", "fsen_500"),
    ("ngrams", "fsen_1000"),
    ("ngrams", "fsdt_1"),
    ("ngrams", "all"),
]


def run_grid(path: Path, minutes: float) -> None:
    """Run one feature set after another, first for two classes. None starts once the cores have worked that long."""
    command = [
        *RULELENS_COMMAND,
        "run",
        f"experiment={EXPERIMENT}",
        "analyse=null",
        "--data",
        path,
        "--target",
        "label",
    ]
    for is_binary in (True, False):
        for preset, selection in FEATURE_SETS:
            times = os.times()
            if (times.children_user + times.children_system) / thread_count() >= 60 * minutes:
                return
            part = [f"dataset.binary={is_binary}", f"dataset.text.preset={preset}", f"feature_selection={selection}"]
            subprocess.run([*command, *part], stdout=subprocess.DEVNULL, check=True)


def print_frame(title: str, table: pd.DataFrame) -> None:
    """Print a table, with its index, as Markdown."""
    print(f"\n{title}")
    print_header(table.index.name, *table.columns)
    for cells in table.fillna("-").itertuples():
        print_row(*cells)


def mean_and_deviation(shares: pd.Series) -> str:
    """Return the mean and standard deviation of shares, in percent."""
    return f"{100 * shares.mean():.1f} ± {100 * shares.std():.1f}"


def size_table(folds: pd.DataFrame) -> pd.DataFrame:
    """Return each method's mean fidelity, accuracy and size over all feature sets."""
    by_method = folds.groupby("method")
    table = (100 * by_method[["fidelity", "val_fidelity", "val_accuracy"]].mean()).round(1)
    table["length"] = by_method["length"].median().map("{:,.0f}".format)
    table["rule_count"] = by_method["rule_count"].agg(lambda counts: f"{counts.min():,.0f} to {counts.max():,.0f}")
    return table.join(by_method[["rule_len", "rule_index"]].mean().map("{:,.1f}".format))


def network_table(folds: pd.DataFrame) -> pd.DataFrame:
    """Return the tuned network of each feature set, with its validation accuracy."""
    # All methods share their networks.
    by_features = folds.drop_duplicates(["features", "fold"]).groupby("features", observed=True)
    layers = by_features["architecture.hidden"].first().map(lambda widths: "-".join(map(str, widths)))
    return pd.DataFrame({"layers": layers, "accuracy": by_features["network_val_accuracy"].agg(mean_and_deviation)})


def deepred_table(store: Store) -> pd.DataFrame:
    """Return DeepRED's mean training fidelity before and after its last substitution, for two classes and for all."""
    records = []
    for run in store.search("params.extractor LIKE 'deepred%' AND attributes.status = 'FINISHED'"):
        is_binary = run.data.params.get("dataset.binary") == "True"
        records.append({"binary": is_binary, **run.data.metrics})
    means = pd.DataFrame(records).groupby("binary").mean()
    return means[["details/fidelity_layer_1", "details/fidelity_layer_0"]].map("{:.1%}".format)


def print_findings() -> None:
    """Print the figures that the page quotes."""
    folds = rulelens.results(EXPERIMENT)
    names = folds["dataset.text.preset"] + " " + folds["feature_selection"]
    folds["features"] = pd.Categorical(names, [" ".join(feature_set) for feature_set in FEATURE_SETS])
    for is_binary, part in folds.groupby("dataset.binary"):
        task = "Two classes" if is_binary else "All classes"
        by_cell = part.groupby(["features", "method"], observed=True)
        print_frame(f"{task}: validation fidelity", (100 * by_cell["val_fidelity"].mean()).round(1).unstack())
        print_frame(f"{task}: training fidelity", (100 * by_cell["fidelity"].mean()).round(1).unstack())
        print_frame(f"{task}: means", size_table(part))
        print_frame(f"{task}: networks", network_table(part))

    store = Store.open(Tracking(experiment=EXPERIMENT))
    print_frame("DeepRED's last substitution", deepred_table(store))
    for study in analyse(store, AnalysisConfig(blocks="fold", by=["dataset.binary"])).studies:
        print(f"\n{study.title}")
        for finding in study.all_findings:
            print(f"- {finding.measure.name}:", *verdict(finding))


def main() -> None:
    """Run the grid and print the findings."""
    parser = data_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=90, help="the processor time for each core")
    parser.add_argument("--keep", metavar="FOLDER", help="work here, so that the store stays and a repeat resumes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(args.keep or scratch):
        run_grid(data_file(args.data, "20newsgroups"), args.minutes)
        print_findings()


if __name__ == "__main__":
    main()
