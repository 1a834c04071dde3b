"""distill beside CART, FIGS, Trustee, RIPPER, STree and obliquetree: fidelity against size, in one run."""

from pathlib import Path

import pandas as pd
import rivals
from harness import Task, header, load_task, parser_for, row, timed
from matplotlib.figure import Figure
from rivals import Surrogate

SETS = ["magic", "letter", "spambase"]
SIZES = [16, 64]
OURS = {"distill, weighted": {"max_conditions": 4, "max_terms": 4}, "distill": {"max_conditions": 8}}
PEERS = {
    "CART": rivals.cart,
    "FIGS": rivals.figs,
    "Trustee": rivals.trustee,
    "RIPPER": rivals.ripper,
    "STree, dense": rivals.stree,
    "obliquetree": rivals.obliquetree,
}
COLOURS = ["#003f88", "#0a84d6", "#222222", "#e69f00", "#009e73", "#d55e00", "#999999", "#cc79a7"]


def ours(task: Task, size: int, settings: dict[str, int]) -> Surrogate:
    """Return distill's figures."""
    rules = task.extract("distill", max_rules=size, **settings)
    return Surrogate(task.fidelity(rules.predict(task.test)), rules.size.rule_count, rules.size.term_count)


def cart_with_terms(task: Task, terms: int) -> Surrogate:
    """Return the smallest CART with at least this many terms."""
    low, high = 1, max(terms, 2)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if rivals.cart(task, middle).terms >= terms else (middle, high)
    return rivals.cart(task, high)


def plot(results: pd.DataFrame, path: Path) -> None:
    """Draw a panel for each set."""
    figure = Figure(figsize=(3.6 * results["set"].nunique(), 3.7), layout="constrained")
    panels = figure.subplots(1, results["set"].nunique(), squeeze=False)[0]
    for panel, (name, own) in zip(panels, results.groupby("set", sort=False), strict=True):
        for method, colour in zip([*OURS, *PEERS], COLOURS, strict=True):
            line = own[own["method"] == method].sort_values("rules")
            width = 2.4 if method in OURS else 1.1
            panel.plot(
                line["rules"], 100 * line["fidelity"], "o-", color=colour, lw=width, ms=2 * width + 1, label=method
            )
        panel.set(title=name, xscale="log", xlabel="rules")
        panel.set_xticks([8, 16, 32, 64], labels=[8, 16, 32, 64])
        panel.minorticks_off()
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("test fidelity, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=8, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    """Print the tables and save the plot."""
    parser = parser_for(__doc__, SETS)
    parser.add_argument("--plot", type=Path, default=Path("peers.png"))
    args = parser.parse_args()
    tasks, found = {name: load_task(args.data, name) for name in args.sets}, []
    header(f"At most {SIZES[-1]} rules: fidelity %, rules, seconds", *tasks)
    for method in [*OURS, *PEERS]:
        cells = []
        for name, task in tasks.items():
            for size in SIZES:
                run = timed(ours, task, size, OURS[method]) if method in OURS else timed(PEERS[method], task, size)
                found += [{"set": name, "method": method, "size": size, **run.result._asdict()}] if run.result else []
            cells.append(
                f"{100 * run.result.fidelity:.1f}, {run.result.rules}, {run.seconds:.1f}" if run.result else "-"
            )
        row(method, *cells)
    plot(results := pd.DataFrame(found), args.plot)
    header("Set", "Method", "Rules", "Terms", "Fidelity", "CART's leaves at as many terms", "Its fidelity")
    for own in results[results["method"].isin(OURS) & (results["size"] == SIZES[0])].itertuples():
        tree = cart_with_terms(tasks[own.set], int(own.terms))
        row(own.set, own.method, own.rules, int(own.terms), f"{own.fidelity:.1%}", tree.rules, f"{tree.fidelity:.1%}")


if __name__ == "__main__":
    main()
