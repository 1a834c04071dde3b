"""The quality measures on which methods are compared."""

import math
from typing import NamedTuple

# The least value for each format; the quickest methods take milliseconds.
_COST_FORMS = ((1e6, ".1e"), (100, ".0f"), (1, ".1f"), (0.1, ".2f"), (1e-3, ".3f"), (1e-9, ".4f"))


class Measure(NamedTuple):
    """A share is better when higher and prints as a percentage; a cost is better when lower."""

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
        """The name, what it means and which way is better."""
        return f"{self.name}: {self.meaning} ({'higher' if self.is_share else 'lower'} is better)"

    def show(self, mean: float, deviation: float = math.nan) -> str:
        """Print a value in the unit of `heading`, with its deviation if it has one."""
        form = ".1f" if self.is_share else next((form for least, form in _COST_FORMS if mean >= least), ".1f")
        known = (value for value in (mean, deviation) if not math.isnan(value))
        return " ± ".join(format(100 * value if self.is_share else value, form) for value in known) or "–"


MEASURES = {
    measure.name: measure
    for measure in (
        Measure("val_fidelity", "agreement with the network on validation rows", True),
        Measure("fidelity", "agreement with the network on training rows", True),
        Measure("val_accuracy", "agreement with the true labels on validation rows", True),
        Measure("accuracy", "agreement with the true labels on training rows", True),
        Measure("network_val_accuracy", "the network's own accuracy", True, depends_on_method=False),
        Measure("group_val_accuracy", "accuracy of the majority vote in each group", True),
        Measure("worst_class_fidelity", "validation fidelity on the class where it is lowest", True),
        Measure("consistency", "agreement between rules from different seeds", True),
        Measure("rule_count", "number of rules", False),
        Measure("index_count", "number of features used", False),
        Measure("rule_len", "conditions per rule", False),
        Measure("rule_index", "features per rule", False),
        Measure("term_count", "number of terms", False),
        Measure("terms_read", "terms read to decide a row", False),
        Measure("extract_seconds", "time to extract the rules", False),
    )
}
