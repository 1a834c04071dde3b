"""The outcome of an analysis: its tables, and its text for the terminal."""

import shutil
import textwrap
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from rulelens.experiment.analysis.diagram import letters
from rulelens.experiment.analysis.measures import MEASURES, Measure
from rulelens.experiment.analysis.studies import Study
from rulelens.experiment.analysis.verdict import evidence, verdict

RANKS_CAPTION = "Mean ranks, where 1 is the best. Two methods differ significantly if they share no letter."
_MOST_ROWS, _MOST_STUDIES = 200, 6


@dataclass
class Report:
    """``results`` has a row per run and fold; ``places`` says where the files went."""

    results: pd.DataFrame
    studies: list[Study]
    notes: list[str]
    places: str = ""

    @property
    def measures(self) -> list[Measure]:
        """The measures that some run has."""
        return [MEASURES[name] for name in self.results if name in MEASURES]

    @property
    def scope(self) -> str:
        """Say how much was analysed."""
        runs, methods, datasets = self.results[["run_id", "method", "dataset"]].nunique()
        return f"{runs:,} runs of {methods} methods on {datasets} data set{'s' * (datasets > 1)}"

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each measure's mean, deviation and range over the folds of each task and method."""
        cells = self.results.groupby(["task", "method"])
        summary = cells[[measure.name for measure in self.measures]].agg(["mean", "std", "min", "max"])
        return summary.set_axis(summary.columns.map("_".join), axis=1).assign(folds=cells.size())

    @cached_property
    def table(self) -> pd.DataFrame:
        """`summary` as mean ± deviation, like the paper's Tables 2 and 4."""
        summary = self.summary
        columns = {
            m.heading: list(map(m.show, summary[f"{m.name}_mean"], summary[f"{m.name}_std"])) for m in self.measures
        }
        return pd.DataFrame(columns | {"folds": summary["folds"].astype(str)}).rename_axis(["data", "method"])

    def to_text(self) -> str:
        """Return the tables and verdicts, leaving to the files what is too long for a terminal."""
        width = min(max(shutil.get_terminal_size((160, 0)).columns, 80), 200)
        parts = [f"Analysis of {self.scope}"]
        if len(self.table) <= _MOST_ROWS:
            parts += ["Mean ± standard deviation over folds", self.table.to_string(line_width=width)]
        else:
            parts.append(f"The table of means has {len(self.table):,} rows; see report.html or summary.csv.")
        for study in self.studies[:_MOST_STUDIES]:
            parts += [f"== {study.title} =="] if study.title else []
            if study.findings:
                ranks = rank_table(study).apply(lambda cells: cells.str.ljust(cells.str.len().max()))
                parts += [RANKS_CAPTION, ranks.to_string(line_width=width)]
            for finding in study.findings:
                lines = [_wrap(line, width, "  ") for line in (" ".join(verdict(finding)), evidence(finding))]
                parts.append("\n".join([finding.measure.title, *lines]))
            parts += [_wrap(note, width) for note in study.notes]
        if len(self.studies) > _MOST_STUDIES:
            parts.append(f"report.html has {len(self.studies) - _MOST_STUDIES} more comparisons.")
        return "\n\n".join(filter(None, [*parts, *(_wrap(note, width) for note in self.notes), self.places]))


def rank_table(study: Study) -> pd.DataFrame:
    """Return each method's mean rank and group letters, a column per measure."""
    columns = {
        finding.measure.name: {
            method: f"{finding.comparison.mean_ranks[method]:.2f} {mark}"
            for method, mark in letters(finding.comparison).items()
        }
        for finding in study.findings
    }
    return pd.DataFrame(columns).fillna("–").rename_axis("method")


def _wrap(text: str, width: int, indent: str = "") -> str:
    return textwrap.fill(text, min(width, 120), initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
