"""The quality measures on which methods are compared."""

import math
from typing import NamedTuple

# The format of a cost, by the least value that gets it. Times go down to milliseconds, and rule counts up to 10^17.
_COST_FORMATS = {1e6: ".1e", 100: ".0f", 1: ".1f", 0.1: ".2f", 1e-3: ".3f", 1e-9: ".4f"}
_DEFAULT_FORMAT = ".1f"


class Measure(NamedTuple):
    """Something that a run measures in each fold.

    Attributes
    ----------
    name : str
        The name under which runs log it.
    meaning : str
        A few words for the report.
    is_share : bool
        A share is better when higher, and is printed as a percentage. Anything else is a cost, and better when lower.
    depends_on_method : bool
        If false, the measure is shown in the table of means, but methods are not compared on it.
    """

    name: str
    meaning: str
    is_share: bool
    depends_on_method: bool = True

    @property
    def heading(self) -> str:
        """The name with its unit."""
        return f"{self.name} (%)" if self.is_share else self.name

    @property
    def title(self) -> str:
        """The name, what it means, and which way is better."""
        direction = "higher" if self.is_share else "lower"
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
        scale = 100 if self.is_share else 1
        number_format = _DEFAULT_FORMAT if self.is_share else _cost_format(mean)
        text = format(scale * mean, number_format)
        if not math.isnan(deviation):
            text += " ± " + format(scale * deviation, number_format)
        return text


def _cost_format(cost: float) -> str:
    for least, number_format in _COST_FORMATS.items():
        if cost >= least:
            return number_format
    return _DEFAULT_FORMAT


# In the order in which reports show them.
MEASURES = {
    measure.name: measure
    for measure in (
        Measure("val_fidelity", "agreement with the network on validation rows", is_share=True),
        Measure("baseline_fidelity", "fidelity of the commonest class", is_share=True, depends_on_method=False),
        Measure("length", "comparisons, listed values and weights to read", is_share=False),
        Measure("fidelity", "agreement with the network on training rows", is_share=True),
        Measure("val_accuracy", "agreement with the true labels on validation rows", is_share=True),
        Measure("accuracy", "agreement with the true labels on training rows", is_share=True),
        Measure("network_val_accuracy", "the network's own accuracy", is_share=True, depends_on_method=False),
        Measure("group_val_accuracy", "accuracy of the majority vote in each group", is_share=True),
        Measure("worst_class_fidelity", "validation fidelity on the class where it is lowest", is_share=True),
        Measure("consistency", "agreement between rules from different seeds", is_share=True),
        Measure("overlap", "tests in common between rules from different seeds", is_share=True),
        Measure("rule_count", "number of rules", is_share=False),
        Measure("index_count", "number of features used", is_share=False),
        Measure("rule_len", "conditions per rule", is_share=False),
        Measure("rule_index", "features per rule", is_share=False),
        Measure("term_count", "number of terms", is_share=False),
        Measure("terms_read", "terms read to decide a row", is_share=False),
        Measure("extract_seconds", "time to extract the rules", is_share=False),
    )
}
COMPARED_MEASURES = [name for name, measure in MEASURES.items() if measure.depends_on_method]

# The measures that may stand for size, in order of preference. Runs from older versions have no length.
SIZE_MEASURES = ("length", "term_count")
