"""How each method's time and memory grow with rows, features and classes, and how well it keeps a time limit."""

import argparse
import warnings

import numpy as np
from harness import Task, header, row, timed
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier

from rulelens.extractors import METHODS


def table_task(rows: int, features: int, classes: int) -> Task:
    """Return a network on Gaussian clusters."""
    X, y = make_classification(rows + 20_000, features, n_informative=12, n_classes=classes, random_state=0)
    model = MLPClassifier((100, 30), max_iter=10, random_state=0).fit(X[:20_000], y[:20_000])
    return Task(model, X[20_000:], X[:20_000])


def text_task(documents: int) -> Task:
    """Return a network on documents of about 80 words out of 35,000, by Zipf's law, with some words tied to a class."""
    rng, count = np.random.default_rng(0), documents + 2000
    y, words = rng.integers(20, size=count), (35_000 ** rng.random((count, 100))).astype(np.int32) - 1
    words[:, :6] = 200 + 100 * y[:, None] + rng.integers(150, size=(count, 6))
    parts = np.full(words.size, 0.1), words.ravel(), np.arange(count + 1, dtype=np.int32) * 100
    X = sparse.csr_matrix(parts, (count, 35_000))
    X.sum_duplicates()
    model = MLPClassifier((100, 30), learning_rate_init=0.01, max_iter=2, random_state=0).fit(X[:8000], y[:8000])
    return Task(model, X[2000:], X[:2000], [f"w{index}" for index in range(35_000)])


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=list(METHODS))
    methods = parser.parse_args().methods
    warnings.simplefilter("ignore")
    for method in methods:  # Loads the kernels.
        table_task(300, 20, 2).extract(method)
    header("Seconds, peak GB", *methods)
    for label, make, settings in (
        ("3,000 x 20, 2 classes", lambda: table_task(3000, 20, 2), {}),
        ("10x rows", lambda: table_task(30_000, 20, 2), {}),
        ("10x features", lambda: table_task(3000, 200, 2), {}),
        ("10x classes", lambda: table_task(3000, 20, 20), {}),
        ("1,000,000 x 50", lambda: table_task(1_000_000, 50, 2), {}),
        ("200,000 documents", lambda: text_task(200_000), {}),
        ("100,000 x 50, `time_limit=2`", lambda: table_task(100_000, 50, 10), {"time_limit": 2}),
    ):
        task = make()
        runs = (timed(task.extract, method, **settings) for method in methods)
        row(label, *(f"{run.seconds:.3g}, {run.peak:.1f}" for run in runs))


if __name__ == "__main__":
    main()
