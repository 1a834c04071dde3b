"""``rulelens reasons``: the model's own answer for each row of a file, with its main reasons."""

import argparse
from pathlib import Path

from rulelens.cli.options import (
    add_file_options,
    add_keep_option,
    add_model_options,
    add_names_option,
    data_settings,
    positive_integer,
)
from rulelens.cli.out import check_file

_DEFAULT_COUNT = 4  # That of `rulelens.reasons`, whose import would make --help wait for pandas.
_EXAMPLE = """example:
  rulelens reasons results/rules.json applicants.csv --model results/network.safetensors --keep id"""


def main(argv: list[str]) -> int:
    """Write each row's answer and ranked reasons."""
    args = _parser().parse_args(argv)
    check_file(args.out, [args.rules, args.data, Path(args.model)], "CSV")

    import pandas as pd

    from rulelens.cli.row_output import write_rows
    from rulelens.data.readers.new_rows import read_rows_for_model
    from rulelens.experiment.config.job_settings import Tracking
    from rulelens.experiment.jobs.model_source import ModelSource
    from rulelens.explanations.reasons import reasons
    from rulelens.ruleset import load

    rules = load(args.rules)
    source = ModelSource(args.model, Tracking())
    rows = read_rows_for_model(args.data, rules.schema, data_settings(args).file, args.keep)
    with source.named_in_errors():
        found = reasons(
            rules.with_spelling(rows.spelling),
            source.location,
            rows.X,
            count=args.count,
            exclude=args.exclude,
            output=args.output,
            threshold=args.threshold,
            label=args.label,
            max_queries=args.max_queries,
            trust_pickle=bool(args.trust_pickle),
        )
    ranked = pd.DataFrame({f"reason_{rank + 1}": found["reasons"].str.get(rank) for rank in range(args.count)})
    other_columns = found.drop(columns=["label", "reasons", "evidence"])
    write_rows(rows.kept, pd.concat([found["label"], ranked, other_columns], axis="columns"), args.out)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rulelens reasons",
        description="Write the model's answer for each row, with ranked reasons that are checked on it, as CSV.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rules", type=Path, metavar="RULES", help="a rules.json file that explains the model")
    parser.add_argument("data", type=Path, metavar="DATA", help="a file or folder, as for 'rulelens predict'")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write here instead of to standard output")
    parser.add_argument(
        "--count",
        type=positive_integer,
        default=_DEFAULT_COUNT,
        metavar="N",
        help="the most reasons for a row (default: %(default)s)",
    )
    add_names_option(parser, "--exclude", "columns not to give as reasons, or '' (default: those the rules exclude)")
    add_keep_option(parser, "columns to copy to the output")
    add_model_options(parser, required=True)
    add_file_options(parser)
    return parser
