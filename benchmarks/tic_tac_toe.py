"""Compare TREPAN's three kinds of test, C4.5 and CN2 on tic-tac-toe, behind a network of 27 inputs and 20 neurons."""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rulelens
from rulelens.data.catalogue.builtin import BUILT_IN, LABEL

PUBLISHED = {"method": "trepan", "max_terms": None, "epsilon": 0.05, "prune": False}
METHODS: dict[str, dict[str, Any]] = {
    "TREPAN, m-of-n": {**PUBLISHED, "tests": "m_of_n"},
    "TREPAN, 1-of-n": {**PUBLISHED, "tests": "one_of_n"},
    "TREPAN, simple": {**PUBLISHED, "tests": "simple"},
    "TREPAN, our defaults": {"method": "trepan"},
    "C4.5": {"method": "c45"},
    "CN2": {"method": "cn2"},
}


def main() -> None:
    """Print a Markdown table of means over the folds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not read, since the boards are generated")
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--max-rules", type=int, nargs="+", default=[16, 64])
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    boards = BUILT_IN["tic_tac_toe"]()
    labels, results = boards.pop(LABEL), []
    for train, test in StratifiedKFold(args.folds, shuffle=True, random_state=0).split(boards, labels):
        network = MLPClassifier((20,), activation="logistic", solver="lbfgs", alpha=0.1, random_state=0)
        model = make_pipeline(OneHotEncoder(), network).fit(boards.iloc[train], labels.iloc[train])
        for budget in args.max_rules:
            for name, settings in METHODS.items():
                rules = rulelens.extract(model, boards.iloc[train], max_rules=budget, **settings)
                scores, size = rulelens.evaluate(rules, model, boards.iloc[test], labels.iloc[test]), rules.size
                shares = np.array([scores.fidelity, scores.accuracy, scores.network_accuracy])
                sizes = size.node_count, size.rule_count, size.term_count / size.rule_count
                results.append((budget, name, *(100 * shares), *sizes))
    print("| Budget | Method | Fidelity % | Accuracy % | Network's accuracy % | Tests | Rules | Terms a rule |")
    print("|--:|---|" + "--:|" * 6)
    for (budget, name), *means in pd.DataFrame(results).groupby([0, 1], sort=False).mean().itertuples():
        print(f"| {budget} | {name} | " + " | ".join(f"{mean:.1f}" for mean in means) + " |")


if __name__ == "__main__":
    main()
