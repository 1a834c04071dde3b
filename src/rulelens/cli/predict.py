"""``rulelens predict``: apply saved rules to a data file."""

import argparse
from pathlib import Path

from rulelens.cli.options import add_file_options, add_keep_option, data_settings
from rulelens.cli.out import check_file


def main(argv: list[str]) -> int:
    """Write each row's answer and deciding rule."""
    args = _parser().parse_args(argv)
    check_file(args.out, [args.rules, args.data], "CSV")

    from rulelens.cli.row_output import write_rows
    from rulelens.data.readers.new_rows import read_rows
    from rulelens.experiment.answers import explained_answers
    from rulelens.ruleset import load

    rules = load(args.rules)
    rows = read_rows(args.data, rules.schema, rules.graph.features, data_settings(args).file, args.keep)
    matrix = rules.with_spelling(rows.spelling).encode(rows.X)
    write_rows(rows.kept, explained_answers(rules, matrix), args.out)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rulelens predict",
        description="Write each row's label or number, and the rule or the score's totals that decided it, as CSV.",
    )
    parser.add_argument("rules", type=Path, metavar="RULES", help="a rules.json file")
    parser.add_argument(
        "data",
        type=Path,
        metavar="DATA",
        help="a file or folder as for 'rulelens run', or a .txt with a text on each line",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="write here instead of to standard output")
    add_keep_option(parser, "columns to copy to the output")
    add_file_options(parser)
    return parser
