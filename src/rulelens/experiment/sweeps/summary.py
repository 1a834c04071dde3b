"""What a sweep reports at its end: a table of its jobs, and remarks on them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from rulelens.errors import counted
from rulelens.experiment.config.credentials import redact
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.jobs.figures import is_of_number
from rulelens.experiment.printout import Printout
from rulelens.experiment.sweeps.task import JobResult
from rulelens.exports.wording import measured_text, r_squared_text

# The measures in the summary, with their headings and how they are written. Classes and numbers share no such column.
_Columns: TypeAlias = dict[str, tuple[str, Callable[[float], str]]]
_CLASS_COLUMNS: _Columns = {
    "val_fidelity": ("fidelity", "{:.1%}".format),
    "baseline_fidelity": ("baseline", "{:.1%}".format),
    "val_accuracy": ("accuracy", "{:.1%}".format),
}
_NUMBER_COLUMNS: _Columns = {
    "val_fidelity": ("fidelity (R²)", r_squared_text),
    "val_mean_gap": ("mean gap", measured_text),
    "val_p95_gap": ("95% gap", measured_text),
    "val_accuracy": ("accuracy (R²)", r_squared_text),
}
_LENGTH_COLUMN: _Columns = {"length": ("length", "{:,.1f}".format)}
# What a heading means, where that is not plain.
_HEADING_NOTES = {
    "baseline": "The baseline is the fidelity of always giving the network's commonest class.",
    "mean gap": "Gaps are from the network's number, in its units. A constant answer has an R² of at most 0.",
}
_FIGURE_HEADINGS = [
    heading for columns in (_CLASS_COLUMNS, _NUMBER_COLUMNS, _LENGTH_COLUMN) for heading, _ in columns.values()
]


@dataclass(frozen=True, eq=False)
class SweepSummary:
    """How the jobs of a sweep ended.

    Attributes
    ----------
    jobs, results : sequence
        Each job's settings, and how it ended.
    choices : sequence of dict
        What the command line chose for each job, by its name. The table shows those in which the jobs differ.
    error_log : Path or None
        The file with the tracebacks of unexpected errors, if there were any.
    """

    jobs: Sequence[Job]
    results: Sequence[JobResult]
    choices: Sequence[dict[str, str | None]]
    error_log: Path | None = None

    def table(self) -> pd.DataFrame:
        """Return a row of text for each job, with its choices, its status and its main figures."""
        choices = pd.DataFrame(self.choices)
        table = choices.loc[:, choices.nunique() > 1].fillna("-").map(redact)
        table.insert(0, "#", [str(number) for number in table.index])
        table["status"] = [result.status for result in self.results]
        return pd.concat([table, self._figures()], axis="columns")

    def remarks(self) -> list[str]:
        """Return the lines below the table: why some jobs have no rules, and the totals."""
        reasons = self._reasons()
        if self.error_log:
            reasons.append(f"The tracebacks are in {self.error_log}")
        status_counts = Counter(result.status for result in self.results)
        statuses = ", ".join(f"{count} {status}" for status, count in status_counts.items())
        totals = f"{counted(len(self.results), 'job')}: {statuses}. Figures are means over the folds."
        figures = self._figures()
        notes = [note for heading, note in _HEADING_NOTES.items() if heading in figures]
        last_line = " ".join([totals, *notes])
        return [*reasons, "", last_line] if reasons else [last_line]

    def printout(self) -> Printout:
        """Return the table and the remarks."""
        return Printout().table(self.table(), numeric=["#", *_FIGURE_HEADINGS]).gap().text(*self.remarks())

    def _reasons(self) -> list[str]:
        """Say why jobs have no rules. A reason that many share, such as a bad file, is given once."""
        numbers_by_reason = defaultdict(list)
        for number, result in enumerate(self.results):
            if result.reason:
                numbers_by_reason[result.reason].append(number)
        lines = []
        for reason, (first, *others) in numbers_by_reason.items():
            more = f" and {counted(len(others), 'more job')}" if others else ""
            lines.append(redact(f"#{first} {self.jobs[first].title}{more}: {reason}"))
        return lines

    def _figures(self) -> pd.DataFrame:
        """Return a row for each job, with its main figures as text."""
        rows = []
        for result in self.results:
            means = result.means
            columns = (_NUMBER_COLUMNS if is_of_number(means) else _CLASS_COLUMNS) | _LENGTH_COLUMN
            rows.append({heading: write(means[name]) for name, (heading, write) in columns.items() if name in means})
        figures = pd.DataFrame(rows, index=range(len(rows)))
        return figures[[heading for heading in _FIGURE_HEADINGS if heading in figures]].fillna("-")
