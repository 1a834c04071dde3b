"""``rulelens tune``: search for an architecture."""

from rulelens.cli.jobs import job_parser, load_and_show, parse_job_arguments

_EPILOG = """examples:
  rulelens tune dataset=digits tuning.trials=60 tuning.workers=2
  rulelens tune --data patients.csv --target outcome 'search_space.depth=[1,2]'
  rulelens tune dataset=digits tuning.length=20    # for accuracy and for fidelity at this length
  rulelens run dataset=digits architecture=tuned"""


def main(argv: list[str]) -> int:
    """Run or resume the search, and print its report."""
    parser = job_parser("tune", "Search MLP architectures with Optuna. Repeat a command to resume it.", _EPILOG)
    args, config_values = parse_job_arguments(parser, argv)

    from rulelens.experiment.config.composition import compose
    from rulelens.experiment.config.job_settings import TuningJob

    job = compose("tune", args.overrides, TuningJob, config_values, args.config_dir)
    dataset = load_and_show(job)

    # The tuner is slow to import, so a mistake in the data is reported first.
    from rulelens.experiment.tuning.tuner import Tuner

    _, report = Tuner(job, dataset).run()
    report.show()
    return 0
