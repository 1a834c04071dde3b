"""Long lists: distill beside CART, FIGS, Trustee, RIPPER, STree and obliquetree, with as many rules."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import other_tools
import pandas as pd
from harness import Task, data_parser, load_task, print_header, print_row, timed
from other_tools import Outcome
from plots import save_panels

SETS = ("magic", "letter", "spambase")
FEW_RULES = 16
MANY_RULES = 64
DEFAULT_PLOT = Path(__file__).parents[1] / "docs" / "images" / "peers.png"


def distill(task: Task, max_rules: int, **budgets: int) -> Outcome:
    """Fit distill's list."""
    rules = task.extract("distill", max_rules=max_rules, **budgets)
    return Outcome(task.fidelity_of(rules), rules.size.rule_count, rules.size.term_count)


OURS = {
    "distill, weighted": partial(distill, max_conditions=4, max_terms=4),
    "distill": partial(distill, max_conditions=8, max_terms=1),
}
PEERS: dict[str, Callable[[Task, int], Outcome | None]] = {
    "CART": other_tools.cart,
    "FIGS": other_tools.figs,
    "Trustee": other_tools.trustee,
    "RIPPER": other_tools.ripper,
    "STree, dense": other_tools.stree,
    "obliquetree": other_tools.obliquetree,
}


def measure(tasks: dict[str, Task]) -> pd.DataFrame:
    """Print the table for the larger budget, and return a row for each method, set and budget that has a result."""
    print_header(f"At most {MANY_RULES} rules: fidelity %, rules, seconds", *tasks)
    records = []
    for method, fit in (OURS | PEERS).items():
        cells = dict.fromkeys(tasks, "-")
        for name, task in tasks.items():
            for budget in (FEW_RULES, MANY_RULES):
                outcome, seconds, _ = timed(fit, task, budget)
                if outcome is None:
                    continue
                records.append({"set": name, "method": method, "budget": budget, **outcome._asdict()})
                if budget == MANY_RULES:
                    cells[name] = f"{100 * outcome.fidelity:.1f}, {outcome.rule_count}, {seconds:.1f}"
        print_row(method, *cells.values())
    return pd.DataFrame(records).rename(columns={"rule_count": "rules"})


def cart_with_terms(task: Task, term_count: int) -> Outcome:
    """Return the smallest CART with at least this many terms, by bisection on its leaves."""
    too_few_leaves = 1
    enough_leaves = max(term_count, 2)
    while enough_leaves - too_few_leaves > 1:
        leaves = (too_few_leaves + enough_leaves) // 2
        if other_tools.cart(task, leaves).term_count >= term_count:
            enough_leaves = leaves
        else:
            too_few_leaves = leaves
    return other_tools.cart(task, enough_leaves)


def print_at_equal_terms(results: pd.DataFrame, tasks: dict[str, Task]) -> None:
    """Set each of distill's short lists beside a CART with as many terms."""
    print_header("Set", "Method", "Rules", "Terms", "Fidelity", "CART's leaves at as many terms", "Its fidelity")
    is_short_list = results["method"].isin(OURS) & (results["budget"] == FEW_RULES)
    for ours in results[is_short_list].itertuples():
        term_count = int(ours.term_count)
        tree = cart_with_terms(tasks[ours.set], term_count)
        print_row(
            ours.set,
            ours.method,
            ours.rules,
            term_count,
            f"{ours.fidelity:.1%}",
            tree.rule_count,
            f"{tree.fidelity:.1%}",
        )


def main() -> None:
    """Print the tables and save the plot."""
    parser = data_parser(__doc__, SETS)
    parser.add_argument("--plot", type=Path, default=DEFAULT_PLOT)
    args = parser.parse_args()
    tasks = {name: load_task(args.data, name) for name in args.sets}
    results = measure(tasks)
    save_panels(results, "rules", list(OURS), list(PEERS), args.plot, ticks=(8, 16, 32, 64))
    print_at_equal_terms(results, tasks)


if __name__ == "__main__":
    main()
