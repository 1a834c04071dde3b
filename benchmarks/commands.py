"""The time of whole commands, as users type them. Each starts in a new folder, without a store or cached networks."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from harness import Timed, data_file, data_parser, generated_table, print_header, print_row, run_command

USER_SCRIPT = (sys.executable, str(Path(__file__).with_name("user_script.py")))
# Tables with fewer rows are left out of the comparison with the script.
LEAST_ROWS = 4000
# The rows and columns of the generated tables for every command.
SHAPES = ((1000, 10), (200_000, 30))
# The later commands read what the first two leave.
EVERY_COMMAND = (
    "run --data rows.csv --target label --out first",
    "run --data rows.csv --target label --out second extractor=cart seed=1",
    "run --data rows.csv --target label extractor=cart",
    "run --data rows.csv --target label",
    "run --data rows.csv --target label --model first/network.safetensors",
    "select --data rows.csv --target label",
    "tune --data rows.csv --target label",
    "analyse",
    "predict first/rules.json rows.csv",
    "reasons first/rules.json rows.csv --model first/network.safetensors",
    "evaluate first/rules.json --data rows.csv --model first/network.safetensors",
    "compare first/network.safetensors second/network.safetensors --data rows.csv",
    "parse first/rules.txt --data rows.csv --target label --model first/network.safetensors",
    "export first/rules.json --format sql",
    "--help",
)


def in_new_folder(*arguments: str, **variables: str) -> Timed:
    """Time one command of rulelens."""
    with TemporaryDirectory() as folder:
        return run_command(folder, arguments, **variables)


def data_options(path: Path) -> list[str]:
    """Return the options for a file. Those in a folder ``numbers`` have a number as their label."""
    task = ["--task", "regression"] if path.parent.name == "numbers" else []
    return ["--data", str(path), "--target", "label", *task]


def time_against_script(data: Path, sets: list[str]) -> None:
    """Print the default ``run`` against a user's own script, on each large table."""
    for name in ("iris", "diabetes", "breast_cancer"):  # Compiles the kernels, so that no time includes that.
        in_new_folder("run", f"dataset={name}")
    print_header("Table", "Rows x columns", "`rulelens run`, s", "The script, s", "Ratio", "Peak GB")
    for path in sorted(data.rglob("*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        table = pd.read_csv(path)
        if "text" in table or len(table) < LEAST_ROWS or (sets and name not in sets):
            continue
        ours = in_new_folder("run", *data_options(path))
        script = run_command(".", [str(path)], USER_SCRIPT)
        print_row(
            name,
            f"{len(table):,} x {table.shape[1] - 1}",
            f"{ours.seconds:.1f}",
            f"{script.seconds:.1f}",
            f"{script.seconds / ours.seconds:.1f}x",
            f"{ours.peak_gigabytes:.1f}",
        )


def time_defaults(data: Path, sets: list[str]) -> None:
    """Print the first run ever, which finds no compiled kernels, and the other default commands."""
    print_header("Command", "Seconds", "Peak GB")

    def show(label: str, run: Timed) -> None:
        print_row(label, f"{run.seconds:.1f}", f"{run.peak_gigabytes:.1f}")

    with TemporaryDirectory() as kernels:
        show("The first `run` ever, which compiles", in_new_folder("run", NUMBA_CACHE_DIR=kernels))
        show("`run`", in_new_folder("run", NUMBA_CACHE_DIR=kernels))
    for command, name in (("select", "adult"), ("run", "20newsgroups")):
        # A smaller set of the same kind compiles the kernels.
        in_new_folder(command, *data_options(data_file(data, "telco_churn" if name == "adult" else "movie_reviews")))
        show(f"`{command}` on {name}", in_new_folder(command, *data_options(data_file(data, name))))


def time_every_command(data: Path, sets: list[str]) -> None:
    """Print each command with its default settings, on a small and a large generated table."""
    columns = []
    for row_count, column_count in SHAPES:
        table, target = generated_table(row_count, column_count, class_count=3)
        with TemporaryDirectory() as folder:
            table.assign(label=target).to_csv(Path(folder, "rows.csv"), index=False)
            columns.append([run_command(folder, command.split()) for command in EVERY_COMMAND])
    print_header("Seconds", *(f"{rows:,} x {width}" for rows, width in SHAPES))
    for command, *runs in zip(EVERY_COMMAND, *columns, strict=True):
        print_row(f"`{command}`", *(f"{run.seconds:.1f}" for run in runs))


TABLES = {"script": time_against_script, "defaults": time_defaults, "every": time_every_command}


def main() -> None:
    """Print the chosen tables."""
    parser = data_parser(__doc__, sets=[])
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    args = parser.parse_args()
    for name in args.only:
        TABLES[name](args.data, args.sets)


if __name__ == "__main__":
    main()
