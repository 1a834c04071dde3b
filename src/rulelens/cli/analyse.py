"""``rulelens analyse``: compare the methods in the tracked runs."""

import argparse

from rulelens.cli.out import prepare_analysis

_EPILOG = """\
keys:
  blocks=dataset|fold       what counts as one observation in the statistical tests
  alpha=0.05                the significance level
  measures=[A,B]            compare only these; likewise datasets=[...] and methods=[...]
  lengths=[10,30,100]       compare at these lengths, and rank by the area from the first to the last
  by=[dataset.binary]       make a separate comparison for each value of these parameters
  missing=drop|error        what to do where a method lacks a result
  tracking.experiment=NAME  the MLflow experiment to read

example:
  rulelens run -m dataset=iris,wine,digits extractor=cart,ann_dt,distill extractor.max_length=8,16,32
  rulelens analyse --out report
"""


def main(argv: list[str]) -> int:
    """Print the conclusion, the tables and the verdicts, and log the full report."""
    args = _parser().parse_intermixed_args(argv)

    from rulelens.experiment.analysis import AnalysisConfig, analyse
    from rulelens.experiment.config.composition import compose
    from rulelens.experiment.tracking.store import Store

    config_values = {"out": args.out} if args.out else None
    config = compose("analyse", args.overrides, AnalysisConfig, config_values)
    prepare_analysis(config.out)
    report = analyse(Store.open(config.tracking), config)
    print(report.to_text())
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rulelens analyse",
        description="Compare the methods in the finished runs at equal length, and log the report as an MLflow run.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides, listed below")
    parser.add_argument("--out", metavar="DIR", help="also write the HTML, CSV, LaTeX and pictures here")
    return parser
