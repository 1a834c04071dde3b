"""``rulelens select``: find the most suitable method."""

from pathlib import Path

from rulelens.cli.jobs import add_force_option, job_parser, parse
from rulelens.cli.options import add_model_options
from rulelens.cli.out import replacing_rules
from rulelens.errors import InputError

_EXAMPLES = """keys, besides those that set the data and network in 'rulelens run':
  max_rules=32 max_conditions=N max_terms=N   size budgets
  time_limit=SECONDS                          for the race and the final fits
  methods=[cart,distill]                      race only these
  tolerance=0.01                              the most fidelity to give up for fewer terms

examples:
  rulelens select dataset=digits max_rules=16
  rulelens select --data patients.csv --model network.onnx time_limit=60 --out results"""


def main(argv: list[str]) -> int:
    """Print the chosen rules and the evidence."""
    parser = job_parser("select", "Race the extraction methods and return the rules of the most suitable.", _EXAMPLES)
    add_model_options(parser)
    add_force_option(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write rules.json and the evidence here")
    args, options = parse(parser, argv)

    from rulelens.data.load import load
    from rulelens.experiment.config.composition import compose
    from rulelens.experiment.jobs.method_choice import Choice, choose_method

    if given := [line for line in args.overrides if line.lstrip("+").startswith("extractor")]:
        raise InputError(f"{given[0]} has no effect on a choice of extractor; write methods=[...] or max_rules=...")
    job = compose("run", args.overrides, Choice, options, args.config_dir)
    dataset = load(job.dataset)
    print(dataset.account, end="\n\n", flush=True)
    with replacing_rules(args.out, selection=True):
        _, report = choose_method(job, dataset, args.out)
    print(report)
    return 0
