"""Options that several subcommands share."""

import argparse
import csv
from functools import partial
from typing import Any

from rulelens.data.data_settings import (
    COLUMN_TYPES,
    DECIMAL_MARKS,
    DIRECTIONS,
    NUMBER_TREATMENTS,
    PRESET_NAMES,
    TASKS,
    TEXT_PRESETS,
    DataSettings,
    FileSettings,
    TextSettings,
)
from rulelens.data.readers.format_list import FORMAT_NAMES
from rulelens.errors import InputError
from rulelens.rules.model_output import OUTPUTS

# An option that sets a field of `DataSettings` is stored under this prefix and the field's path.
_DATA_PREFIX = "data."
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_DATA_HELP = f"{FORMAT_NAMES}, or a data set's name"
_TARGET_HELP = "the column that holds the class or the number to predict"


class StoreOnce(argparse.Action):
    """Stores an option's value, and refuses a different second one, which would silently replace the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        earlier = getattr(namespace, self.dest, None)
        if earlier is not None and earlier != value:
            raise InputError(f"{flag} takes one value, but is given both {str(earlier)!r} and {str(value)!r}")
        setattr(namespace, self.dest, value)


class _DataOptionGroup:
    """A section of the help whose options set fields of `DataSettings`."""

    def __init__(self, parser: argparse.ArgumentParser, title: str) -> None:
        self.section = parser.add_argument_group(title)

    def add(self, flag: str, field: str, action: Any = StoreOnce, **options: Any) -> None:
        """Add an option for a field such as ``file.sheet``. ``options`` are those of ``add_argument``."""
        # An option that is not given stays out of the parsed arguments, so that a config's own value holds.
        self.section.add_argument(flag, dest=_DATA_PREFIX + field, action=action, default=argparse.SUPPRESS, **options)


def add_data_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose data sets, their columns and text features, and the task.

    ``--data`` and ``--target`` may be repeated, and are stored as the lists ``data`` and ``target``.
    """
    group = _DataOptionGroup(parser, "data")
    group.section.add_argument(
        "--data",
        action="append",
        default=[],
        metavar="FILE",
        help=f"{_DATA_HELP}; 'rulelens run' sweeps over several, or over a folder or a pattern of tables",
    )
    group.section.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="COLUMN",
        help=f"{_TARGET_HELP}; repeat it if the tables of a sweep differ in that",
    )
    _add_column_options(group)
    group.add(
        "--task",
        "task",
        choices=TASKS,
        help="whether the target is a class or a number; needed only if it could be either",
    )
    group.add("--group", "group", metavar="COLUMN", help="rows that share this column's value stay within one fold")
    group.add("--binary", "binary", action="store_true", help="set the largest class against as many other rows")
    group.add("--merge-below", "merge_below", type=int, metavar="N", help="merge the classes of fewer than N rows")
    _add_text_options(parser)
    add_file_options(parser)


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose a data set and its columns, for a subcommand that trains nothing."""
    group = _DataOptionGroup(parser, "data")
    group.add("--data", "path", metavar="FILE", help=_DATA_HELP)
    group.add("--target", "target", metavar="COLUMN", help=_TARGET_HELP)
    _add_column_options(group)
    add_file_options(parser)


def _add_column_options(group: _DataOptionGroup) -> None:
    group.add("--weight", "weight", metavar="COLUMN", help="how much each row counts, in fitting and in every figure")
    group.add(
        "--columns", "columns", action="extend", type=_name_list, metavar="A,B", help="learn from these columns only"
    )
    group.add("--drop", "drop", action="extend", type=_name_list, metavar="A,B", help="leave these columns out")
    group.add(
        "--type",
        "types",
        action="append",
        type=_column_and_type,
        metavar="COLUMN=TYPE",
        help=f"read a column as number, category or text, or as text with a preset: {', '.join(TEXT_PRESETS)}",
    )


def _add_text_options(parser: argparse.ArgumentParser) -> None:
    group = _DataOptionGroup(parser, "text columns")
    group.add(
        "--text",
        "text.preset",
        choices=PRESET_NAMES,
        metavar="PRESET",
        help="stems (or audio): TF-IDF of stemmed words, the default; "
        "ngrams (or ocr): TF-IDF of character 1-3-grams; words: word counts; "
        "phrases: presence of words and short phrases",
    )
    group.add(
        "--language",
        "text.language",
        metavar="NAME",
        help="the stemmer's language, such as czech or cs (default: english)",
    )
    group.add("--numbers", "text.numbers", choices=NUMBER_TREATMENTS, help="what to do with numbers (default: keep)")
    group.add(
        "--min-documents",
        "text.min_documents",
        type=int,
        metavar="N",
        help="terms in fewer texts are rare (default: 3)",
    )


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how a file is written."""
    group = _DataOptionGroup(parser, "reading the file")
    group.add(
        "--separator",
        "file.separator",
        type=_separator,
        metavar="CHAR",
        help="the character between cells, 'tab', or 'space' for aligned columns (default: detected)",
    )
    group.add(
        "--decimal",
        "file.decimal",
        choices=DECIMAL_MARKS,
        metavar="CHAR",
        help="the decimal mark, . or , (default: detected)",
    )
    group.add("--encoding", "file.encoding", metavar="NAME", help="such as cp1250 or utf-16 (default: utf-8)")
    group.add("--quote", "file.quote", metavar="CHAR", help="the character around cells, or '' for none (default: \")")
    group.add(
        "--header-row",
        "file.header_row",
        type=int,
        metavar="N",
        help="the row of column names, or 0 for none (default: detected)",
    )
    group.add("--sheet", "file.sheet", metavar="NAME", help="the sheet of an xlsx file")
    group.add(
        "--missing",
        "file.missing",
        action="append",
        metavar="TEXT",
        help="a cell that marks a missing value; repeat for several (default: ?)",
    )


def add_model_options(parser: argparse.ArgumentParser, required: bool = False) -> None:
    """Add ``--model``, and the options that say how to ask it and what its output means.

    Unless the model is ``required``, saved predictions or a network that the job trains can take its place.
    """
    group = _DataOptionGroup(parser, "your own model")
    add = partial(group.section.add_argument, action=StoreOnce)
    add(
        "--model",
        required=required,
        help="a model's file, an MLflow URI (models:/... or runs:/...), or a Hugging Face folder or name",
    )
    add(
        "--output",
        choices=OUTPUTS,
        help="what the model returns, if that is ambiguous; number explains the number itself, or with --threshold "
        "the decision made from it",
    )
    add(
        "--threshold",
        type=float,
        metavar="X",
        help="explain a decision: the least probability (with --output number, value) that gives the second class",
    )
    add(
        "--label",
        type=_name_or_position,
        metavar="NAME",
        help="which of a model's several labels or numbers to explain, by name or position from 0",
    )
    add("--max-queries", type=positive_integer, metavar="N", help="ask the model about at most N rows or texts")
    add("--trust-pickle", action="store_const", const=True, help="load a pickled model, which can run any code")
    if required:
        return
    add(
        "--classes",
        type=_name_list,
        metavar="A,B",
        help="the names of the model's classes, in its outputs' order, or the name of its number",
    )
    group.add(
        "--predictions",
        "predictions",
        action="extend",
        type=_name_list,
        metavar="COLUMN",
        help="explain a model's saved labels, probabilities or numbers; A,B,C for a column per class",
    )


def add_steering_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that limit what the rules may say, and that name the columns to look into."""
    group = parser.add_argument_group("reviewing")
    add_names_option(group, "--exclude", "keep these columns out of the rules, though the model still gets them")
    group.add_argument(
        "--monotone",
        action="append",
        type=_column_and_direction,
        metavar="COLUMN=up|down",
        help="a larger value may only raise the number or move to a later class (up), or only the reverse (down)",
    )
    add_names_option(group, "--sensitive", "measure how far the model relies on these columns, and on stand-ins")


def add_names_option(parser: Any, flag: str, help_text: str) -> None:
    """Add to a parser, or to a group of its options, an option that lists columns and may be repeated."""
    parser.add_argument(flag, action="extend", type=_name_list, metavar="A,B", help=help_text)


def add_keep_option(parser: argparse.ArgumentParser, help_text: str) -> None:
    """Add ``--keep``, which lists the columns of a data file to copy to the output."""
    parser.add_argument("--keep", action="extend", type=_name_list, default=[], metavar="A,B", help=help_text)


def data_overrides(args: argparse.Namespace) -> dict[str, Any]:
    """Return the data options that were given, nested like the fields of `DataSettings`.

    Examples
    --------
    >>> parser = argparse.ArgumentParser()
    >>> add_table_options(parser)
    >>> data_overrides(parser.parse_args(["--target", "risk", "--sheet", "2024"]))
    {'target': 'risk', 'file': {'sheet': '2024'}}
    """
    overrides: dict[str, Any] = {}
    for destination, value in vars(args).items():
        if not destination.startswith(_DATA_PREFIX):
            continue
        field = destination.removeprefix(_DATA_PREFIX)
        if "." in field:
            section, name = field.split(".")
            section_overrides = overrides.setdefault(section, {})
            section_overrides[name] = value
        else:
            overrides[field] = value

    if "types" in overrides:
        overrides["types"] = dict(overrides["types"])
    if "path" in overrides:
        from rulelens.data.sources import source_of

        overrides.update(source_of(overrides["path"]).settings)
    return overrides


def data_settings(args: argparse.Namespace) -> DataSettings:
    """Return the data options as settings, for a subcommand that has no Hydra config."""
    overrides = data_overrides(args)
    file = FileSettings(**overrides.pop("file", {}))
    text = TextSettings(**overrides.pop("text", {}))
    return DataSettings(file=file, text=text, **overrides)


def _column_and_direction(text: str) -> tuple[str, str]:
    column, _, direction = text.rpartition("=")
    if not column or direction not in DIRECTIONS:
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN=up or COLUMN=down")
    return column, direction


def positive_integer(text: str) -> int:
    """Read an option's value as a whole number of at least 1."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _name_or_position(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _separator(text: str) -> str:
    return _NAMED_SEPARATORS.get(text, text)


def _name_list(text: str) -> list[str]:
    """Split names at commas, except within double quotes."""
    return next(csv.reader([text], skipinitialspace=True))


def _column_and_type(text: str) -> tuple[str, str]:
    column, _, column_type = text.rpartition("=")
    if not column or column_type not in COLUMN_TYPES:
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN=TYPE, with a type among {', '.join(COLUMN_TYPES)}")
    return column, column_type
