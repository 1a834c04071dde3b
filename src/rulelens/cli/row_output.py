"""Writing a line of CSV for each row of a data file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from rulelens._core.atomic_files import replacing
from rulelens._core.safe_csv import csv_text

# Every line repeats a rule's text, so the output may be far larger than the input. It is written in chunks this long.
_CHUNK_CHARACTERS = 2**24
# An allowance for the rest of a line: the label, the numbers and the kept columns.
_OTHER_CHARACTERS_PER_LINE = 64


def write_rows(kept: pd.DataFrame, answers: pd.DataFrame, out: Path | None) -> None:
    """Write the kept columns of the input, and beside them the answers.

    Parameters
    ----------
    kept, answers : pandas.DataFrame
        Tables with the same index. A kept column that has the name of an answer's gets the prefix ``input_``.
    out : Path or None
        The value of ``--out``. None means standard output.
    """
    kept = kept.rename(columns={name: f"input_{name}" for name in answers.columns})
    longest_rule = max(map(len, answers.get("rule", ())), default=0)
    rows_per_chunk = _CHUNK_CHARACTERS // (longest_rule + _OTHER_CHARACTERS_PER_LINE) + 1
    with _open_output(out) as file:
        for start in range(0, len(answers), rows_per_chunk):
            chunk = slice(start, start + rows_per_chunk)
            lines = kept.iloc[chunk].join(answers.iloc[chunk])
            file.write(csv_text(lines, header=start == 0).encode())


@contextmanager
def _open_output(out: Path | None) -> Iterator[BinaryIO]:
    """Open the ``--out`` file, which is replaced only once it is complete, or else standard output."""
    if out is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
    else:
        with replacing(out) as draft, draft.open("wb") as file:
            yield file
