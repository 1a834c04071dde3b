"""``rulelens analyse``: compare the methods in the tracked runs."""

import argparse

from rulelens.cli.out import prepare_analysis

_EXAMPLES = """\
keys:
  blocks=dataset|fold       what counts as one observation; fold is the paper's protocol
  alpha=0.05                the significance level
  measures=[A,B]            compare only these; likewise datasets=[...] and methods=[...]
  by=[dataset.binary]       compare apart the runs that differ in these parameters
  missing=drop|error        what to do where a method lacks a result
  tracking.experiment=NAME  the MLflow experiment to read

example:
  rulelens run -m dataset=iris,wine,digits extractor=cart,ann_dt,distill
  rulelens analyse --out report
"""


def main(argv: list[str]) -> int:
    """Print the tables and verdicts, and log the full report."""
    parser = argparse.ArgumentParser(
        prog="rulelens analyse",
        description="Compare the extraction methods in the finished runs, and log the report as an MLflow run.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides, listed below")
    parser.add_argument("--out", metavar="DIR", help="also write the HTML, CSV, LaTeX and pictures here")
    args = parser.parse_intermixed_args(argv)

    from rulelens.experiment.analysis import AnalysisConfig, analyse
    from rulelens.experiment.config.composition import compose
    from rulelens.experiment.tracking.store import Store

    config = compose("analyse", args.overrides, AnalysisConfig, {"out": args.out} if args.out else None)
    prepare_analysis(config.out)
    print(analyse(Store.open(config.tracking), config).to_text())
    return 0
