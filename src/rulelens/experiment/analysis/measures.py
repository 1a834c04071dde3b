"""The quality measures on which methods are compared."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

# The format of a cost, by the least value that gets it. Times go down to milliseconds, and rule counts up to 10^17.
_COST_FORMATS = {1e6: ".1e", 100: ".0f", 1: ".1f", 0.1: ".2f", 1e-3: ".3f", 1e-9: ".4f"}
_DEFAULT_FORMAT = ".1f"
_GAP_DIGITS = 3
_ROUNDING_ERROR = 1e-12


class Scale(NamedTuple):
    """How the values of a measure are read.

    Attributes
    ----------
    unit : str
        What a heading says of the printed values. It may be empty.
    factor : float
        What a value is multiplied by to be printed.
    higher_is_better : bool
        Whether the values are scores, and not costs.
    format_of : callable
        Returns the format for a mean and its deviation, given the mean.
    phrase : str
        How a printed value stands in a sentence.
    """

    unit: str
    factor: float
    higher_is_better: bool
    format_of: Callable[[float], str]
    phrase: str = "{}"


def _cost_format(cost: float) -> str:
    for least, number_format in _COST_FORMATS.items():
        if cost >= least:
            return number_format
    return _DEFAULT_FORMAT


def _gap_format(gap: float) -> str:
    """Keep a few significant digits, since the target may be a price as well as a probability."""
    whole_digits = math.floor(math.log10(gap)) + 1 if gap > 0 else 1
    return f",.{max(_GAP_DIGITS - whole_digits, 0)}f"


SHARE = Scale("%", 100, higher_is_better=True, format_of=lambda _: ".1f", phrase="{}%")
R_SQUARED = Scale("R²", 1, higher_is_better=True, format_of=lambda _: "z.3f", phrase="R² = {}")
COST = Scale("", 1, higher_is_better=False, format_of=_cost_format)
GAP = Scale("", 1, higher_is_better=False, format_of=_gap_format)


class Measure(NamedTuple):
    """Something that a run measures in each fold.

    Attributes
    ----------
    name : str
        The name under which runs log it.
    meaning : str
        A few words for the report.
    scale : Scale
        How its values are printed, and which way is better.
    depends_on_method : bool
        If false, the measure is shown in the table of means, but methods are not compared on it.
    """

    name: str
    meaning: str
    scale: Scale
    depends_on_method: bool = True

    @property
    def heading(self) -> str:
        """The name with its unit."""
        return f"{self.name} ({self.scale.unit})" if self.scale.unit else self.name

    @property
    def title(self) -> str:
        """The name, what it means, and which way is better."""
        direction = "higher" if self.scale.higher_is_better else "lower"
        return f"{self.name}: {self.meaning} ({direction} is better)"

    def show(self, mean: float, deviation: float = math.nan) -> str:
        """Print a value in the unit of `heading`, with its standard deviation if it has one.

        Examples
        --------
        >>> MEASURES["fidelity"].show(0.9312, 0.004)
        '93.1 ± 0.4'
        """
        if math.isnan(mean):
            return "–"
        number_format = self.scale.format_of(mean)
        text = format(self.scale.factor * mean, number_format)
        if not math.isnan(deviation):
            text += " ± " + format(self.scale.factor * deviation, number_format)
        return text

    def is_best(self, means: pd.DataFrame) -> pd.DataFrame:
        """Return for each cell of a table whether no other in its row is better, but for rounding errors."""
        best = means.max(axis="columns") if self.scale.higher_is_better else means.min(axis="columns")
        return means.apply(lambda column: np.isclose(column, best, rtol=_ROUNDING_ERROR, atol=0))

    def quote(self, value: float) -> str:
        """Print a value with its unit, for a sentence."""
        return self.scale.phrase.format(self.show(value))


_LENGTH = Measure("length", "comparisons, listed values and weights to read", COST)
_OF_THE_RULES_ALONE = (
    Measure("overlap", "tests in common between rules from different seeds", SHARE),
    Measure("rule_count", "number of rules", COST),
    Measure("index_count", "number of features used", COST),
    Measure("rule_len", "conditions per rule", COST),
    Measure("rule_index", "features per rule", COST),
    Measure("term_count", "number of terms", COST),
    Measure("terms_read", "terms read to decide a row", COST),
    Measure("extract_seconds", "time to extract the rules", COST),
)

# In the order in which reports show them.
MEASURES = {
    measure.name: measure
    for measure in (
        Measure("val_fidelity", "agreement with the network on validation rows", SHARE),
        Measure("baseline_fidelity", "fidelity of the commonest class", SHARE, depends_on_method=False),
        _LENGTH,
        Measure("fidelity", "agreement with the network on training rows", SHARE),
        Measure("val_accuracy", "agreement with the true labels on validation rows", SHARE),
        Measure("accuracy", "agreement with the true labels on training rows", SHARE),
        Measure("network_val_accuracy", "the network's own accuracy", SHARE, depends_on_method=False),
        Measure("group_val_accuracy", "accuracy of the majority vote in each group", SHARE),
        Measure("worst_class_fidelity", "validation fidelity on the class where it is lowest", SHARE),
        Measure("consistency", "agreement between rules from different seeds", SHARE),
        *_OF_THE_RULES_ALONE,
    )
}
_NUMBER_MEASURES = {
    measure.name: measure
    for measure in (
        Measure("val_fidelity", "R² against the network on validation rows", R_SQUARED),
        Measure("val_mean_gap", "mean absolute gap from the network on validation rows", GAP),
        Measure("val_p95_gap", "95th percentile of the gap from the network on validation rows", GAP),
        _LENGTH,
        Measure("fidelity", "R² against the network on training rows", R_SQUARED),
        Measure("val_accuracy", "R² against the true target on validation rows", R_SQUARED),
        Measure("val_mean_error", "mean absolute gap from the true target on validation rows", GAP),
        Measure("val_p95_error", "95th percentile of the gap from the true target on validation rows", GAP),
        Measure("accuracy", "R² against the true target on training rows", R_SQUARED),
        Measure("network_val_accuracy", "the network's own R²", R_SQUARED, depends_on_method=False),
        Measure("consistency", "R² between rules from different seeds", R_SQUARED),
        *_OF_THE_RULES_ALONE,
    )
}
# By `Record.task`. A name such as val_fidelity stands for a different quantity in each, so the two are never pooled.
MEASURES_OF_KIND = {"classification": MEASURES, "regression": _NUMBER_MEASURES}

_ANY_MEASURE = MEASURES | _NUMBER_MEASURES
MEASURE_NAMES = list(_ANY_MEASURE)
COMPARED_MEASURES = [name for name, measure in _ANY_MEASURE.items() if measure.depends_on_method]

# The measures that may stand for size, in order of preference. Runs from older versions have no length.
SIZE_MEASURES = ("length", "term_count")
