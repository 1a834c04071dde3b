"""Options that several commands share. Each is stored under its path in `DataSettings`."""

import argparse
import csv
from functools import partial
from pathlib import Path
from typing import Any

from rulelens.data.data_settings import NUMBERS, PRESETS, TYPES, DataSettings, FileSettings, TextSettings
from rulelens.errors import InputError
from rulelens.rules.model_output import OUTPUTS

_PREFIX = "data."


class StoreOnce(argparse.Action):
    """Stores an option's value, and refuses a second one, which would silently replace the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        earlier = getattr(namespace, self.dest, None)
        if earlier not in (None, value):
            raise InputError(f"{flag} takes one value, but is given both {str(earlier)!r} and {str(value)!r}")
        setattr(namespace, self.dest, value)


def _adder(parser: argparse.ArgumentParser, title: str) -> Any:
    group = parser.add_argument_group(title)

    def add(flag: str, field: str, metavar: str | None, purpose: str, **options: Any) -> None:
        shown: dict[str, Any] = {"metavar": metavar} if metavar else {}
        options.setdefault("action", StoreOnce)
        group.add_argument(flag, dest=_PREFIX + field, default=argparse.SUPPRESS, help=purpose, **shown, **options)

    return add


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how a file is written."""
    add = _adder(parser, "reading the file")
    add("--separator", "file.separator", "CHAR", "between cells, or 'tab' (default: found)", type=_separator)
    add("--decimal", "file.decimal", "CHAR", "the decimal mark, . or , (default: found)", choices=[".", ","])
    add("--encoding", "file.encoding", "NAME", "such as cp1250 or utf-16 (default: utf-8)")
    add("--quote", "file.quote", "CHAR", "around cells, or '' for none (default: \")")
    add("--header-row", "file.header_row", "N", "the row of column names, or 0 for none (default: found)", type=int)
    add("--sheet", "file.sheet", "NAME", "the sheet of an xlsx file")
    add("--missing", "file.missing", "TEXT", "marks a missing value; repeat for several (default: ?)", action="append")


def add_data_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose a data set, its columns, its text features and the task."""
    add = _adder(parser, "data")
    several = {"action": "extend", "type": column_names}
    add("--data", "path", "FILE", "CSV, TSV, Parquet, xlsx, JSON Lines, svmlight, a folder of texts, or a set's name")
    add("--target", "target", "COLUMN", "the column that holds the class")
    add("--group", "group", "COLUMN", "rows that share this column's value stay within one fold")
    add("--columns", "columns", "A,B", "learn from these columns only", **several)
    add("--drop", "drop", "A,B", "leave these columns out", **several)
    add("--type", "types", "COLUMN=TYPE", f"read a column as {', '.join(TYPES)}", action="append", type=_typed)
    add("--binary", "binary", None, "set the largest class against as many other rows", action="store_true")
    add("--merge-below", "merge_below", "N", "merge the classes of fewer than N rows", type=int)
    add = _adder(parser, "text columns")
    presets = "audio: TF-IDF of stems (default); ocr: TF-IDF of character 1-3-grams; words: word counts"
    add("--text", "text.preset", "PRESET", presets, choices=list(PRESETS))
    add("--language", "text.language", "NAME", "the stemmer's language, such as czech or cs (default: english)")
    add("--numbers", "text.numbers", None, "what to do with numbers (default: keep)", choices=NUMBERS)
    add("--min-documents", "text.min_documents", "N", "terms in fewer texts are rare (default: 3)", type=int)
    add_file_options(parser)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--model``, and the options that say what its answers mean."""
    add = partial(parser.add_argument_group("your own model").add_argument, action=StoreOnce)
    add("--model", metavar="FILE", help="explain this ONNX, skops or safetensors model, and train none")
    add("--output", choices=OUTPUTS, help="what it returns; needed only where that has two readings")
    add("--threshold", type=float, metavar="X", help="with --output number: the least that gives the second class")
    add("--classes", type=column_names, metavar="A,B", help="the names of its classes, in the order of its outputs")


def data_overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the options that were given, nested like `DataSettings`."""
    overrides: dict[str, Any] = {}
    for key, value in vars(arguments).items():
        if key.startswith(_PREFIX):
            section, _, field = key.removeprefix(_PREFIX).rpartition(".")
            (overrides.setdefault(section, {}) if section else overrides)[field] = value
    if "types" in overrides:
        overrides["types"] = dict(overrides["types"])
    if "path" in overrides:
        from rulelens.data.load import NAMES

        given, path = overrides["path"], Path(overrides["path"]).expanduser()
        by_name = given in NAMES and not path.exists()
        overrides |= {"name": given, "path": None} if by_name else {"name": None, "path": str(path.absolute())}
    return overrides


def data_settings(arguments: argparse.Namespace) -> DataSettings:
    """Return the options as settings, for a command that has no Hydra config."""
    given = data_overrides(arguments)
    file, text = FileSettings(**given.pop("file", {})), TextSettings(**given.pop("text", {}))
    return DataSettings(file=file, text=text, **given)


def _separator(text: str) -> str:
    return "\t" if text in ("tab", "\\t") else text


def column_names(text: str) -> list[str]:
    """Split names at commas, except within double quotes."""
    return next(csv.reader([text], skipinitialspace=True))


def _typed(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column or kind not in TYPES:
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN=TYPE, with a type among {', '.join(TYPES)}")
    return column, kind
