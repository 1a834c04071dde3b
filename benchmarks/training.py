"""Training a 100-30 network: our time and accuracy, or R², beside scikit-learn's MLP, on one fold of each set."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from harness import HIDDEN_LAYERS, data_file, data_parser, print_header, print_row, timed
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from rulelens.data.data_settings import TASKS, DataSettings
from rulelens.data.load import load
from rulelens.data.preparation.fold_features import fit_features
from rulelens.data.preparation.folds import folds
from rulelens.networks.design import Design
from rulelens.networks.training.trainer import train
from rulelens.networks.training.training_settings import Architecture, Training

SETS = ["magic", "letter", "mnist_10k", "spambase", "20newsgroups"]
WARM_UP_ROWS = 50


def compare(path: Path, device: str, task: str | None) -> None:
    """Print one row of the table. scikit-learn stops early too, which is its quickest usual setting."""
    dataset = load(DataSettings(path=str(path), target="label", task=task))
    train_rows, test_rows = folds(dataset.strata, 5, 0, copies=dataset.copies)[0]
    schema, X_train = fit_features(dataset, train_rows)
    X_test = schema.encode(dataset.rows(test_rows))
    y_train = dataset.y[train_rows]
    y_test = dataset.y[test_rows]

    # The first optimiser of a process imports much of torch, which is no part of training.
    one_epoch = Training(max_epochs=1, device=device)
    fit = partial(train, gives_number=dataset.gives_number)
    fit(schema, X_train[:WARM_UP_ROWS], y_train[:WARM_UP_ROWS], dataset.classes, Architecture(), one_epoch, 0)
    network, seconds, peak_gigabytes = timed(
        fit, schema, X_train, y_train, dataset.classes, Architecture(), Training(device=device), 0
    )

    if dataset.gives_number:
        regressor = MLPRegressor(hidden_layer_sizes=HIDDEN_LAYERS, early_stopping=True, random_state=0)
        peer_network = TransformedTargetRegressor(regressor, transformer=StandardScaler())
        score = r2_score
        style = ".3f"
    else:
        peer_network = MLPClassifier(HIDDEN_LAYERS, early_stopping=True, random_state=0)
        score = accuracy_score
        style = ".1%"
    accuracy = score(y_test, network.decisions(X_test))

    design = Design(schema)
    scaler = StandardScaler() if isinstance(X_train, np.ndarray) else Normalizer()
    peer = make_pipeline(scaler, peer_network)
    peer_seconds = timed(peer.fit, design.expand(X_train), y_train).seconds
    peer_accuracy = peer.score(design.expand(X_test), y_test)

    print_row(
        dataset.name,
        f"{len(train_rows):,} x {design.width:,}",
        f"{accuracy:{style}}",
        f"{peer_accuracy:{style}}",
        f"{seconds:.2f}",
        f"{peer_seconds:.2f}",
        f"{peer_seconds / seconds:.1f}x",
        f"{peak_gigabytes:.2f}",
    )


def print_table(data: Path, sets: Sequence[str] = SETS, device: str = "cpu", task: str | None = None) -> None:
    """Print the table."""
    print_header("Set", "Inputs", "Accuracy", "scikit-learn", "Seconds", "scikit-learn", "Ratio", "Peak GB")
    for name in sets:
        compare(data_file(data, name), device, task)


def main() -> None:
    """Compare on the chosen sets and device."""
    parser = data_parser(__doc__, SETS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--task", choices=TASKS, help="needed for a label that may be either")
    args = parser.parse_args()
    print_table(args.data, args.sets, args.device, args.task)


if __name__ == "__main__":
    main()
