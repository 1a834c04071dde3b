"""The time and peak memory of one extraction with default settings, on generated tables of two classes."""

from harness import generated_task, new_parser, print_header, print_row, timed

WARM_UP_ROWS = 300
# A quick extraction is repeated for this many seconds, and its best time counts.
REPEAT_SECONDS = 2


def main() -> None:
    """Print the table."""
    parser = new_parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 5000, 50_000])
    parser.add_argument("--columns", type=int, nargs="+", default=[20, 60], help="at least 14")
    args = parser.parse_args()

    # Loads the kernels, so that no time includes that.
    generated_task(WARM_UP_ROWS, args.columns[0], class_count=2).extract("distill")

    print_header("Rows", "Columns", "Seconds", "Peak GB", "Form", "Length", "Fidelity")
    for row_count in args.rows:
        for column_count in args.columns:
            task = generated_task(row_count, column_count, class_count=2)
            run = timed(task.extract, "distill", repeat_for=REPEAT_SECONDS)
            rules = run.result
            print_row(
                f"{row_count:,}",
                column_count,
                f"{run.seconds:.2f}",
                f"{run.peak_gigabytes:.1f}",
                rules.form,
                rules.size.length,
                f"{task.fidelity_of(rules):.1%}",
            )


if __name__ == "__main__":
    main()
