"""``rulelens predict``: apply saved rules to a data file."""

import argparse
import sys
from contextlib import nullcontext
from pathlib import Path

from rulelens.cli.options import add_file_options, column_names, data_settings
from rulelens.cli.out import check_file

_CHUNK_CHARACTERS = 2**24


def main(argv: list[str]) -> int:
    """Write each row's label, and the number and text of the rule that decided it, as CSV."""
    parser = argparse.ArgumentParser(prog="rulelens predict", description=main.__doc__)
    parser.add_argument("rules", type=Path, metavar="RULES", help="a rules.json file")
    parser.add_argument("data", type=Path, metavar="DATA", help="a file or a folder of texts, as for 'rulelens run'")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write here instead of to standard output")
    parser.add_argument("--keep", action="extend", type=column_names, default=[], metavar="A,B", help="columns to copy")
    add_file_options(parser)
    args = parser.parse_args(argv)
    check_file(args.out, [args.rules, args.data], "CSV")

    import pandas as pd

    from rulelens._core.atomic_files import replacing
    from rulelens._core.safe_csv import csv_text
    from rulelens.data.readers.new_rows import read_rows
    from rulelens.exports.wording import rule_text
    from rulelens.ruleset import load

    rules = load(args.rules)
    rows = read_rows(args.data, rules.schema, rules.graph.features, data_settings(args).file, args.keep)
    rules = rules.with_spelling(rows.spelling)
    which, positions = pd.factorize(rules.evaluator.positions(rules.encode(rows.X)))
    deciding = [rules.graph.rule(position) for position in positions.tolist()]
    texts = [rule_text(rule.literals, rules.schema) for rule in deciding]
    labels = rules.classes_[[rule.leaf.label for rule in deciding]]
    answers = pd.DataFrame({"label": labels, "number": positions + 1, "rule": pd.Series(texts, dtype=object)})
    kept = rows.kept.rename(columns={name: f"input_{name}" for name in answers})

    step = _CHUNK_CHARACTERS // (max(map(len, texts)) + 64) + 1
    sys.stdout.flush()
    with (
        replacing(args.out) if args.out else nullcontext() as draft,
        draft.open("wb") if draft else nullcontext(sys.stdout.buffer) as file,
    ):
        for start in range(0, len(which), step):
            left = kept[start : start + step]
            table = left.join(answers.take(which[start : start + step]).set_axis(left.index))
            file.write(csv_text(table, header=not start).encode())
    return 0
