"""``rulelens export``: write saved rules in another format, or the columns that the exported code reads."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rulelens._core.atomic_files import replacing, write_text
from rulelens.cli.options import add_file_options, add_keep_option, data_settings, positive_integer
from rulelens.cli.out import check_file
from rulelens.errors import InputError, quote_some

if TYPE_CHECKING:
    import pandas as pd

    from rulelens.ruleset import RuleSet

# The format NAME is written by the method `RuleSet.to_NAME`.
_FORMAT_OF_SUFFIX = {
    ".txt": "text",
    ".sql": "sql",
    ".py": "python",
    ".pl": "prolog",
    ".dot": "dot",
    ".svg": "svg",
    ".html": "html",
    ".csv": "csv",
}
_PARQUET_SUFFIXES = (".parquet", ".pq")


class _FormatOption(NamedTuple):
    """An option that only some formats take, and the parameter of their methods that it sets."""

    flag: str
    parameter: str
    formats: tuple[str, ...]


_FORMAT_OPTIONS = (
    _FormatOption("--limit", "limit", ("text", "csv", "dot", "svg")),
    _FormatOption("--title", "title", ("html",)),
    _FormatOption("--table", "table", ("sql",)),
    _FormatOption("--column", "columns", ("sql",)),
    _FormatOption("--returns", "returns", ("sql",)),
    _FormatOption("--score-of", "score_of", ("sql",)),
    _FormatOption("--engine", "engine", ("sql",)),
    _FormatOption("--word-columns", "word_columns", ("sql",)),
)


def main(argv: list[str]) -> int:
    """Write the rules, or with ``--rows`` the values of their features for the rows of a file."""
    args = _parser().parse_args(argv)
    if args.rows:
        _export_feature_values(args)
    else:
        _export_rules(args)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rulelens export", description="Write saved rules as text, SQL, Python, Prolog, DOT, SVG, HTML or CSV."
    )
    parser.add_argument("rules", type=Path, metavar="RULES", help="a rules.json file")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=list(_FORMAT_OF_SUFFIX.values()),
        help="default: by the ending of --out, or text",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="write here instead of to standard output")
    parser.add_argument(
        "--limit", type=positive_integer, metavar="N", help="text, csv: list only N rules; dot, svg: draw only N tests"
    )
    parser.add_argument("--title", help="html: the report's heading")
    parser.add_argument("--table", metavar="NAME", help="sql: put this table's name before each column")
    parser.add_argument(
        "--column", dest="columns", action="append", type=_renaming, metavar="OLD=NEW", help="sql: rename a column"
    )
    parser.add_argument(
        "--returns",
        choices=("class", "number", "rule", "score"),
        help="sql: give the class or number (default), the number of the deciding rule, or a score's total",
    )
    parser.add_argument("--score-of", metavar="CLASS", help="sql: with --returns score, the class whose total to give")
    parser.add_argument(
        "--engine", choices=("duckdb", "postgresql", "sqlite"), help="sql: the engine that is to find words in raw text"
    )
    parser.add_argument(
        "--word-columns", action="store_const", const=True, help="sql: read the word columns of --rows, not raw text"
    )
    parser.add_argument(
        "--rows",
        type=Path,
        metavar="DATA",
        help="write no rules, but this file's rows with the features that the rules test, for --word-columns or Prolog",
    )
    add_keep_option(parser, "with --rows: columns to copy to the output")
    add_file_options(parser)
    return parser


def _export_rules(args: argparse.Namespace) -> None:
    check_file(args.out, [args.rules], ", ".join(_FORMAT_OF_SUFFIX))
    export_format = args.format or _FORMAT_OF_SUFFIX.get(_suffix(args.out), "text")
    parameters = _format_parameters(args, export_format)
    if args.keep:
        raise InputError("--keep needs --rows")

    from rulelens.ruleset import load

    rules = load(args.rules)
    if export_format == "text" and args.out is None and sys.stdout.isatty():
        from rulelens.experiment.printout import Printout

        Printout().rules(rules, **parameters).show()
    else:
        export = getattr(rules, f"to_{export_format}")
        _write(export(**parameters), args.out)


def _export_feature_values(args: argparse.Namespace) -> None:
    check_file(args.out, [args.rules, args.rows], "CSV or Parquet", _PARQUET_SUFFIXES)
    for option in _FORMAT_OPTIONS:
        if getattr(args, option.parameter) is not None:
            raise InputError(f"{option.flag} applies only to exported rules, and not to --rows")
    if args.format not in (None, "csv"):
        raise InputError(f"--rows writes CSV or Parquet, not {args.format}")

    from rulelens._core.safe_csv import csv_text
    from rulelens.ruleset import load

    rules = load(args.rules)
    if _suffix(args.out) in _PARQUET_SUFFIXES:
        with replacing(args.out) as draft:
            _feature_values(rules, args).to_parquet(draft, index=False)
    else:
        _refuse_formulas(rules)
        _write(csv_text(_feature_values(rules, args)), args.out)


def _format_parameters(args: argparse.Namespace, export_format: str) -> dict[str, Any]:
    """Return the arguments for the format's method, and refuse an option that the format does not take."""
    parameters = {}
    for option in _FORMAT_OPTIONS:
        value = getattr(args, option.parameter)
        if value is None:
            continue
        if export_format not in option.formats:
            raise InputError(f"{option.flag} applies only to the format {', '.join(option.formats)}")
        parameters[option.parameter] = value
    if "columns" in parameters:
        parameters["columns"] = dict(parameters["columns"])
    return parameters


def _feature_values(rules: RuleSet, args: argparse.Namespace) -> pd.DataFrame:
    """Return the kept columns of the ``--rows`` file, followed by the features that the rules test."""
    from rulelens.data.readers.new_rows import read_rows

    rows = read_rows(args.rows, rules.schema, rules.graph.features, data_settings(args).file, args.keep)
    values = rules.with_spelling(rows.spelling).feature_values(rows.X)
    # A kept column that is also a feature appears once, as the feature.
    kept = rows.kept.drop(columns=values.columns, errors="ignore")
    return kept.join(values.set_axis(kept.index))


def _refuse_formulas(rules: RuleSet) -> None:
    """Refuse to write CSV in which a name or category would need an apostrophe, and so no longer match the rules."""
    from rulelens._core.safe_csv import is_formula

    texts = []
    for position in rules.graph.features:
        feature = rules.schema[position]
        texts += [feature.name, *feature.categories]
    formulas = [text for text in texts if is_formula(text)]
    if formulas:
        raise InputError(
            f"a spreadsheet would run {quote_some(formulas)} as a formula, and with a protecting apostrophe "
            "it would not match the rules; use --out FILE.parquet"
        )


def _write(text: str, out: Path | None) -> None:
    if not text.endswith("\n"):
        text += "\n"
    if out:
        write_text(out, text)
    else:
        # As bytes, so that the output is the same as the file's on every system.
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


def _suffix(out: Path | None) -> str:
    return out.suffix.lower() if out else ""


def _renaming(text: str) -> tuple[str, str]:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not OLD=NEW")
    old, new = text.rsplit("=", maxsplit=1)
    return old, new
