"""``rulelens tune``: search for an architecture."""

from rulelens.cli.jobs import job_parser, parse

_EXAMPLES = """examples:
  rulelens tune dataset=digits tuning.trials=60 tuning.workers=2
  rulelens tune --data patients.csv --target outcome 'search_space.depth=[1,2]'
  rulelens run dataset=digits architecture=tuned"""


def main(argv: list[str]) -> int:
    """Run the command."""
    parser = job_parser("tune", "Search MLP architectures with Optuna. Repeat a command to resume it.", _EXAMPLES)
    args, options = parse(parser, argv)

    from rulelens.data.load import load
    from rulelens.experiment.config.composition import compose
    from rulelens.experiment.config.job_settings import TuningJob

    search = compose("tune", args.overrides, TuningJob, options, args.config_dir)
    dataset = load(search.dataset)
    print(dataset.account, end="\n\n", flush=True)

    from rulelens.experiment.tuning.tuner import Tuner

    _, report = Tuner(search, dataset).run()
    print(report)
    return 0
