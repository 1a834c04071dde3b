"""``rulelens export``: write saved rules in another format."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from rulelens.cli.options import add_file_options, column_names, data_settings
from rulelens.cli.out import check_file
from rulelens.errors import InputError, quote_some

if TYPE_CHECKING:
    import pandas as pd

    from rulelens.ruleset import RuleSet

_FORMATS = {
    ".txt": "text",
    ".sql": "sql",
    ".py": "python",
    ".dot": "dot",
    ".svg": "svg",
    ".html": "html",
    ".csv": "csv",
}
_PARQUET = (".parquet", ".pq")
# The options that reach the RuleSet's method, and the formats that take each.
_OPTIONS = {"limit": ("text", "csv", "dot", "svg"), "title": ("html",), "table": ("sql",), "columns": ("sql",)}


def main(argv: list[str]) -> int:
    """Write saved rules as text, SQL, Python, DOT, SVG, HTML or CSV."""
    parser = argparse.ArgumentParser(prog="rulelens export", description=main.__doc__)
    add = parser.add_argument
    add("rules", type=Path, metavar="RULES", help="a rules.json file")
    add("--format", type=str.lower, choices=list(_FORMATS.values()), help="default: by the ending of --out, or text")
    add("--out", type=Path, metavar="FILE", help="write here instead of to standard output")
    add("--limit", type=_count, metavar="N", help="text, csv: list only N rules; dot, svg: draw only N tests")
    add("--title", help="html: the report's heading")
    add("--table", metavar="NAME", help="sql: put this table before each column")
    add("--column", dest="columns", action="append", type=_pair, metavar="OLD=NEW", help="sql: rename a column")
    add("--rows", type=Path, metavar="DATA", help="instead, write the columns that SQL and Python read from this file")
    add("--keep", action="extend", type=column_names, default=[], metavar="A,B", help="--rows: columns to copy")
    add_file_options(parser)
    args = parser.parse_args(argv)
    if args.rows:
        check_file(args.out, [args.rules, args.rows], "CSV or Parquet", _PARQUET)
    else:
        check_file(args.out, [args.rules], ", ".join(_FORMATS))
    ending = args.out.suffix.lower() if args.out else ""
    kind = args.format or _FORMATS.get(ending, "text")
    options = {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
    for name in options:
        if args.rows or kind not in _OPTIONS[name]:
            raise InputError(f"--{name.removesuffix('s')} applies only to the format {', '.join(_OPTIONS[name])}")
    if args.rows and args.format not in (None, "csv"):
        raise InputError(f"--rows writes CSV or Parquet, not {args.format}")
    if args.keep and not args.rows:
        raise InputError("--keep needs --rows")
    if args.columns:
        options["columns"] = dict(args.columns)

    from rulelens._core.atomic_files import replacing, write_text
    from rulelens.ruleset import load

    rules = load(args.rules)
    if args.rows and ending in _PARQUET:
        with replacing(args.out) as draft:
            _feature_table(rules, args).to_parquet(draft, index=False)
        return 0
    text = _faithful_csv(rules, args) if args.rows else getattr(rules, f"to_{kind}")(**options)
    text += "" if text.endswith("\n") else "\n"
    if args.out:
        write_text(args.out, text)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
    return 0


def _feature_table(rules: "RuleSet", args: argparse.Namespace) -> "pd.DataFrame":
    from rulelens.data.readers.new_rows import read_rows

    rows = read_rows(args.rows, rules.schema, rules.graph.features, data_settings(args).file, args.keep)
    values = rules.with_spelling(rows.spelling).feature_values(rows.X).set_axis(rows.kept.index)
    return rows.kept.drop(columns=values.columns, errors="ignore").join(values)


def _faithful_csv(rules: "RuleSet", args: argparse.Namespace) -> str:
    from rulelens._core.safe_csv import csv_text, is_formula

    features = [rules.schema[index] for index in rules.graph.features]
    if risky := [text for feature in features for text in (feature.name, *feature.categories) if is_formula(text)]:
        raise InputError(
            f"a spreadsheet would run {quote_some(risky)} as a formula, and once guarded it would not match the rules; "
            "use --out FILE.parquet"
        )
    return csv_text(_feature_table(rules, args))


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    old, sign, new = text.rpartition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} is not OLD=NEW")
    return old, new
