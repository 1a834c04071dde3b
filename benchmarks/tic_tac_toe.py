"""Compare TREPAN's three kinds of test, C4.5 and CN2 on tic-tac-toe, behind a network of 27 inputs and 20 neurons."""

from typing import Any

import pandas as pd
from harness import new_parser, print_header, print_row
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rulelens
from rulelens.data.catalogue.builtin import BUILT_IN, LABEL
from rulelens.evaluation.metrics import Evaluation

PUBLISHED_TREPAN = {"method": "trepan", "max_terms": None, "epsilon": 0.05, "prune": False}
METHODS: dict[str, dict[str, Any]] = {
    "TREPAN, m-of-n": {**PUBLISHED_TREPAN, "tests": "m_of_n"},
    "TREPAN, 1-of-n": {**PUBLISHED_TREPAN, "tests": "one_of_n"},
    "TREPAN, simple": {**PUBLISHED_TREPAN, "tests": "simple"},
    "TREPAN, our defaults": {"method": "trepan"},
    "C4.5": {"method": "c45"},
    "CN2": {"method": "cn2"},
}


def train_network(boards: pd.DataFrame, labels: pd.Series) -> Pipeline:
    """Return the network to explain."""
    network = MLPClassifier((20,), activation="logistic", solver="lbfgs", alpha=0.1, random_state=0)
    return make_pipeline(OneHotEncoder(), network).fit(boards, labels)


def figures(evaluation: Evaluation) -> dict[str, float]:
    """Return the table's figures for one fold, by their headings."""
    size = evaluation.size
    return {
        "Fidelity %": 100 * evaluation.fidelity,
        "Accuracy %": 100 * evaluation.accuracy,
        "Network's accuracy %": 100 * evaluation.network_accuracy,
        "Tests": size.node_count,
        "Rules": size.rule_count,
        "Terms a rule": size.term_count / size.rule_count,
    }


def main() -> None:
    """Print a table of means over the folds."""
    parser = new_parser(__doc__)
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--max-rules", type=int, nargs="+", default=[16, 64])
    args = parser.parse_args()

    boards = BUILT_IN["tic_tac_toe"]()
    labels = boards.pop(LABEL)
    records = []
    for train, test in StratifiedKFold(args.folds, shuffle=True, random_state=0).split(boards, labels):
        model = train_network(boards.iloc[train], labels.iloc[train])
        for budget in args.max_rules:
            for name, settings in METHODS.items():
                rules = rulelens.extract(model, boards.iloc[train], max_rules=budget, **settings)
                evaluation = rulelens.evaluate(rules, model, boards.iloc[test], labels.iloc[test])
                records.append({"Budget": budget, "Method": name, **figures(evaluation)})

    means = pd.DataFrame(records).groupby(["Budget", "Method"], sort=False).mean()
    print_header(*means.index.names, *means.columns)
    for (budget, name), row in means.iterrows():
        print_row(budget, name, *row.map("{:.1f}".format))


if __name__ == "__main__":
    main()
