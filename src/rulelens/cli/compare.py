"""``rulelens compare``: short rules for the rows of a file on which two models decide differently."""

from __future__ import annotations

import argparse
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulelens.cli.options import add_names_option, add_table_options, data_settings, positive_integer
from rulelens.cli.out import check_file
from rulelens.errors import InputError
from rulelens.rules.model_output import OUTPUTS

if TYPE_CHECKING:
    from rulelens.data.dataset import Dataset

_COLUMN_PREFIX = "column:"
# Each setting of a model has an option for both models, and one for each.
_PREFIXES = ("", "old_", "new_")
_MODEL_SETTINGS = ("output", "threshold", "label", "classes")
_SEARCH_SETTINGS = ("tolerance", "max_length", "exclude", "time_limit", "seed", "max_queries", "trust_pickle")
_EPILOG = """--output, --threshold, --label and --classes hold for both models. To give one for a single model, put
old- or new- before its name.

examples:
  rulelens compare march.onnx april.onnx --data applicants.csv --target risk
  rulelens compare model.onnx model.onnx --data applicants.csv --new-threshold 0.2 --out changes.json
  rulelens compare column:decision april.onnx --data applicants.csv"""


def main(argv: list[str]) -> int:
    """Print how many decisions change, the rules for where they do, and how far to trust those."""
    args = _parser().parse_args(argv)
    settings = data_settings(args)
    if not (settings.path or settings.name):
        raise InputError("name the rows on which to compare the models with --data")
    inputs = [Path(name) for name in (args.old, args.new, settings.path) if name]
    check_file(args.out, inputs, "rules as JSON", allowed=[".json"])

    from rulelens.comparison.comparer import compare
    from rulelens.data.load import load

    columns = dict.fromkeys([*_prediction_columns(args.old), *_prediction_columns(args.new)])
    dataset = load(replace(settings, predictions=list(columns)))
    names = [*_SEARCH_SETTINGS, *(prefix + name for prefix in _PREFIXES for name in _MODEL_SETTINGS)]
    given = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    with ExitStack() as stack:
        old_model = _model(args.old, dataset, stack)
        new_model = _model(args.new, dataset, stack)
        comparison = compare(
            old_model, new_model, dataset.X, feature_names=dataset.feature_names, sample_weight=dataset.weights, **given
        )
    print(comparison)
    if args.out:
        comparison.rules.with_spelling(dataset.spelling).save(args.out)
    return 0


def _prediction_columns(name: str) -> list[str]:
    return name.removeprefix(_COLUMN_PREFIX).split(",") if name.startswith(_COLUMN_PREFIX) else []


def _model(name: str, dataset: Dataset, stack: ExitStack) -> Any:
    """Return what the library takes for OLD or NEW. While the stack lasts, errors call a model as the user did."""
    from rulelens.data.readers.column_names import find_column
    from rulelens.experiment.config.job_settings import Tracking
    from rulelens.experiment.jobs.model_source import ModelSource
    from rulelens.networks.adapters import boosters
    from rulelens.ruleset import load

    if name.startswith(_COLUMN_PREFIX):
        saved = dataset.predictions
        assert saved is not None
        columns = [find_column(column, list(saved), "the predictions") for column in _prediction_columns(name)]
        return saved[columns].squeeze(axis="columns")
    source = ModelSource(name, Tracking())
    stack.enter_context(source.named_in_errors())
    location = source.location
    is_rules_file = isinstance(location, Path) and location.suffix == ".json" and not boosters.library_of(location)
    return load(location) if is_rules_file else location


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rulelens compare",
        description="Find short rules for where two models decide differently, and test them on held-back rows.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "old",
        metavar="OLD",
        help="a model as for --model in 'rulelens run', a rules.json file, or column:NAME for saved predictions",
    )
    parser.add_argument("new", metavar="NEW", help="the model to compare it with, in any of the same forms")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also save the rules as JSON")

    search = parser.add_argument_group("the search")
    search.add_argument(
        "--tolerance",
        type=float,
        metavar="X",
        help="for models of a number, the largest move that is no change (default: a fifth of its standard deviation)",
    )
    search.add_argument("--max-length", type=positive_integer, metavar="N", help="the most to read (default: 20)")
    add_names_option(search, "--exclude", "keep these columns out of the rules, though the models still get them")
    search.add_argument("--time-limit", type=float, metavar="SECONDS", help="return the best rules so far after this")
    search.add_argument("--seed", type=int, metavar="N", help="decides the held-back rows and the search (default: 0)")

    models = parser.add_argument_group("the models")
    models.add_argument("--max-queries", type=positive_integer, metavar="N", help="ask each about at most N rows")
    models.add_argument("--trust-pickle", action="store_true", help="load a pickled model, which can run any code")
    for prefix in _PREFIXES:
        _add_model_settings(models, prefix.replace("_", "-"))
    add_table_options(parser)
    return parser


def _add_model_settings(group: Any, prefix: str) -> None:
    """Add the options that say what a model's output means. Those with a prefix are left to the epilog."""

    def shown(help_text: str) -> str:
        return argparse.SUPPRESS if prefix else help_text

    group.add_argument(f"--{prefix}output", choices=OUTPUTS, help=shown("what a model returns, if that is ambiguous"))
    group.add_argument(
        f"--{prefix}threshold", type=float, metavar="X", help=shown("the least value that gives the second class")
    )
    group.add_argument(
        f"--{prefix}label", metavar="NAME", help=shown("which of a model's several labels or outputs to compare")
    )
    add_names_option(group, f"--{prefix}classes", shown("the names of a model's classes, in its outputs' order"))
