"""``rulelens predict``: apply saved rules to a data file."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from rulelens._core.atomic_files import replacing
from rulelens.cli.options import add_file_options, add_keep_option, data_settings
from rulelens.cli.out import check_file

if TYPE_CHECKING:
    import pandas as pd

    from rulelens._core.matrix import Array
    from rulelens.ruleset import RuleSet

# Every line repeats a rule's text, so the output may be far larger than the input. It is written in chunks this long.
_CHUNK_CHARACTERS = 2**24
# An allowance for the rest of a line: the label, the rule's number and the kept columns.
_OTHER_CHARACTERS_PER_LINE = 64


def main(argv: list[str]) -> int:
    """Write each row's label and deciding rule."""
    args = _parser().parse_args(argv)
    check_file(args.out, [args.rules, args.data], "CSV")

    from rulelens.data.readers.new_rows import read_rows
    from rulelens.ruleset import load

    rules = load(args.rules)
    rows = read_rows(args.data, rules.schema, rules.graph.features, data_settings(args).file, args.keep)
    used_rules, rule_of_row = _deciding_rules(rules.with_spelling(rows.spelling), rows.X)
    # A kept column must not have the name of one that is added.
    kept = rows.kept.rename(columns={name: f"input_{name}" for name in used_rules.columns})
    with _open_output(args.out) as file:
        _write_predictions(file, kept, used_rules, rule_of_row)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rulelens predict",
        description="Write each row's label, and the number and text of the rule that decided it, as CSV.",
    )
    parser.add_argument("rules", type=Path, metavar="RULES", help="a rules.json file")
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="a file or folder as for 'rulelens run', or a .txt of one text a line"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="write here instead of to standard output")
    add_keep_option(parser, "columns to copy to the output")
    add_file_options(parser)
    return parser


def _deciding_rules(rules: RuleSet, X: Any) -> tuple[pd.DataFrame, Array]:
    """Return a table of the rules that decide any row, and the position of each row's rule in that table."""
    import pandas as pd

    from rulelens.exports.wording import ConditionWriter

    rule_of_row, positions = pd.factorize(rules.evaluator.positions(rules.encode(X)))
    used = [rules.graph.rule(position) for position in positions.tolist()]
    class_indices = [rule.leaf.label for rule in used]
    writer = ConditionWriter(rules.schema)
    texts = [writer.rule_text(rule, rules.graph) for rule in used]
    table = pd.DataFrame(
        {
            "label": rules.classes_[class_indices],
            "number": positions + 1,
            "rule": pd.Series(texts, dtype=object),
        }
    )
    return table, rule_of_row


@contextmanager
def _open_output(out: Path | None) -> Iterator[BinaryIO]:
    """Open the ``--out`` file, which is replaced only once it is complete, or else standard output."""
    if out is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
    else:
        with replacing(out) as draft, draft.open("wb") as file:
            yield file


def _write_predictions(file: BinaryIO, kept: pd.DataFrame, used_rules: pd.DataFrame, rule_of_row: Array) -> None:
    from rulelens._core.safe_csv import csv_text

    longest_line = max(map(len, used_rules["rule"])) + _OTHER_CHARACTERS_PER_LINE
    rows_per_chunk = _CHUNK_CHARACTERS // longest_line + 1
    for start in range(0, len(rule_of_row), rows_per_chunk):
        chunk = slice(start, start + rows_per_chunk)
        inputs = kept.iloc[chunk]
        predictions = used_rules.take(rule_of_row[chunk]).set_axis(inputs.index)
        text = csv_text(inputs.join(predictions), header=start == 0)
        file.write(text.encode())
