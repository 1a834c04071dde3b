"""What a point of accuracy buys in fidelity: one search for both on each set, with three points of its front.

The points are chosen by the search's own figures, and measured on the quarter of the rows that it held out.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from harness import data_file, data_parser, job_options, print_header, print_row

from rulelens.data.load import load
from rulelens.experiment.config.composition import compose
from rulelens.experiment.config.job_settings import TuningJob
from rulelens.experiment.tuning.front import Front, Point
from rulelens.experiment.tuning.tuner import Tuner

SETS = ["magic", "spambase", "telco_churn"]
# A smaller search than the default, so that three sets take minutes.
OVERRIDES = ["tuning.length=10", "tuning.trials=20", "tuning.folds=2", "extractor.effort=0.25"]
ONE_POINT = 0.01


def search(path: Path, overrides: list[str]) -> Front:
    """Return the front of a search in an empty store."""
    with TemporaryDirectory() as home:
        job = compose("tune", overrides, TuningJob, job_options(path, Path(home)))
        tuner = Tuner(job, load(job.dataset))
        tuner.run()
    return tuner.front


def chosen_points(front: Front) -> dict[str, Point]:
    """Return the front's two ends, the most faithful point within a point of the best accuracy, and the default."""
    most_accurate = front.points[0]
    least_accuracy = most_accurate.trial.values[0] - ONE_POINT
    within_a_point = [point for point in front.points if point.trial.values[0] >= least_accuracy]
    return {
        "most accurate": most_accurate,
        "within a point": within_a_point[-1],
        "most faithful": front.points[-1],
        "default 100-30": front.default,
    }


def print_front(name: str, front: Front) -> None:
    """Print a row for each chosen point, with its change from the most accurate one."""
    first = front.points[0]
    for choice, point in chosen_points(front).items():
        cells = [f"{name} ({front.row_count:,})" if choice == "most accurate" else "", choice]
        cells.append(_with_change(point.network.accuracy, first.network.accuracy))
        if point.rules is None or first.rules is None:
            print_row(*cells, "-", "-")
            continue
        cells.append(_with_change(point.rules.fidelity, first.rules.fidelity))
        cells.append(_with_change(point.rules.accuracy, first.rules.accuracy))
        print_row(*cells)


def _with_change(share: float, reference: float) -> str:
    change = "" if share == reference else f" ({100 * (share - reference):+.1f})"
    return f"{100 * share:.1f}{change}"


def main() -> None:
    """Search on the chosen sets."""
    parser = data_parser(__doc__, SETS)
    parser.add_argument(
        "--override", action="append", default=[], metavar="KEY=VALUE", help="change a setting of the search"
    )
    args = parser.parse_args()
    print_header("Set (held-out rows)", "Point", "Network's accuracy, %", "Fidelity, %", "Rules' accuracy, %")
    for name in args.sets:
        print_front(name, search(data_file(args.data, name), [*OVERRIDES, *args.override]))


if __name__ == "__main__":
    main()
