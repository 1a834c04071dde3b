"""CART's disagreements with the network divided by distill's, with as many rules, and the geometric mean."""

import numpy as np
import rivals
from harness import header, load_task, parser_for, row, timed

import rulelens

TABLES = ["adult", "letter", "magic", "mnist_10k", "spambase", "tic_tac_toe"]
# Each profile's sets, numbers of rules, conditions in a rule, terms in a condition, and goal.
PROFILES = {
    "plain": (TABLES, (16, 64), 8, 1, 2.0),
    "weighted": (TABLES, (16, 64), 4, 4, 3.0),
    "text": (["20newsgroups", "czech_facebook"], (64,), 2, 25, 2.0),
}


def main() -> None:
    """Print a table for each profile."""
    parser = parser_for(__doc__)
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=list(PROFILES))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    load_task(args.data, "vote").extract("distill", max_terms=2)  # Loads the kernels.
    for profile in args.profiles:
        sets, sizes, conditions, terms, goal = PROFILES[profile]
        header(profile, "Rules", "Terms", "Terms read", "Fidelity", "CART", "Ratio", "Seconds", "Peak GB")
        ratios = []
        for name in sets:
            task = load_task(args.data, name)
            for size in (size for size in sizes if size >= len(task.model.classes_)):
                budgets = {"max_rules": size, "max_conditions": conditions, "max_terms": terms}
                rules, seconds, peak = timed(task.extract, "distill", seed=args.seed, **budgets)
                own = rulelens.evaluate(rules, task.model, task.test)
                tree = max(rivals.cart(task, size * factor).fidelity for factor in ((1, 4, 16) if task.words else (1,)))
                # One more error on each side, and a cap, keep a set that is solved exactly from carrying the mean.
                ratios.append(min((1 + own.row_count * (1 - tree)) / (1 + own.row_count * (1 - own.fidelity)), 8))
                counts = f"{own.size.rule_count} of {size}", own.size.term_count, f"{own.terms_read:.0f}"
                scores = f"{own.fidelity:.1%}", f"{tree:.1%}", f"{ratios[-1]:.2f}x"
                row(name, *counts, *scores, f"{seconds:.1f}", f"{peak:.1f}")
        print(f"\nGeometric mean: {np.exp(np.mean(np.log(ratios))):.2f}x (goal {goal}x)")


if __name__ == "__main__":
    main()
