"""The time for the reasons of 10,000 rows, and how often the network confirms a counterfactual.

For each counterfactual, a random half of the columns is fixed. One is known to exist if the search finds it, or if the
row changes its class when it takes the free columns of any training row. Each is checked again with `predict`.
"""

import time

import numpy as np
import pandas as pd
from harness import Task, data_parser, load_task, print_header, print_row, timed

import rulelens

SETS = ("adult", "telco_churn", "magic", "spambase", "breast_cancer", "vote", "letter")
REASONED_ROWS = 10_000
MAX_DONORS = 5000


def has_donor(task: Task, row: pd.DataFrame, fixed: list[str]) -> bool:
    """Return whether the row changes its class with the free columns of some training row."""
    donors = task.train.dropna()[:MAX_DONORS].copy()
    donors[fixed] = row[fixed].iloc[np.zeros(len(donors), int)].set_axis(donors.index)
    return bool((task.model.predict(donors) != task.model.predict(row)[0]).any())


def counterfactual_cells(task: Task, rules: rulelens.RuleSet, row_count: int) -> list[str]:
    """Return how many counterfactuals exist, how many the rules alone and the search find, and the median seconds."""
    rng = np.random.default_rng(0)
    existing = 0
    by_rules = 0
    confirmed = 0
    seconds = []
    for position in range(row_count):
        row = task.test.iloc[[position]]
        own_class = task.model.predict(row)[0]
        fixed = rng.permutation(row.columns)[: row.shape[1] // 2].tolist()
        proposed = rules.counterfactual(row, fixed=fixed)
        by_rules += proposed is not None and task.model.predict(proposed.row)[0] == proposed.label != own_class

        start = time.perf_counter()
        found = rulelens.counterfactual(rules, row, task.model, fixed=fixed)
        seconds.append(time.perf_counter() - start)
        works = found is not None and task.model.predict(found.row)[0] == found.label != own_class
        confirmed += works
        existing += works or has_donor(task, row, fixed)
    return [str(existing), str(by_rules), str(confirmed), f"{np.median(seconds):.2f}"]


def main() -> None:
    """Print the table."""
    parser = data_parser(__doc__, SETS)
    parser.add_argument("--forms", nargs="+", default=["list", "score"])
    parser.add_argument("--rows", type=int, default=50, help="rows that get a counterfactual")
    args = parser.parse_args()
    print_header(
        "Data set",
        "Form",
        "Reasons, s",
        "Rows with reasons",
        "Counterfactuals that exist",
        "Confirmed, rules alone",
        "Confirmed, with the search",
        "Median, s",
    )
    for name in args.sets:
        task = load_task(args.data, name)
        rows = task.test.iloc[np.arange(REASONED_ROWS) % len(task.test)]
        for form in args.forms:
            rules = task.extract("distill", form=form, max_length=20)
            reasoned, seconds, _ = timed(rulelens.reasons, rules, task.model, rows)
            with_reasons = reasoned["reasons"].map(bool).mean()
            print_row(
                name, form, f"{seconds:.2f}", f"{with_reasons:.1%}", *counterfactual_cells(task, rules, args.rows)
            )


if __name__ == "__main__":
    main()
