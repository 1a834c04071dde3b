"""Training a 100-30 network: our time and accuracy beside scikit-learn's MLP, on one fold of each set."""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from rulelens.data.features import fit_features
from rulelens.data.folds import folds
from rulelens.data.load import load
from rulelens.data.settings import DataSettings
from rulelens.experiment.settings import Architecture, Training
from rulelens.experiment.training import train
from rulelens.networks.design import Design

# The first set is measured before any peer has run, so the peak memory after it is our own.
SETS = ["20newsgroups", "czech_facebook", "magic", "letter", "adult", "mnist_10k", "spambase"]


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return a call's result and its seconds."""
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def compare(path: Path, device: str) -> str:
    """Return one row of the table. The peer stops early too, which is its quickest usual setting."""
    dataset = load(DataSettings(path=str(path), target="label"))
    (fitted, held), y = folds(dataset.y, 5, 0)[0], dataset.y
    schema, matrix = fit_features(dataset, fitted)
    validation, design = schema.encode(dataset.rows(held)), Design(schema)
    train(schema, matrix[:50], y[fitted[:50]], dataset.classes, Architecture(), Training(1, device=device), 0)
    ours, seconds = timed(train, schema, matrix, y[fitted], dataset.classes, Architecture(), Training(device=device), 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    scaler = StandardScaler() if isinstance(matrix, np.ndarray) else Normalizer()
    peer = make_pipeline(scaler, MLPClassifier((100, 30), early_stopping=True, random_state=0))
    _, peer_seconds = timed(peer.fit, design.expand(matrix), y[fitted])
    accuracies = np.mean(ours.labels(validation) == y[held]), peer.score(design.expand(validation), y[held])
    return (
        f"| {dataset.name} | {len(fitted):,} x {design.width:,} | {accuracies[0]:.1%} | {accuracies[1]:.1%} "
        f"| {seconds:.2f} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f}x | {peak:.2f} |"
    )


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="holds NAME.csv.gz for each set")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Set | Inputs | Accuracy | scikit-learn's | Seconds | scikit-learn's | Speed-up | Peak GB so far |")
    print("|---" * 8 + "|")
    for name in args.sets:
        print(compare(args.data / f"{name}.csv.gz", args.device), flush=True)


if __name__ == "__main__":
    main()
