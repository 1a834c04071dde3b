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


def compare(path: Path, device: str) -> str:
    """Return one row of the table. The peer stops early too, which is its quickest usual setting."""
    dataset = load(DataSettings(path=str(path), target="label"))
    (fitted, held), y = folds(dataset.y, 5, 0, copies=dataset.copies)[0], dataset.y
    schema, matrix = fit_features(dataset, fitted)
    validation, design = schema.encode(dataset.rows(held)), Design(schema)
    train(schema, matrix[:50], y[fitted[:50]], dataset.classes, Architecture(), Training(1, device=device), 0)
    ours, seconds, peak = timed(
        train, schema, matrix, y[fitted], dataset.classes, Architecture(), Training(device=device), 0
    )
    scaler = StandardScaler() if isinstance(matrix, np.ndarray) else Normalizer()
    peer = make_pipeline(scaler, MLPClassifier((100, 30), early_stopping=True, random_state=0))
    peer_seconds = timed(peer.fit, design.expand(matrix), y[fitted]).seconds
    accuracies = np.mean(ours.labels(validation) == y[held]), peer.score(design.expand(validation), y[held])
    return (
        f"| {dataset.name} | {len(fitted):,} x {design.width:,} | {accuracies[0]:.1%} | {accuracies[1]:.1%} "
        f"| {seconds:.2f} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f}x | {peak:.2f} |"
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
