"""Every method but distill with its default settings (HypInv with 256 rules), beside scikit-learn's CART."""

import rivals
from harness import header, load_task, parser_for, row, timed

from rulelens.extractors import METHODS

SETS = ["digits", "magic", "letter", "mnist_10k", "adult", "spambase", "tic_tac_toe", "vote", "20newsgroups"]


def main() -> None:
    """Print the table."""
    args = parser_for(__doc__, SETS).parse_args()
    methods = [name for name in METHODS if name != "distill"]
    settings = {"hypinv": {"max_rules": 256}}
    for method in methods:  # Loads the kernels.
        load_task(args.data, "vote").extract(method)
    header("Fidelity %, seconds", "scikit-learn, 64 leaves", *methods, "Peak GB")
    for name in args.sets:
        task = load_task(args.data, name)
        runs = [timed(task.extract, method, **settings.get(method, {})) for method in methods]
        cells = (f"{100 * task.fidelity(run.result.predict(task.test)):.1f}, {run.seconds:.2g}" for run in runs)
        row(name, f"{100 * rivals.cart(task, 64).fidelity:.1f}", *cells, f"{max(run.peak for run in runs):.1f}")


if __name__ == "__main__":
    main()
