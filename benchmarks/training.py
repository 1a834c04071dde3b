"""Training a 100-30 network: our time and accuracy beside scikit-learn's MLP, on one fold of each set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from harness import header, parser_for, timed
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from rulelens.data.data_settings import DataSettings
from rulelens.data.load import load
from rulelens.data.preparation.fold_features import fit_features
from rulelens.data.preparation.folds import folds
from rulelens.networks.design import Design
from rulelens.networks.training.trainer import train
from rulelens.networks.training.training_settings import Architecture, Training

SETS = ["magic", "letter", "mnist_10k", "spambase", "20newsgroups"]
WARM_UP_ROWS = 50


def compare(path: Path, device: str) -> str:
    """Return one row of the table. scikit-learn stops early too, which is its quickest usual setting."""
    dataset = load(DataSettings(path=str(path), target="label"))
    train_rows, test_rows = folds(dataset.y, 5, 0, copies=dataset.copies)[0]
    schema, X_train = fit_features(dataset, train_rows)
    X_test = schema.encode(dataset.rows(test_rows))
    y_train = dataset.y[train_rows]
    y_test = dataset.y[test_rows]

    # The first optimiser of a process imports much of torch, which is no part of training.
    one_epoch = Training(max_epochs=1, device=device)
    train(schema, X_train[:WARM_UP_ROWS], y_train[:WARM_UP_ROWS], dataset.classes, Architecture(), one_epoch, 0)
    network, seconds, peak_gigabytes = timed(
        train, schema, X_train, y_train, dataset.classes, Architecture(), Training(device=device), 0
    )
    accuracy = np.mean(network.labels(X_test) == y_test)

    design = Design(schema)
    scaler = StandardScaler() if isinstance(X_train, np.ndarray) else Normalizer()
    peer = make_pipeline(scaler, MLPClassifier((100, 30), early_stopping=True, random_state=0))
    peer_seconds = timed(peer.fit, design.expand(X_train), y_train).seconds
    peer_accuracy = peer.score(design.expand(X_test), y_test)

    return (
        f"| {dataset.name} | {len(train_rows):,} x {design.width:,} | {accuracy:.1%} | {peer_accuracy:.1%} "
        f"| {seconds:.2f} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f}x | {peak_gigabytes:.2f} |"
    )


def report(data: Path, sets: Sequence[str] = SETS, device: str = "cpu") -> None:
    """Print the table."""
    header("Set", "Inputs", "Accuracy", "scikit-learn", "Seconds", "scikit-learn", "Ratio", "Peak GB")
    for name in sets:
        print(compare(data / f"{name}.csv.gz", device), flush=True)


def main() -> None:
    """Compare on the chosen sets and device."""
    parser = parser_for(__doc__, SETS)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    report(args.data, args.sets, args.device)


if __name__ == "__main__":
    main()
