"""What the benchmarks share: networks to explain, and a stopwatch that also reads peak memory (Linux)."""

import argparse
import re
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import rulelens

_cache = joblib.Memory(Path(tempfile.gettempdir()) / "rulelens-benchmarks", verbose=0)


class Task(NamedTuple):
    """A 100-30 network of scikit-learn's, with the 80% of rows that trained it and the other 20%."""

    model: Any
    train: Any
    test: Any
    words: list[str] | None = None

    def numbers(self, rows: Any) -> Any:
        """Return rows as the first layer sees them, which is what peers are given."""
        return self.model[0].transform(rows) if isinstance(self.model, Pipeline) else rows

    def extract(self, method: str, **settings: Any) -> rulelens.RuleSet:
        """Run one of our methods on the training rows."""
        return rulelens.extract(self.model, self.train, method, feature_names=self.words, **settings)

    def fidelity(self, answers: Any) -> float:
        """Return the share of test rows on which the answers are the network's."""
        return float(np.mean(np.asarray(answers) == self.model.predict(self.test)))


@_cache.cache
def load_task(folder: Path, name: str) -> Task:
    """Split ``folder/name.csv.gz``, or scikit-learn's digits, and train its network."""
    if name == "digits":
        table = load_digits(as_frame=True).frame.rename(columns={"target": "label"})
    else:
        table = pd.read_csv(folder / f"{name}.csv.gz")
    labels = pd.factorize(table.pop("label"), sort=True)[0]
    train, test, y, _ = train_test_split(table, labels, test_size=0.2, random_state=0, stratify=labels)
    network = MLPClassifier((100, 30), random_state=0)
    if "text" in table:
        words = TfidfVectorizer(min_df=3, dtype=np.float32).fit(train["text"].fillna(""))
        train, test = (words.transform(part["text"].fillna("")) for part in (train, test))
        network.set_params(learning_rate_init=3e-3, max_iter=5)
        return Task(network.fit(train, y), train, test, words.get_feature_names_out().tolist())
    steps = [
        (
            "numbers",
            MinMaxScaler(clip=True) if table.shape[1] > 100 else StandardScaler(),
            make_column_selector(dtype_include="number"),
        ),
        ("categories", OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    ]
    network.set_params(alpha=0.01, max_iter=60 if len(y) > 2000 else 300)
    return Task(make_pipeline(ColumnTransformer(steps, sparse_threshold=0), network).fit(train, y), train, test)


class Timed(NamedTuple):
    """A call's result, its seconds, and the process's peak memory during it in GB."""

    result: Any
    seconds: float
    peak: float


def timed(function: Callable[..., Any], *arguments: Any, patience: float = 0.0, **settings: Any) -> Timed:
    """Time a call; repeat it while less than ``patience`` seconds have gone by, and keep the quickest."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    times = []
    while not times or sum(times) < patience:
        start = time.perf_counter()
        result = function(*arguments, **settings)
        times.append(time.perf_counter() - start)
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return Timed(result, min(times), int(kilobytes) / 2**20)


def parser_for(description: str | None, sets: Iterable[str] = ()) -> argparse.ArgumentParser:
    """Return a parser with ``--data``, and with ``--sets`` if there is a choice."""
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=lambda text: Path(text).resolve(), required=True, help="a folder of NAME.csv.gz files"
    )
    if sets:
        parser.add_argument("--sets", nargs="+", default=list(sets))
    return parser


def header(*names: str) -> None:
    """Start a Markdown table."""
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def row(*cells: Any) -> None:
    """Print a row of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
