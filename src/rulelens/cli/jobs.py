"""The command line that ``run``, ``select`` and ``tune`` share: plain options beside Hydra's overrides."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulelens.cli.options import StoreOnce, add_data_options, data_overrides, data_settings
from rulelens.errors import InputError, quote_some

if TYPE_CHECKING:
    from rulelens.data.dataset import Dataset
    from rulelens.experiment.config.job_settings import Job

# The options that set the config key of the same name. Not every command has all of them.
_JOB_OPTIONS = (
    "model",
    "output",
    "threshold",
    "classes",
    "label",
    "max_queries",
    "trust_pickle",
    "exclude",
    "monotone",
    "sensitive",
    "force",
)


def job_parser(command: str, description: str, examples: str = "") -> argparse.ArgumentParser:
    """Return a subcommand's parser, with the data options and Hydra's overrides. ``examples`` ends its help."""
    parser = argparse.ArgumentParser(
        prog=f"rulelens {command}",
        description=description,
        epilog=examples,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_job_options(parser)
    return parser


def add_job_options(parser: argparse.ArgumentParser) -> None:
    """Add Hydra's overrides and the data options."""
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides, such as dataset=iris")
    parser.add_argument(
        "--config-dir", action=StoreOnce, metavar="DIR", help="a folder of your own configs, which is searched first"
    )
    add_data_options(parser)


def add_force_option(parser: argparse.ArgumentParser) -> None:
    """Add ``--force``."""
    # Without the option the value is None, and not False, so that a config's own value holds.
    parser.add_argument("--force", action="store_const", const=True, help="do the work even if the store holds it")


def parse_job_arguments(parser: argparse.ArgumentParser, argv: list[str]) -> tuple[argparse.Namespace, dict[str, Any]]:
    """Parse a job's options and overrides, which may come in any order.

    Parameters
    ----------
    parser : argparse.ArgumentParser
        A parser from `job_parser`.
    argv : list of str
        The subcommand's arguments.

    Returns
    -------
    args : argparse.Namespace
        All the arguments. Hydra's are in ``args.overrides``.
    config_values : dict
        The values that the plain options set, nested like the job's config. If ``--data`` names several data sets,
        ``data_sets`` lists what each of them adds to ``dataset``.

    Examples
    --------
    >>> args, config_values = parse_job_arguments(job_parser("run", "Run a job."), ["seed=1", "--target", "risk"])
    >>> args.overrides, config_values
    (['seed=1'], {'dataset': {'target': 'risk'}})
    """
    args = parser.parse_intermixed_args(argv)
    config_values: dict[str, Any] = {"dataset": data_overrides(args)}
    data_sets = _data_sets(args)
    if len(data_sets) > 1:
        config_values["data_sets"] = data_sets
    elif data_sets:
        config_values["dataset"] |= data_sets[0]
    for name in _JOB_OPTIONS:
        value = getattr(args, name, None)
        if value is not None:
            config_values[name] = value
    if "monotone" in config_values:
        config_values["monotone"] = _one_direction_each(config_values["monotone"])
    return args, config_values


def load_and_show(job: Job) -> Dataset:
    """Load a job's data, and print how it was read."""
    from rulelens.data.load import load
    from rulelens.experiment.printout import Printout

    dataset = load(job.dataset)
    summary = dataset.summary
    if not job.trains_network:
        # The text features are only those of a network that the job would train.
        for name, spec in dataset.text_specs.items():
            summary = summary.replace(f"{name} ({spec.description}", f"{name} (raw text")
    Printout().text(summary).gap().show()
    return dataset


def _data_sets(args: argparse.Namespace) -> list[dict[str, str | None]]:
    """Return the settings that ``--data`` and ``--target`` give to each data set."""
    if not args.data:
        if len(set(args.target)) > 1:
            raise InputError(f"--target takes one value without --data, but is given {quote_some(args.target)}")
        return [{"target": target} for target in args.target[:1]]

    from rulelens.data.sources import find_sources

    # A shell turns --data *.csv into one value and further arguments, which would pass for overrides.
    further = [line for line in args.overrides if "=" not in line and Path(line).exists()]
    args.overrides = [line for line in args.overrides if line not in further]
    paired = not further and len(args.data) == len(args.target) > 1
    sources = find_sources([*args.data, *further], args.target, data_settings(args).file, paired)
    return [source.settings for source in sources]


def _one_direction_each(pairs: list[tuple[str, str]]) -> dict[str, str]:
    directions: dict[str, str] = {}
    for column, direction in pairs:
        if directions.setdefault(column, direction) != direction:
            raise InputError(f"--monotone gives {column!r} both up and down; keep one of them")
    return directions
