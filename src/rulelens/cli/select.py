"""``rulelens select``: find the most suitable extraction method."""

import argparse
from pathlib import Path

from rulelens.cli.jobs import add_force_option, job_parser, load_and_show, parse_job_arguments
from rulelens.cli.options import add_model_options, add_steering_options
from rulelens.cli.out import replacing_rules
from rulelens.errors import InputError

_EPILOG = """keys, besides those that set the data and network in 'rulelens run':
  max_length=N                                by default one screen, unless max_rules is given; null for no limit
  max_rules=N max_conditions=N max_terms=N    further size budgets
  time_limit=SECONDS                          for the comparison and the final fits
  methods=[cart,distill]                      compare only these
  tolerance=0.01                              the most fidelity to give up for shorter rules

examples:
  rulelens select dataset=digits max_length=60
  rulelens select --data patients.csv --model network.onnx time_limit=60 --out results"""


def main(argv: list[str]) -> int:
    """Print the chosen rules and the evidence for the choice."""
    args, config_values = parse_job_arguments(_parser(), argv)
    _refuse_extractor_overrides(args.overrides)

    from rulelens.experiment.config.composition import compose
    from rulelens.experiment.jobs.method_choice import SelectionJob, choose_method

    job = compose("run", args.overrides, SelectionJob, config_values, args.config_dir)
    dataset = load_and_show(job)
    with replacing_rules(args.out, selection=True):
        _, report = choose_method(job, dataset, args.out)
    report.show()
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = job_parser("select", "Compare the extraction methods and return the rules of the most suitable.", _EPILOG)
    add_model_options(parser)
    add_steering_options(parser)
    add_force_option(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write rules.json and the evidence here")
    return parser


def _refuse_extractor_overrides(overrides: list[str]) -> None:
    """Refuse the keys of ``rulelens run`` that set one extractor, which would be ignored here."""
    for override in overrides:
        if override.lstrip("+").startswith("extractor"):
            raise InputError(
                f"{override} has no effect, because select chooses the extractor; write methods=[...] or max_rules=..."
            )
