"""The command line that the Hydra commands share."""

import argparse
from typing import Any

from rulelens.cli.options import add_data_options, data_overrides


def job_parser(command: str, description: str, examples: str = "") -> argparse.ArgumentParser:
    """Return a parser for the data options and Hydra overrides."""
    parser = argparse.ArgumentParser(
        prog=f"rulelens {command}",
        description=description,
        epilog=examples,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides, such as dataset=iris")
    parser.add_argument("--config-dir", metavar="DIR", help="a folder of your own configs, which come first")
    add_data_options(parser)
    return parser


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> tuple[argparse.Namespace, dict[str, Any]]:
    """Return the arguments, which may come in any order, and the config values that plain options set."""
    args = parser.parse_intermixed_args(argv)
    model = getattr(args, "model", None)
    return args, {"dataset": data_overrides(args)} | ({"model": model} if model else {})
