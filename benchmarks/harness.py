"""What the benchmarks share: networks to explain, a stopwatch that also reads peak memory, and Markdown tables.

Peak memory is read from ``/proc``, so the benchmarks run on Linux only.
"""

import argparse
import os
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import psutil
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.datasets import load_digits, make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import rulelens

HIDDEN_LAYERS = (100, 30)
RULELENS_COMMAND = (sys.executable, "-m", "rulelens")
# The bound on an error ratio and on its inverse, so that a set which one side solves exactly cannot carry a mean.
MAX_RATIO = 4.0

_TEST_SHARE = 0.2
# A table with more columns is taken for pixels. Some of those hardly vary, and standardising would blow them up.
_MAX_STANDARDISED_COLUMNS = 100
# A network on fewer training rows gets more epochs.
_SMALL_SET_ROWS = 2000
# A generated task has this many rows that train the network and test the rules, beside those that the rules learn from.
_GENERATED_NETWORK_ROWS = 20_000
# Writing this to /proc/self/clear_refs resets the process's peak memory.
_RESET_PEAK = "5"
# How often the memory of a command's processes is read, in seconds.
_MEMORY_INTERVAL = 0.5
# A generated table has this many columns that matter, and one of this many categories.
_USEFUL_COLUMNS = 8
_CATEGORY_COUNT = 12

# Holds trained networks and other tools' results. Delete the folder after changing a tool, its version or the data.
cache = joblib.Memory(Path(__file__).parent / ".benchmark_cache", verbose=0)


class Task(NamedTuple):
    """A trained scikit-learn network, the rows that a surrogate learns from, and the rows on which it is tested.

    ``words`` names the columns of a text task, whose rows are sparse matrices.
    """

    model: Any
    train: Any
    test: Any
    words: list[str] | None = None

    @property
    def class_count(self) -> int:
        """The number of the network's classes."""
        return len(self.model.classes_)

    def encode(self, rows: Any) -> Any:
        """Return rows as the network's first layer sees them, which is what other tools are given."""
        if isinstance(self.model, Pipeline):
            return self.model[0].transform(rows)
        return rows

    def extract(self, method: str, **settings: Any) -> rulelens.RuleSet:
        """Run one of our methods on the training rows."""
        return rulelens.extract(self.model, self.train, method, feature_names=self.words, **settings)

    def fidelity(self, answers: Any) -> float:
        """Return the share of test rows on which the answers are the network's."""
        return float(np.mean(np.asarray(answers) == self.model.predict(self.test)))

    def fidelity_of(self, surrogate: Any) -> float:
        """Return the test fidelity of a surrogate that takes the network's own columns, as our rules do."""
        return self.fidelity(surrogate.predict(self.test))


def data_file(folder: Path, name: str) -> Path:
    """Return the file of a data set, whose class is the column ``label``."""
    return folder / f"{name}.csv.gz"


def set_names(folder: Path) -> list[str]:
    """Return the names of all data sets in a folder."""
    return sorted(path.name.removesuffix(".csv.gz") for path in folder.glob("*.csv.gz"))


def job_options(path: Path, home: Path) -> dict[str, Any]:
    """Return the options of a job on a data file, as ``compose_job`` takes them. Its store goes to ``home``."""
    return {"dataset": {"path": str(path), "name": None, "target": "label"}, "tracking": {"home": str(home)}}


@cache.cache
def load_task(folder: Path, name: str, split: int = 0) -> Task:
    """Split a data set and train its network. ``split`` seeds both. The name ``digits`` needs no file."""
    if name == "digits":
        table = load_digits(as_frame=True).frame.rename(columns={"target": "label"})
    else:
        table = pd.read_csv(data_file(folder, name))
    labels, _ = pd.factorize(table.pop("label"), sort=True)
    train, test, train_labels, _ = train_test_split(
        table, labels, test_size=_TEST_SHARE, random_state=split, stratify=labels
    )
    if "text" in table:
        return _text_task(train["text"].fillna(""), test["text"].fillna(""), train_labels, split)
    return _table_task(train, test, train_labels, split)


def _text_task(train_texts: pd.Series, test_texts: pd.Series, labels: np.ndarray, seed: int) -> Task:
    vectoriser = TfidfVectorizer(min_df=3, dtype=np.float32).fit(train_texts)
    train = vectoriser.transform(train_texts)
    test = vectoriser.transform(test_texts)
    network = MLPClassifier(HIDDEN_LAYERS, learning_rate_init=3e-3, max_iter=5, random_state=seed)
    return Task(network.fit(train, labels), train, test, vectoriser.get_feature_names_out().tolist())


def _table_task(train: pd.DataFrame, test: pd.DataFrame, labels: np.ndarray, seed: int) -> Task:
    network = MLPClassifier(HIDDEN_LAYERS, alpha=0.01, max_iter=training_epochs(train), random_state=seed)
    model = make_pipeline(table_encoder(train), network)
    return Task(model.fit(train, labels), train, test)


def training_epochs(train: pd.DataFrame) -> int:
    """Return the most epochs for a network on these rows."""
    return 60 if len(train) > _SMALL_SET_ROWS else 300


def table_encoder(train: pd.DataFrame) -> ColumnTransformer:
    """Return the unfitted step that scales a table's numbers and spreads its categories over columns."""
    scaler = MinMaxScaler(clip=True) if train.shape[1] > _MAX_STANDARDISED_COLUMNS else StandardScaler()
    has_gaps = train.select_dtypes("number").isna().any(axis=None)
    if has_gaps:
        scaler = make_pipeline(SimpleImputer(), scaler)
    steps = [
        ("numbers", scaler, make_column_selector(dtype_include="number")),
        ("categories", OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    ]
    return ColumnTransformer(steps, sparse_threshold=0)


def generated_task(row_count: int, feature_count: int, class_count: int) -> Task:
    """Return a network on Gaussian clusters in up to 12 informative features, with this many rows for the rules."""
    X, y = make_classification(
        row_count + _GENERATED_NETWORK_ROWS,
        feature_count,
        n_informative=min(12, feature_count - 2),
        n_classes=class_count,
        random_state=0,
    )
    network_rows = X[:_GENERATED_NETWORK_ROWS]
    network = MLPClassifier(HIDDEN_LAYERS, max_iter=10, random_state=0)
    network.fit(network_rows, y[:_GENERATED_NETWORK_ROWS])
    return Task(network, train=X[_GENERATED_NETWORK_ROWS:], test=network_rows)


def generated_table(row_count: int, column_count: int, class_count: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table of numbers and one category, and a target that is not linear in it. One class means a number."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(row_count, column_count - 1)).round(2)
    codes = rng.integers(_CATEGORY_COUNT, size=row_count)
    useful = numbers[:, :_USEFUL_COLUMNS]
    hidden = np.tanh(useful @ rng.normal(size=(useful.shape[1], _CATEGORY_COUNT)) / 2 + np.eye(_CATEGORY_COUNT)[codes])
    outputs = hidden @ rng.normal(size=(_CATEGORY_COUNT, class_count))
    outputs += rng.normal(0, outputs.std() / 4, outputs.shape)
    table = pd.DataFrame(numbers).add_prefix("x")
    table["kind"] = pd.Series(codes).map("kind {}".format)
    if class_count == 1:
        return table, outputs[:, 0].round(3)
    return table, np.char.add("class ", outputs.argmax(axis=1).astype(str))


def generated_table_task(row_count: int, column_count: int, class_count: int, seed: int = 0) -> Task:
    """Return a network for a `generated_table`. It is trained on the test rows, so that its time stays the same."""
    table, target = generated_table(row_count + _GENERATED_NETWORK_ROWS, column_count, class_count)
    kind = MLPRegressor if class_count == 1 else MLPClassifier
    model = make_pipeline(table_encoder(table), kind(hidden_layer_sizes=HIDDEN_LAYERS, max_iter=10, random_state=seed))
    network_rows = table[:_GENERATED_NETWORK_ROWS]
    model.fit(network_rows, target[:_GENERATED_NETWORK_ROWS])
    return Task(model, train=table[_GENERATED_NETWORK_ROWS:], test=network_rows)


def error_ratio(other_fidelity: float, own_fidelity: float, row_count: int) -> float:
    """Return another tool's disagreements with the network divided by ours. One is added to each, as it may be 0."""
    other_errors = 1 + row_count * (1 - other_fidelity)
    own_errors = 1 + row_count * (1 - own_fidelity)
    return float(np.clip(other_errors / own_errors, 1 / MAX_RATIO, MAX_RATIO))


class Timed(NamedTuple):
    """A call's result, its seconds, and the whole process's peak memory during it."""

    result: Any
    seconds: float
    peak_gigabytes: float


def timed(function: Callable[..., Any], *arguments: Any, repeat_for: float = 0.0, **settings: Any) -> Timed:
    """Time a call. It is repeated until ``repeat_for`` seconds have passed, and the quickest time counts."""
    Path("/proc/self/clear_refs").write_text(_RESET_PEAK)
    times: list[float] = []
    while not times or sum(times) < repeat_for:
        start = time.perf_counter()
        result = function(*arguments, **settings)
        times.append(time.perf_counter() - start)
    status = Path("/proc/self/status").read_text()
    peak_kilobytes = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    return Timed(result, min(times), peak_kilobytes / 2**20)


def run_command(
    folder: str, arguments: Sequence[str], program: Sequence[str] = RULELENS_COMMAND, **variables: str
) -> Timed:
    """Time a command with these further environment variables. Its peak memory is that of all its processes."""
    command = [*program, *arguments]
    peak_bytes = 0
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=subprocess.DEVNULL)
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_MEMORY_INTERVAL)
        peak_bytes = max(peak_bytes, _bytes_with_children(process.pid))
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return Timed(None, time.perf_counter() - start, peak_bytes / 2**30)


def _bytes_with_children(process_id: int) -> int:
    """Return the memory of a process and its workers. A page that several of them share counts once."""
    total = 0
    with suppress(psutil.NoSuchProcess):  # Any of them may end at any moment.
        parent = psutil.Process(process_id)
        for process in [parent, *parent.children(recursive=True)]:
            total += process.memory_full_info().pss
    return total


def new_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a benchmark's parser, and set up the process for a benchmark."""
    # Networks with few epochs and rules with small budgets both warn, which would break up the tables.
    warnings.simplefilter("ignore")
    # Each benchmark makes a store of its own, and must not write to the user's.
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def data_parser(description: str | None, sets: Sequence[str] | None = None) -> argparse.ArgumentParser:
    """Return a parser with ``--data``, and with ``--sets`` if its default is given. An empty default means all."""
    parser = new_parser(description)
    parser.add_argument(
        "--data", type=_folder, required=True, help="a folder of NAME.csv.gz files whose class is the column `label`"
    )
    if sets is not None:
        parser.add_argument("--sets", nargs="+", default=list(sets), metavar="NAME", help="use only these data sets")
    return parser


def _folder(text: str) -> Path:
    folder = Path(text).resolve()
    if not folder.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return folder


def print_header(*names: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells: Any) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
