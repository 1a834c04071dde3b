"""``rulelens parse``: read edited or hand-written rules, and count them against a model and its data."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rulelens.cli.jobs import add_job_options, load_and_show, parse_job_arguments
from rulelens.cli.options import add_model_options
from rulelens.cli.out import check_file
from rulelens.errors import InputError

_EXAMPLES = """examples:
  rulelens parse edited.txt --model results/network.safetensors --data loans.csv --target risk --out edited.json
  rulelens parse policy.txt --data scored.csv --predictions decision"""


def main(argv: list[str]) -> int:
    """Print the rules with fresh figures, and save them as a rules file."""
    args, config_values = parse_job_arguments(_parser(), argv)
    _check_out(args, config_values["dataset"].get("path"))

    from rulelens.experiment.config.composition import compose
    from rulelens.experiment.config.job_settings import Job
    from rulelens.experiment.jobs.given_model import GivenModel
    from rulelens.experiment.jobs.summary import parsed_summary
    from rulelens.networks.problem import Problem
    from rulelens.parsing.grammar.page import read_document
    from rulelens.parsing.parser import counted_rules

    text = _read_text(args.rules)
    with _named_in_errors(args.rules):
        document = read_document(text)
    job = compose("run", args.overrides, Job, config_values, args.config_dir)
    if job.trains_network:
        raise InputError(
            "give the model that the rules are about with --model, such as a run's network.safetensors, "
            "or its saved answers with --predictions"
        )
    dataset = load_and_show(job)
    given = GivenModel(job, dataset)
    whole = given.whole
    problem = Problem(whole.network, whole.rows, whole.answers, given.dataset.weights, whole.origins)
    with _named_in_errors(args.rules):
        rules, problem = counted_rules(document, problem, dataset.X)
    if args.out:
        rules.save(args.out)
    parsed_summary(args.rules.name, rules, problem, given).show()
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rulelens parse",
        description="Read printed, edited or hand-written rules, and count them against a model and its data.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rules", type=Path, metavar="RULES", help="a text file of rules, such as an edited rules.txt")
    parser.add_argument("--out", type=Path, metavar="FILE", help="save the rules here, as a .json rules file")
    add_job_options(parser)
    add_model_options(parser)
    return parser


def _check_out(args: argparse.Namespace, data: str | None) -> None:
    if args.out and args.out.suffix.lower() != ".json":
        raise InputError("--out is a rules file, so it must end in .json; 'rulelens export' writes other formats")
    inputs = [Path(name) for name in (args.rules, data, args.model) if name]
    check_file(args.out, inputs, "JSON", allowed=[".json"])


def _read_text(path: Path) -> str:
    """Return a file's text, or enough of a larger one for the parser to refuse it."""
    from rulelens.parsing.limits import MAX_CHARACTERS

    if path.suffix.lower() == ".json":
        raise InputError(f"{path} is a rules file; write it as text with 'rulelens export {path} --out edited.txt'")
    try:
        with path.open(encoding="utf-8") as file:
            return file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8; save it again with that encoding") from None


@contextmanager
def _named_in_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
