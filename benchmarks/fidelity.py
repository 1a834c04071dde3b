"""Long lists: CART's disagreements with the network divided by distill's, with as many rules."""

from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import other_tools
from harness import Task, data_parser, error_ratio, load_task, print_header, print_row, timed

import rulelens


class Profile(NamedTuple):
    """The data sets and the budgets of one table."""

    sets: tuple[str, ...]
    rule_counts: tuple[int, ...]
    max_conditions: int
    max_terms: int


TABLES = ("adult", "letter", "magic", "mnist_10k", "spambase", "tic_tac_toe")
PROFILES = {
    "plain": Profile(TABLES, rule_counts=(16, 64), max_conditions=8, max_terms=1),
    "weighted": Profile(TABLES, rule_counts=(16, 64), max_conditions=4, max_terms=4),
    "text": Profile(("20newsgroups", "czech_facebook"), rule_counts=(64,), max_conditions=2, max_terms=25),
}
# A rule on text holds many words, so there CART may also have these multiples of the rules as its leaves.
TEXT_LEAF_FACTORS = (1, 4, 16)


def best_cart_fidelity(task: Task, rule_count: int) -> float:
    """Return the test fidelity of the best tree that stands against this many rules."""
    factors = TEXT_LEAF_FACTORS if task.words else (1,)
    return max(other_tools.cart(task, factor * rule_count).fidelity for factor in factors)


def compare(name: str, task: Task, profile: Profile, rule_count: int, seed: int) -> float:
    """Print one row of the table, and return its error ratio."""
    budgets = {"max_rules": rule_count, "max_conditions": profile.max_conditions, "max_terms": profile.max_terms}
    run = timed(task.extract, "distill", seed=seed, **budgets)
    ours = rulelens.evaluate(run.result, task.model, task.test)
    cart_fidelity = best_cart_fidelity(task, rule_count)
    ratio = error_ratio(cart_fidelity, ours.fidelity, ours.row_count)
    print_row(
        name,
        f"{ours.size.rule_count} of {rule_count}",
        ours.size.term_count,
        f"{ours.terms_read:.0f}",
        f"{ours.fidelity:.1%}",
        f"{cart_fidelity:.1%}",
        f"{ratio:.2f}x",
        f"{run.seconds:.1f}",
        f"{run.peak_gigabytes:.1f}",
    )
    return ratio


def print_profile(title: str, folder: Path, seed: int) -> None:
    """Print a profile's table, and the geometric mean of its ratios."""
    profile = PROFILES[title]
    print_header(title, "Rules", "Terms", "Terms read", "Fidelity", "CART", "Ratio", "Seconds", "Peak GB")
    ratios = []
    for name in profile.sets:
        task = load_task(folder, name)
        for rule_count in profile.rule_counts:
            if rule_count >= task.class_count:
                ratios.append(compare(name, task, profile, rule_count, seed))
    print(f"\nGeometric mean: {geometric_mean(ratios):.2f}x")


def main() -> None:
    """Print a table for each profile."""
    parser = data_parser(__doc__)
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=list(PROFILES))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    # Loads the kernels, so that no time includes that.
    load_task(args.data, "vote").extract("distill", max_rules=16, max_terms=2)
    for title in args.profiles:
        print_profile(title, args.data, args.seed)


if __name__ == "__main__":
    main()
