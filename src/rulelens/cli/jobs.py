"""The command line that the Hydra commands share."""

import argparse
from typing import Any

from rulelens.cli.options import StoreOnce, add_data_options, data_overrides

_JOB_OPTIONS = ("model", "output", "threshold", "classes", "force")


def job_parser(command: str, description: str, examples: str = "") -> argparse.ArgumentParser:
    """Return a parser for the data options and Hydra overrides."""
    parser = argparse.ArgumentParser(
        prog=f"rulelens {command}",
        description=description,
        epilog=examples,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides, such as dataset=iris")
    parser.add_argument(
        "--config-dir", action=StoreOnce, metavar="DIR", help="a folder of your own configs, which come first"
    )
    add_data_options(parser)
    return parser


def add_force_option(parser: argparse.ArgumentParser) -> None:
    """Add ``--force``."""
    parser.add_argument("--force", action="store_const", const=True, help="do the work even if the store holds it")


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> tuple[argparse.Namespace, dict[str, Any]]:
    """Return the arguments, which may come in any order, and the config values that plain options set."""
    args = parser.parse_intermixed_args(argv)
    given = {name: value for name in _JOB_OPTIONS if (value := getattr(args, name, None)) is not None}
    return args, {"dataset": data_overrides(args), **given}
