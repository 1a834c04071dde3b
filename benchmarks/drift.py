"""Count the false alarms of `evaluate`'s drift on fresh rows of the same distribution, and its power on two shifts.

Each table is split at random into rows for the network, rows for the rules, and batches of fresh rows. A batch is
evaluated as it is; without half the rows of the second largest rule; and with the network's class changed on a fifth
of that rule's rows. A false alarm is a batch in which any rule is said to have moved.
"""

import numpy as np
import pandas as pd
from harness import data_file, data_parser, print_header, print_row
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import rulelens

TABLES = ("adult", "magic", "letter", "movie_reviews")
METHODS = {
    "distill": {},
    "distill, score": {"form": "score"},
    "cart": {"method": "cart"},
    "cart, 8 rules": {"method": "cart", "max_rules": 8},
    "cn2": {"method": "cn2"},
}
NETWORK_ROWS = 2000
FITTED_ROWS = (300, 2000)
BATCH_ROWS = 2000
BATCHES = 3
CHANGED_SHARE = 0.2


def train(X: pd.DataFrame, y: pd.Series) -> Pipeline:
    """Return a small MLP behind the usual preparation."""
    preparation = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    if "text" in X:
        preparation = make_column_transformer((TfidfVectorizer(min_df=3), "text"))
    return make_pipeline(preparation, MLPClassifier((32,), max_iter=60, random_state=0)).fit(X, y)


def findings(rules: rulelens.RuleSet, X: pd.DataFrame, answers: np.ndarray, rng: np.random.Generator) -> list[bool]:
    """Return whether a batch gives a false alarm, and whether each of the two shifts is found."""
    numbers = rules.evaluator.positions(rules.encode(X)) + 1
    shifted = rules.to_frame()["coverage"].nlargest(2).index[-1]
    draws = np.where(numbers == shifted, rng.random(len(X)), 1)
    is_kept = draws >= 0.5
    other_class = next(label for label in rules.classes_ if label != rules.to_frame()["label"][shifted])
    changed_answers = np.where(draws < CHANGED_SHARE, other_class, answers)
    return [
        not rulelens.evaluate(rules, answers, X).drift.moved.empty,
        rulelens.evaluate(rules, answers[is_kept], X[is_kept]).drift.table["coverage_moved"][shifted],
        rulelens.evaluate(rules, changed_answers, X).drift.table["agreement_moved"][shifted],
    ]


def measure(table: pd.DataFrame, seed: int) -> list[tuple]:
    """Return for each method, number of fitted rows and batch its `findings`."""
    rng = np.random.default_rng(seed)
    X = table.sample(frac=1, random_state=seed)
    y = X.pop("label")
    model = train(X[:NETWORK_ROWS], y[:NETWORK_ROWS])
    X = X[NETWORK_ROWS:][: max(FITTED_ROWS) + BATCHES * BATCH_ROWS]
    answers = model.predict(X)
    results = []
    for name, settings in METHODS.items():
        for count in FITTED_ROWS:
            # Without queries, rules fit their own rows most closely, which is the hardest case.
            rules = rulelens.extract(answers[:count], X[:count], classes=model.classes_, **settings)
            for start in range(max(FITTED_ROWS), len(X), BATCH_ROWS):
                batch = slice(start, start + BATCH_ROWS)
                results.append((name, count, *findings(rules, X[batch], answers[batch], rng)))
    return results


def main() -> None:
    """Print the table."""
    parser = data_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="the number of random splits of each table")
    args = parser.parse_args()
    results = []
    for name in TABLES:
        table = pd.read_csv(data_file(args.data, name)).dropna()
        for seed in range(args.seeds):
            results += measure(table, seed)
    frame = pd.DataFrame(results, columns=["method", "fitted", "false", "coverage", "agreement"])
    print_header("Rules", "Fitted rows", "Batches", "False alarms", "Coverage shift found", "Agreement shift found")
    for (name, count), group in frame.groupby(["method", "fitted"], sort=False):
        counts = group[["false", "coverage", "agreement"]].sum()
        print_row(name, f"{count:,}", str(len(group)), *map(str, counts))


if __name__ == "__main__":
    main()
