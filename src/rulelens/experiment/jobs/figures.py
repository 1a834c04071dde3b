"""The few figures that are printed below rules, for classes and for numbers.

They are made from measures as a run stores them, with a value for each fold. A single evaluation counts as one fold.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence

from rulelens.evaluation.agreement import Agreement
from rulelens.experiment.printout import Figure
from rulelens.experiment.tracking.fold_results import Folds, mean_and_deviation
from rulelens.exports.wording import measured_text, r_squared_text, value_text

_LENGTH_REMARK = "comparisons, listed values and weights to read"
# Each measure of a number, with its printed name, the function that writes it, and its remark.
_NUMBER_LINES: tuple[tuple[str, str, Callable[[float], str], str], ...] = (
    ("val_fidelity", "Fidelity (R²)", r_squared_text, "against the network; always answering its mean gives 0"),
    ("val_mean_gap", "Mean gap", measured_text, "between the rules' answer and the network's, in its units"),
    ("val_p95_gap", "95% gap", measured_text, "19 rows in 20 have no larger gap"),
    ("val_accuracy", "Accuracy (R²)", r_squared_text, "against the true target"),
    ("val_mean_error", "Mean error", measured_text, "between the rules' answer and the true target"),
    ("val_p95_error", "95% error", measured_text, "19 rows in 20 have no larger error"),
)


def result_text(folds: Folds) -> str:
    """Return fidelity and length in a few words.

    Examples
    --------
    >>> result_text({"val_fidelity": [0.9, 1.0], "length": [4, 5]})
    'Fidelity 95.0% ± 7.1% at length 4.5'
    >>> result_text({"val_fidelity": [0.9], "val_mean_gap": [120.0], "length": [4]})
    'Fidelity (R²) 0.900 at length 4'
    """
    length, _ = mean_and_deviation(folds["length"])
    name = "Fidelity (R²)" if is_of_number(folds) else "Fidelity"
    fidelity = _spread(folds["val_fidelity"], fidelity_writer(folds))
    return f"{name} {fidelity} at length {_length_text(length)}"


def fidelity_writer(folds: Folds) -> Callable[[float], str]:
    """Return the function that writes a fidelity of the kind that these measures hold."""
    return r_squared_text if is_of_number(folds) else _share_text


def figures(folds: Folds, agreement: Agreement | None) -> list[Figure]:
    """Return the figures, fidelity first. ``agreement`` is over the rows of all folds, and None for a number."""
    if agreement is None:
        closeness = _number_figures(folds)
        consistency_remark = "R² of one seed's rules against another's"
    else:
        closeness = _class_figures(folds, agreement)
        consistency_remark = "rows on which the rules of two seeds agree"
    lines = list(closeness)
    further = [
        ("length", "Length", _length_text if len(folds["val_fidelity"]) == 1 else "{:,.1f}".format, _LENGTH_REMARK),
        ("consistency", "Consistency", fidelity_writer(folds), consistency_remark),
        ("overlap", "Overlap", _share_text, "tests that the rules of two seeds have in common"),
    ]
    for measure, name, write, remark in further:
        if measure in folds:
            lines.append(Figure(name, _spread(folds[measure], write), remark))
    return lines


def _class_figures(folds: Folds, agreement: Agreement) -> Iterator[Figure]:
    baseline = f"always answering {value_text(agreement.commonest_class)} gives {agreement.baseline_fidelity:.1%}"
    yield Figure("Fidelity", _spread(folds["val_fidelity"], _share_text), f"agreement with the network; {baseline}")
    yield from _rare_class_figures(agreement)
    for measure, name in [("val_accuracy", "Accuracy"), ("group_val_accuracy", "Accuracy by group")]:
        if measure in folds:
            remark = f"against the true labels; {_of_network(folds, measure, _share_text)}"
            yield Figure(name, _spread(folds[measure], _share_text), remark)


def _rare_class_figures(agreement: Agreement) -> Iterator[Figure]:
    rare = agreement.rare_class
    if rare is None:
        return
    label = value_text(rare.label)
    remark = f"of the rows that the network calls {label} ({rare.share:.1%} of all), the share that the rules find"
    yield Figure("Rare class recall", f"{rare.recall:.1%}", remark)
    if not math.isnan(rare.precision):
        remark = f"of the rows that the rules call {label}, the share on which the network agrees"
        yield Figure("Rare class precision", f"{rare.precision:.1%}", remark)


def _number_figures(folds: Folds) -> Iterator[Figure]:
    for measure, name, write, remark in _NUMBER_LINES:
        if f"network_{measure}" in folds:
            remark += f"; {_of_network(folds, measure, write)}"
        if measure in folds:
            yield Figure(name, _spread(folds[measure], write), remark)


def _of_network(folds: Folds, measure: str, write: Callable[[float], str]) -> str:
    mean, _ = mean_and_deviation(folds[f"network_{measure}"])
    return f"the network has {write(mean)}"


def _spread(values: Sequence[float], write: Callable[[float], str]) -> str:
    """Write the mean of the folds' values, with their deviation if there are several."""
    mean, deviation = mean_and_deviation(values)
    return write(mean) if len(values) == 1 else f"{write(mean)} ± {write(deviation)}"


def is_of_number(measures: Collection[str]) -> bool:
    """Say whether a run with measures of these names explains a number."""
    return "val_mean_gap" in measures


def _share_text(share: float) -> str:
    return f"{share:.1%}"


def _length_text(length: float) -> str:
    return f"{length:,.1f}".removesuffix(".0")
