"""Compare ECLAIRE with its published result on XOR, and its ordered list with the vote that it replaces.

The task is that of Espinosa Zarlenga, Shams and Jamnik (2021): 1,000 rows of 10 uniform features, whose class is the
XOR of the first two rounded, behind a tanh network of 64, 32 and 16 neurons. Each seed draws the data and five folds.
"""

from typing import Any

import numpy as np
import pandas as pd
from harness import new_parser, print_header, print_row
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier

import rulelens
from rulelens._core.deadline import Deadline
from rulelens.extractors import Eclaire
from rulelens.induction.pool import Pool
from rulelens.induction.samplers import meets_all
from rulelens.networks.problem import Problem

ROWS = 1000
FEATURES = 10
FOLDS = 5
PUBLISHED = {"Fidelity %": 91.4, "Rules": 87}
METHODS: dict[str, dict[str, Any]] = {
    "eclaire": {"method": "eclaire"},
    "eclaire, no budget": {"method": "eclaire", "max_rules": None},
    "deepred": {"method": "deepred"},
    "c45": {"method": "c45"},
    "cart": {"method": "cart"},
}


def train_network(X: np.ndarray, y: np.ndarray, seed: int) -> MLPClassifier:
    """Return the network to explain, trained for all of 150 epochs."""
    network = MLPClassifier((64, 32, 16), "tanh", batch_size=16, max_iter=150, n_iter_no_change=150, random_state=seed)
    return network.fit(X, y)


def vote(model: MLPClassifier, train: np.ndarray, test: np.ndarray) -> dict[str, float]:
    """Return the figures of the unordered rules when each votes with its Laplace precision on the training rows."""
    problem = Problem.of(model, train)
    rules = Eclaire(max_rules=None).unordered_rules(problem, Pool.of(problem), Deadline())
    # The class shares weigh so little that they decide only the rows that no rule covers.
    votes = np.tile(1e-9 * np.bincount(problem.labels), (len(test), 1))
    for literals, leaf in rules:
        covered_labels = problem.labels[meets_all(literals, train, problem.schema)]
        confidence = (np.sum(covered_labels == leaf.label) + 1) / (len(covered_labels) + 2)
        votes[meets_all(literals, test, problem.schema), leaf.label] += confidence
    fidelity = np.mean(model.classes_[votes.argmax(axis=1)] == model.predict(test))
    return {"Fidelity %": 100 * fidelity, "Rules": len(rules)}


def main() -> None:
    """Print a table of means over the seeds and folds."""
    parser = new_parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()

    records = []
    accuracies = []
    for seed in args.seeds:
        X = np.random.default_rng(seed).random((ROWS, FEATURES))
        y = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.5)
        for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(X, y):
            model = train_network(X[train], y[train], seed)
            accuracies.append(model.score(X[test], y[test]))
            records.append({"Method": "its unordered rules, voting", "seed": seed, **vote(model, X[train], X[test])})
            for name, settings in METHODS.items():
                rules = rulelens.extract(model, X[train], **settings)
                fidelity = rulelens.evaluate(rules, model, X[test]).fidelity
                figures = {"Fidelity %": 100 * fidelity, "Rules": rules.size.rule_count}
                records.append({"Method": name, "seed": seed, **figures})

    print(f"The network's accuracy is {np.mean(accuracies):.1%}.")
    print_header("Method", "Fidelity %", "On the worst seed", "Rules")
    print_row("ECLAIRE, published", PUBLISHED["Fidelity %"], "", PUBLISHED["Rules"])
    for name, rows in pd.DataFrame(records).groupby("Method", sort=False):
        worst = rows.groupby("seed")["Fidelity %"].mean().min()
        print_row(name, f"{rows['Fidelity %'].mean():.1f}", f"{worst:.1f}", f"{rows['Rules'].mean():.0f}")


if __name__ == "__main__":
    main()
