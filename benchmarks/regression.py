"""Rules for a network that predicts a number, beside CART, a sparse line and Cubist at the same length.

The folder holds NAME.csv.gz files whose number is the column ``label``. Cubist is under the GPL, and is not among the
extras; install it with ``pip install cubist``.
"""

from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from cubist import Cubist
from harness import (
    HIDDEN_LAYERS,
    MAX_RATIO,
    Task,
    cache,
    data_file,
    data_parser,
    print_header,
    print_row,
    set_names,
    table_encoder,
    timed,
    training_epochs,
)
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import OrthogonalMatchingPursuit
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

LENGTHS = (10, 20, 40)
TEST_SHARE = 0.2
WARM_UP_EFFORT = 0.1


@cache.cache
def load_task(folder: Path, name: str) -> Task:
    """Split a data set and train its network."""
    table = pd.read_csv(data_file(folder, name))
    numbers = table.pop("label")
    train, test, train_numbers, _ = train_test_split(table, numbers, test_size=TEST_SHARE, random_state=0)
    network = MLPRegressor(
        hidden_layer_sizes=HIDDEN_LAYERS, alpha=0.01, max_iter=training_epochs(train), random_state=0
    )
    model = make_pipeline(table_encoder(train), TransformedTargetRegressor(network, transformer=StandardScaler()))
    return Task(model.fit(train, train_numbers), train, test)


def longest_cubist(rows: pd.DataFrame, answers: np.ndarray, length: int) -> Cubist:
    """Return Cubist with as many rules as fit in the length. One rule is always allowed."""
    fitting = Cubist(n_rules=1, random_state=0).fit(rows, answers)
    for rule_count in count(2):
        model = Cubist(n_rules=rule_count, random_state=0).fit(rows, answers)
        weight_count = np.count_nonzero(model.coeffs_.filter(items=rows.columns).fillna(0))
        if rule_count > length or len(model.splits_) + weight_count > length:
            break
        fitting = model
    return fitting


@cache.cache
def peer_fidelities(folder: Path, name: str, length: int) -> dict[str, float]:
    """Return each peer's R² against the network on the test rows."""
    task = load_task(folder, name)
    train = pd.DataFrame(task.encode(task.train)).add_prefix("x")
    test = pd.DataFrame(task.encode(task.test)).add_prefix("x")
    answers = task.model.predict(task.train)
    # One-hot columns add up to a constant, so not all of them can have a weight.
    weight_count = min(length, np.linalg.matrix_rank(train - train.mean()))
    peers = {
        "CART": DecisionTreeRegressor(max_leaf_nodes=length + 1, random_state=0).fit(train, answers),
        "Line": OrthogonalMatchingPursuit(n_nonzero_coefs=weight_count).fit(train, answers),
        "Cubist": longest_cubist(train, answers, length),
    }
    return {peer: r2_score(task.model.predict(task.test), model.predict(test)) for peer, model in peers.items()}


def main() -> None:
    """Print a row for each data set and length, and the mean error ratio."""
    args = data_parser(__doc__, sets=[]).parse_args()
    names = args.sets or set_names(args.data)
    # Loads the kernels, so that no time includes that.
    load_task(args.data, names[0]).extract("distill", effort=WARM_UP_EFFORT)

    print_header("Set", "Length", "CART", "Line", "Cubist", "distill", "Error ratio", "Seconds", "Peak GB")
    ratios = []
    for name in names:
        task = load_task(args.data, name)
        for length in LENGTHS:
            peers = peer_fidelities(args.data, name, length)
            run = timed(task.extract, "distill", max_length=length)
            fidelity = run.result.score(task.test, task.model.predict(task.test))
            ratios.append(min((1 - max(peers.values())) / (1 - fidelity), MAX_RATIO))
            fidelities = [f"{value:.3f}" for value in (*peers.values(), fidelity)]
            print_row(
                name, length, *fidelities, f"{ratios[-1]:.2f}x", f"{run.seconds:.1f}", f"{run.peak_gigabytes:.1f}"
            )
    print(f"\nGeometric mean: {gmean(ratios):.2f}x")


if __name__ == "__main__":
    main()
