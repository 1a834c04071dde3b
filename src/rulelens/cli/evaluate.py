"""``rulelens evaluate``: saved rules against their model on a file, and the rules that have moved."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulelens.cli.options import add_file_options, add_model_options, data_settings
from rulelens.cli.out import check_file
from rulelens.errors import InputError, counted

if TYPE_CHECKING:
    from rulelens._core.gaps import Gaps
    from rulelens._core.matrix import Array
    from rulelens.data.dataset import Dataset
    from rulelens.evaluation.closeness import Closeness
    from rulelens.evaluation.metrics import Evaluation
    from rulelens.ruleset import RuleSet

_EXIT_MOVED = 1
_EXAMPLES = """examples:
  rulelens evaluate results/rules.json --model network.onnx --data march.csv --target risk
  rulelens evaluate results/rules.json --predictions decision --data march.csv --fail-on-drift"""


def main(argv: list[str]) -> int:
    """Print how closely the rules follow the model on the file's rows, and which of them have moved."""
    args = _parser().parse_args(argv)
    if bool(args.model) == bool(data_settings(args).predictions):
        raise InputError("give either the model with --model, or the columns of its saved answers with --predictions")
    if args.classes:
        raise InputError("the rules have named their answers already, so leave out --classes")
    check_file(args.out, [args.rules, args.data, Path(args.model) if args.model else None], "CSV")

    from rulelens._core.atomic_files import write_text
    from rulelens._core.safe_csv import csv_text
    from rulelens.ruleset import load

    rules = load(args.rules)
    if not rules.support.is_known and (args.out or args.fail_on_drift):
        raise InputError(f"{args.rules} was edited and has no counts, which --out and --fail-on-drift need")
    evaluation = _evaluate(rules, args)
    print("\n".join(_figures(evaluation)), end="\n\n")
    drift = evaluation.drift
    if drift is None:
        print("These rules were edited and have no counts, so it is not known whether any has moved.")
        return 0
    print(drift)
    if args.out:
        write_text(args.out, csv_text(drift.table, index=True))
    return _EXIT_MOVED if args.fail_on_drift and not drift.moved.empty else 0


def _evaluate(rules: RuleSet, args: argparse.Namespace) -> Evaluation:
    from rulelens.data.readers.new_rows import read_rows_for_model
    from rulelens.evaluation.metrics import evaluate
    from rulelens.experiment.config.job_settings import Tracking
    from rulelens.experiment.jobs.model_source import ModelSource
    from rulelens.networks.weighted_rows import rows_at

    settings = data_settings(args)
    rows = read_rows_for_model(args.data, rules.schema, settings.file, keep=[])
    rules = rules.with_spelling(rows.spelling)
    X = rows.X
    given: dict[str, Any] = {
        "output": args.output,
        "threshold": args.threshold,
        "label": args.label,
        "max_queries": args.max_queries,
        "trust_pickle": bool(args.trust_pickle),
    }
    if args.target or args.weight or settings.predictions:
        positions, roles = _read_roles(args, rules)
        for note in roles.notes:
            if note.startswith("left out"):
                print(note)
        X = rows_at(X, positions)
        given |= {"y": roles.labels, "sample_weight": roles.weights}
        if roles.predictions is not None:
            return evaluate(rules, roles.predictions.set_axis(positions).squeeze(axis="columns"), X, **given)
    source = ModelSource(args.model, Tracking())
    with source.named_in_errors():
        return evaluate(rules, source.location, X, **given)


def _read_roles(args: argparse.Namespace, rules: RuleSet) -> tuple[Array, Dataset]:
    """Return the positions of the rows that count, and their labels, weights and saved predictions."""
    from rulelens.data.data_settings import CLASSIFICATION, REGRESSION
    from rulelens.data.readers.column_names import find_column
    from rulelens.data.readers.formats import read_table
    from rulelens.data.special_columns import read_special_columns

    # The true target of a class's probability is a label.
    is_of_class = rules.model_output is not None and rules.model_output.class_measure is not None
    task = REGRESSION if rules.gives_number and not is_of_class else CLASSIFICATION
    settings = replace(data_settings(args), target=args.target, weight=args.weight, task=task)
    table = read_table(args.data, settings.file, expected_names=settings.special_columns)
    columns = table.column_names
    settings = replace(
        settings,
        target=args.target and find_column(args.target, columns, "the target"),
        weight=args.weight and find_column(args.weight, columns, "the weight"),
        predictions=[find_column(name, columns, "the predictions") for name in settings.predictions],
    )
    cells, roles = read_special_columns(args.data.name, table, settings)
    return cells.row_numbers - 1, roles


def _figures(evaluation: Evaluation) -> Iterator[str]:
    rows = counted(evaluation.row_count, "weighted row" if evaluation.is_weighted else "row")
    if evaluation.closeness is None:
        yield from _class_figures(evaluation, rows)
    else:
        yield from _number_figures(evaluation.closeness, rows)
    if not evaluation.is_plain_decision:
        yield evaluation.decision


def _number_figures(closeness: Closeness, rows: str) -> Iterator[str]:
    from rulelens.exports.wording import measured_text, r_squared_text

    def sizes(gaps: Gaps) -> str:
        return f"{measured_text(gaps.mean)} on average, and at most {measured_text(gaps.p95)} on 95% of the rows"

    interval = " to ".join(map(r_squared_text, closeness.fidelity_interval))
    yield f"The rules follow the model with an R² of {r_squared_text(closeness.gaps.r_squared)} ({interval}) on {rows}."
    yield f"Their gap from it is {sizes(closeness.gaps)}."
    for subject, errors in ("rules'", closeness.errors), ("model's", closeness.network_errors):
        if errors is not None:
            r_squared = r_squared_text(errors.r_squared)
            yield f"Against the true target, the {subject} R² is {r_squared}, with an error of {sizes(errors)}."


def _class_figures(evaluation: Evaluation, rows: str) -> Iterator[str]:
    from rulelens.exports.wording import percent, value_text

    low, high = evaluation.fidelity_interval
    interval = f"{percent(low)} to {percent(high)}"
    yield f"The rules agree with the model on {percent(evaluation.fidelity)} ({interval}) of {rows}."
    baseline = percent(evaluation.baseline_fidelity)
    yield f"Always answering {value_text(evaluation.commonest_class)} would agree on {baseline}."
    rare = evaluation.rare_class
    if rare is not None:
        figures = f"precision is {percent(rare.precision)} and their recall {percent(rare.recall)}"
        yield f"For the rare class {value_text(rare.label)} ({percent(rare.share)} of the rows), their {figures}."
    if evaluation.accuracy is not None and evaluation.network_accuracy is not None:
        own_accuracy = percent(evaluation.accuracy)
        yield f"The rules' accuracy is {own_accuracy}, and the model's is {percent(evaluation.network_accuracy)}."


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rulelens evaluate",
        description="Measure saved rules against their model on new rows, and show which rules moved beyond chance.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rules", type=Path, metavar="RULES", help="a rules.json file that explains the model")
    parser.add_argument(
        "--data", type=Path, required=True, metavar="FILE", help="the new rows, as for 'rulelens predict'"
    )
    parser.add_argument(
        "--target", metavar="COLUMN", help="the true class or number, for accuracy; rows without one are left out"
    )
    parser.add_argument("--weight", metavar="COLUMN", help="how much each row counts in every figure")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write each rule's earlier and new figures as CSV")
    parser.add_argument("--fail-on-drift", action="store_true", help="end with status 1 if any rule has moved")
    add_model_options(parser)
    add_file_options(parser)
    return parser
