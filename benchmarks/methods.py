"""Every method but distill with its default settings (HypInv with 256 rules), beside scikit-learn's CART."""

import other_tools
from harness import data_parser, load_task, print_header, print_row, timed

from rulelens.extractors import METHODS

SETS = ("digits", "magic", "letter", "mnist_10k", "adult", "spambase", "tic_tac_toe", "vote", "20newsgroups")
SETTINGS = {"hypinv": {"max_rules": 256}}
CART_LEAVES = 64


def main() -> None:
    """Print the table."""
    args = data_parser(__doc__, SETS).parse_args()
    methods = [name for name in METHODS if name != "distill"]
    # Loads the kernels, so that no time includes that.
    for method in methods:
        load_task(args.data, "vote").extract(method)

    print_header("Fidelity %, seconds", f"scikit-learn, {CART_LEAVES} leaves", *methods, "Peak GB")
    for name in args.sets:
        task = load_task(args.data, name)
        runs = [timed(task.extract, method, **SETTINGS.get(method, {})) for method in methods]
        cells = [f"{100 * task.fidelity_of(run.result):.1f}, {run.seconds:.2g}" for run in runs]
        cart_fidelity = other_tools.cart(task, CART_LEAVES).fidelity
        peak_gigabytes = max(run.peak_gigabytes for run in runs)
        print_row(name, f"{100 * cart_fidelity:.1f}", *cells, f"{peak_gigabytes:.1f}")


if __name__ == "__main__":
    main()
