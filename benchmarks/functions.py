"""The time of each public function with its default settings, on generated tables with a scikit-learn network."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness import generated_table_task, new_parser, print_header, print_row, timed

import rulelens

# The rows, columns and classes of each table. One class means a number.
SHAPES = ((1000, 10, 3), (200_000, 30, 3), (1000, 10, 1), (200_000, 30, 1))
EXPORTS = ("to_text", "to_sql", "to_python", "to_prolog", "to_svg", "to_html", "to_frame")


def calls_on(shape: tuple[int, int, int], folder: Path) -> dict[str, Callable[[], Any]]:
    """Return each function's call on a table of this shape."""
    model, X, *_ = generated_table_task(*shape)
    other_model = generated_table_task(*shape, seed=1).model
    rules = rulelens.extract(model, X)
    file = folder / "rules.json"
    rules.save(file)
    goal = {"at_least": rules.predict(X[:1])[0] + 1} if rules.gives_number else {}
    return {
        "extract": lambda: rulelens.extract(model, X),
        "select": lambda: rulelens.select(model, X),
        "compare": lambda: rulelens.compare(model, other_model, X),
        "evaluate": lambda: rulelens.evaluate(rules, model, X),
        "audit": lambda: rulelens.audit(rules, model, X),
        "reliance": lambda: rulelens.reliance(rules, model, X),
        "reasons": lambda: rulelens.reasons(rules, model, X),
        "explain": lambda: rulelens.explain(rules, X[:1], model),
        "counterfactual": lambda: rulelens.counterfactual(rules, X[:1], model, **goal),
        "parse": lambda: rulelens.parse(rules.to_text(), model, X),
        "load": lambda: rulelens.load(file),
        "rules.predict": lambda: rules.predict(X),
        "rules.explain": lambda: rules.explain(X),
        "All exports together": lambda: [getattr(rules, export)() for export in EXPORTS],
    }


def main() -> None:
    """Print the table."""
    new_parser(__doc__).parse_args()
    seconds: dict[str, list[str]] = {}
    with TemporaryDirectory() as folder:
        for shape in SHAPES:
            for name, call in calls_on(shape, Path(folder)).items():
                if shape[0] == SHAPES[0][0]:  # Loads the kernels, so that no time includes that.
                    call()
                seconds.setdefault(name, []).append(f"{timed(call).seconds:.2g}")
    tasks = [f"{rows:,} x {width}, {'a number' if count == 1 else f'{count} classes'}" for rows, width, count in SHAPES]
    print_header("Seconds", *tasks)
    for name, cells in seconds.items():
        print_row(name, *cells)


if __name__ == "__main__":
    main()
