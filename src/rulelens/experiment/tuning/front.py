"""The Pareto front of a search for accuracy and fidelity: the trials that no other trial beats in both."""

from dataclasses import dataclass

import pandas as pd
from optuna.trial import FrozenTrial

from rulelens.experiment.printout import Printout
from rulelens.experiment.tuning.measures import NetworkFigures, RuleFigures, Yardstick
from rulelens.networks.training.training_settings import Architecture


@dataclass(frozen=True)
class Point:
    """An architecture, measured on the rows that took no part in the search.

    Attributes
    ----------
    option : str
        What ``architecture=`` calls it.
    architecture : Architecture
        Its settings.
    network : NetworkFigures
        The figures of a network that was trained on all searched rows.
    rules : RuleFigures or None
        The figures of that network's rules, or None if the network learnt nothing for rules to follow.
    trial : FrozenTrial or None
        The trial that found it. The default architecture, which is measured for comparison, has none.
    """

    option: str
    architecture: Architecture
    network: NetworkFigures
    rules: RuleFigures | None
    trial: FrozenTrial | None


@dataclass(frozen=True)
class Front:
    """The result of a search for accuracy and fidelity.

    Attributes
    ----------
    points : list of Point
        The front, from the most accurate in the search to the most faithful. The held-out rows choose none of them.
    default : Point
        The default architecture.
    method, length
        The name of the extraction method, and the most length that its rules may have.
    row_count : int
        The number of held-out rows.
    yardstick : Yardstick
        What accuracy and fidelity are.
    """

    points: list[Point]
    default: Point
    method: str
    length: int
    row_count: int
    yardstick: Yardstick

    def table(self) -> pd.DataFrame:
        """Return the figures and the settings of each point, and last of the default architecture."""
        records = []
        for point in [*self.points, self.default]:
            record: dict[str, object] = {"architecture": point.option, "holdout_accuracy": point.network.accuracy}
            if point.rules is not None:
                record["holdout_fidelity"] = point.rules.fidelity
                record["holdout_rules_accuracy"] = point.rules.accuracy
                record["length"] = point.rules.length
            if point.trial is not None:
                record["trial"] = point.trial.number
                record["search_accuracy"], record["search_fidelity"] = point.trial.values
                record |= point.trial.params
            records.append(record)
        return pd.DataFrame(records).convert_dtypes()

    def metrics(self) -> dict[str, float | list[float]]:
        """Return the held-out figures for MLflow, with a step for each point."""
        followed = [(point.network, point.rules) for point in self.points if point.rules is not None]
        metrics: dict[str, float | list[float]] = {
            "front/holdout_accuracy": [network.accuracy for network, _ in followed],
            "front/holdout_fidelity": [rules.fidelity for _, rules in followed],
            "default_holdout_accuracy": self.default.network.accuracy,
        }
        if self.default.rules is not None:
            metrics["default_holdout_fidelity"] = self.default.rules.fidelity
        return metrics

    def printout(self) -> Printout:
        """Return the table for the terminal, and how to read it."""
        name = self.yardstick.name
        headings = ["architecture=", "Layers", f"Network's {name}", "Fidelity", f"Rules' {name}", "Length", "In search"]
        cells = pd.DataFrame([self._cells(point) for point in [*self.points, self.default]], columns=headings)
        return (
            Printout()
            .heading(f"The network's {name} against the fidelity of {self.method} at length {self.length}")
            .table(cells, numeric=headings[2:])
            .gap()
            .text(
                f"The figures are from the {self.row_count:,} rows that took no part in the search, and are uncertain "
                f"by up to ±{self.yardstick.text(self._largest_margin())} at 95% confidence.",
                f"Only the last column is from the search: the {name} and the fidelity that put a trial on the front.",
            )
        )

    def _cells(self, point: Point) -> list[str]:
        text = self.yardstick.text
        rules = point.rules
        of_rules = ["–"] * 3 if rules is None else [text(rules.fidelity), text(rules.accuracy), str(rules.length)]
        in_search = "the default" if point.trial is None else ", ".join(map(text, point.trial.values))
        return [point.option, point.architecture.shape, text(point.network.accuracy), *of_rules, in_search]

    def _largest_margin(self) -> float:
        """Return half the width of the widest interval of an accuracy or a fidelity."""
        intervals = [point.network.interval for point in self.points]
        intervals += [point.rules.interval for point in self.points if point.rules is not None]
        return max(high - low for low, high in intervals) / 2
