"""The result of choosing a method, and its printed form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from rulelens.evaluation.metrics import Evaluation
from rulelens.exports.wording import measured_text, r_squared_text
from rulelens.extractors.base import Extractor
from rulelens.ruleset import RuleSet

_COLUMN_FORMATS = {
    "folds": "{:d}",
    "p_value": "{:.2g}",
    "length": "{:,.0f}",
    "rule_count": "{:,.0f}",
    "term_count": "{:,.0f}",
    "seconds": "{:.1f}",
}


@dataclass(frozen=True, eq=False)
class Selection:
    """The method that `rulelens.select` chose, with its rules and the evidence for it.

    Attributes
    ----------
    extractor : Extractor
        The winner, fitted on all rows.
    evaluation : Evaluation
        The winner's scores on rows that took part neither in the race nor in the fit that is scored.
    evidence : DataFrame
        A row for each candidate, the winner first: how it stood when it left the race, and why it left.
    is_held_out : bool
        Whether the rows of ``evaluation`` are known to be new to the network too. If not, `fidelity` can be too high.
    model_settings : mapping
        The settings for the model that were given, such as ``output`` and ``threshold``.

    Examples
    --------
    >>> import numpy as np
    >>> import rulelens
    >>> X = np.arange(100.0).reshape(100, 1)
    >>> selection = rulelens.select(lambda rows: rows[:, 0] > 50, X, methods=["cart"])
    >>> selection.evidence["outcome"].to_dict()
    {'cart': 'chosen'}
    >>> selection.settings["max_length"]
    40
    """

    extractor: Extractor
    evaluation: Evaluation
    evidence: pd.DataFrame
    is_held_out: bool
    model_settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def rules(self) -> RuleSet:
        """The winner's rules."""
        return self.extractor.rules_

    @property
    def method(self) -> str:
        """The winner's name for `rulelens.extract`. That takes a class of your own only as ``extractor``."""
        return self.extractor.name

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords with which `rulelens.extract` gives the same rules from the same rows and weights."""
        return {**self.extractor.get_params(), **self.model_settings}

    @property
    def fidelity(self) -> float:
        """The share of the rows of ``evaluation`` on which the winner agrees with the network, or its R² on them."""
        return self.evaluation.fidelity

    @property
    def fidelity_interval(self) -> tuple[float, float]:
        """A 95% confidence interval for `fidelity`."""
        return self.evaluation.fidelity_interval

    def to_text(self) -> str:
        """Describe the choice.

        Returns
        -------
        str
            The evidence as a table, followed by the winner's size and fidelity.
        """
        winner = self.evidence.index[0]
        verdict = f"Chosen: {winner}. Fitted on all rows, its rules have the length {self.rules.size.length:,}."
        return "\n".join([*self._evidence_lines(), "", verdict, *self._fidelity_lines(), *self._steering_lines()])

    def _steering_lines(self) -> list[str]:
        """State the decision if it is not the plain one, and what was excluded."""
        rules = self.rules
        lines = []
        if not self.evaluation.is_plain_decision:
            lines.append(self.evaluation.decision)
        if rules.excluded:
            lines.append(f"Kept out of the rules: {', '.join(rules.excluded)}.")
        if rules.exclusion_cost is not None:
            lines.append(rules.exclusion_cost.describe(rules.gives_number))
        return lines

    def _evidence_lines(self) -> list[str]:
        # pandas aligns text to the right. So the names are padded here, and the outcomes are appended afterwards.
        name_width = max(len(name) for name in self.evidence.index)
        formatters = {column: pattern.format for column, pattern in _COLUMN_FORMATS.items()}
        fidelity_formatters = dict.fromkeys(("fidelity", "behind"), self._fidelity_text)
        figures = self.evidence.drop(columns="outcome").reset_index()
        table = figures.to_string(
            formatters={"candidate": lambda name: name.ljust(name_width), **formatters, **fidelity_formatters},
            index=False,
            na_rep="-",
        )
        outcomes = ["outcome", *self.evidence["outcome"]]
        return [f"{line}  {outcome}" for line, outcome in zip(table.splitlines(), outcomes, strict=True)]

    def _fidelity_lines(self) -> list[str]:
        low, high = map(self._fidelity_text, self.fidelity_interval)
        measure = "Weighted fidelity" if self.evaluation.is_weighted else "Fidelity"
        if self.evaluation.gives_number:
            measure += " (R² against the network)"
        fidelity = f"{measure}: {self._fidelity_text(self.fidelity)} (95% interval {low} to {high})"
        row_count = self.evaluation.row_count
        if self.is_held_out:
            rows = f"{row_count:,} held-out rows, which neither the network nor the race has seen"
            return [f"{fidelity} on {rows}.", *self._gap_lines()]
        return [
            f"{fidelity} on {row_count:,} of the given rows, measured with rules fitted on the others.",
            *self._gap_lines(),
            "If the network was trained on those rows, the fidelity on new ones can be lower by several points.",
        ]

    def _fidelity_text(self, fidelity: float) -> str:
        return r_squared_text(fidelity) if self.evaluation.gives_number else f"{fidelity:.1%}"

    def _gap_lines(self) -> list[str]:
        """State how far rules that give a number are from the network, in its units."""
        if self.evaluation.closeness is None:
            return []
        gaps = self.evaluation.closeness.gaps
        mean = measured_text(gaps.mean)
        p95 = measured_text(gaps.p95)
        return [f"The gap from the network is {mean} on average, and at most {p95} on 95% of those rows."]

    def __repr__(self) -> str:
        return f"Selection(method={self.method!r}, fidelity={self.fidelity:.4f}, length={self.rules.size.length})"
