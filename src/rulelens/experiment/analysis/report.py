"""The outcome of an analysis: its tables, and its text for the terminal."""

import shutil
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from rulelens.errors import counted
from rulelens.experiment.analysis.diagram import group_letters
from rulelens.experiment.analysis.measures import MEASURES, Measure
from rulelens.experiment.analysis.studies import Study
from rulelens.experiment.analysis.verdict import evidence, verdict

RANKS_CAPTION = "Mean ranks, where 1 is the best. Two methods differ significantly if they share no letter."

# The terminal shows this much, and refers to the files for the rest.
_HEADLINE_MEASURES = ("val_fidelity", "baseline_fidelity", "length", "val_accuracy", "extract_seconds")
_MAX_PRINTED_ROWS = 200
_MAX_PRINTED_STUDIES = 6

# In characters. Tables use the terminal's width within these bounds, and the default if the output is no terminal.
_MIN_TABLE_WIDTH = 80
_DEFAULT_TABLE_WIDTH = 160
_MAX_TABLE_WIDTH = 200
# Sentences are harder to read in longer lines.
_MAX_SENTENCE_WIDTH = 120


@dataclass
class AnalysisReport:
    """What an analysis found.

    Attributes
    ----------
    results : DataFrame
        A row for each fold of each run, as `fold_table` describes.
    studies : list of Study
        The comparisons.
    notes : list of str
        Sentences that concern all studies.
    chosen_measures : list of str
        The measures that the user asked for, if any.
    location : str
        Says where the report's files are, once they are written.
    """

    results: pd.DataFrame
    studies: list[Study]
    notes: list[str]
    chosen_measures: list[str] = field(default_factory=list)
    location: str = ""

    @property
    def measures(self) -> list[Measure]:
        """The measures that any run has."""
        return [MEASURES[name] for name in self.results.columns if name in MEASURES]

    @property
    def scope(self) -> str:
        """How many runs, methods and data sets were analysed, in words."""
        runs = counted(self.results["run_id"].nunique(), "run")
        methods = counted(self.results["method"].nunique(), "method")
        datasets = counted(self.results["dataset"].nunique(), "data set")
        return f"{runs} of {methods} on {datasets}"

    @cached_property
    def summary(self) -> pd.DataFrame:
        """For each task and method: every measure's mean, deviation and range, and the number of ``folds``."""
        groups = self.results.groupby(["task", "method"])
        names = [measure.name for measure in self.measures]
        statistics = groups[names].agg(["mean", "std", "min", "max"])
        statistics.columns = [f"{name}_{statistic}" for name, statistic in statistics.columns]
        return statistics.assign(folds=groups.size())

    @cached_property
    def table(self) -> pd.DataFrame:
        """The `summary` as text, with each measure as mean ± standard deviation."""
        columns = {}
        for measure in self.measures:
            means = self.summary[f"{measure.name}_mean"]
            deviations = self.summary[f"{measure.name}_std"]
            columns[measure.heading] = list(map(measure.show, means, deviations))
        table = pd.DataFrame(columns, index=self.summary.index)
        table["folds"] = self.summary["folds"].astype(str)
        return table.rename_axis(["data", "method"])

    def to_text(self) -> str:
        """Return the tables and verdicts, and refer to the files for what is too long for a terminal."""
        width = _table_width()
        printed = self._printed_measures()
        paragraphs = [f"Analysis of {self.scope}"]
        if len(self.table) <= _MAX_PRINTED_ROWS:
            table = self.table[[*(measure.heading for measure in printed), "folds"]]
            paragraphs += ["Mean ± standard deviation over folds", table.to_string(line_width=width)]
        else:
            paragraphs.append(f"The table of means has {len(self.table):,} rows; see report.html or summary.csv.")

        for study in self.studies[:_MAX_PRINTED_STUDIES]:
            paragraphs += _study_paragraphs(_narrowed(study, printed), width)
        unprinted_count = len(self.studies) - _MAX_PRINTED_STUDIES
        if unprinted_count > 0:
            paragraphs.append(f"report.html has {counted(unprinted_count, 'more comparison')}.")

        if len(printed) < len(self.measures):
            paragraphs.append("report.html has all measures. To see others here, name them with measures=[...].")
        paragraphs += [_wrapped(note, width) for note in self.notes]
        if self.location:
            paragraphs.append(self.location)
        return "\n\n".join(paragraphs)

    def _printed_measures(self) -> list[Measure]:
        """Return the measures that the user asked for, or else the few that matter most."""
        if self.chosen_measures:
            return self.measures
        size_names = [study.size_finding.measure.name for study in self.studies if study.size_finding]
        return [measure for measure in self.measures if measure.name in (*_HEADLINE_MEASURES, *size_names)]


def rank_table(study: Study) -> pd.DataFrame:
    """Return each method's mean rank and group letters as text, with a column for each measure."""
    columns = {}
    for finding in study.findings:
        mean_ranks = finding.comparison.mean_ranks
        cells = {}
        for method, letters in group_letters(finding.comparison).items():
            cells[method] = f"{mean_ranks[method]:.2f} {letters}"
        columns[finding.measure.name] = cells
    return pd.DataFrame(columns).fillna("–").rename_axis("method")


def _narrowed(study: Study, measures: Collection[Measure]) -> Study:
    return replace(study, findings=[finding for finding in study.findings if finding.measure in measures])


def _study_paragraphs(study: Study, width: int) -> Iterator[str]:
    if study.title:
        yield f"== {study.title} =="
    if study.findings:
        yield RANKS_CAPTION
        yield rank_table(study).apply(_left_aligned).to_string(line_width=width)
    for finding in study.findings:
        verdict_lines = _wrapped(" ".join(verdict(finding)), width, indent="  ")
        evidence_lines = _wrapped(evidence(finding), width, indent="  ")
        yield "\n".join([finding.measure.title, verdict_lines, evidence_lines])
    for note in study.notes:
        yield _wrapped(note, width)


def _table_width() -> int:
    terminal = shutil.get_terminal_size(fallback=(_DEFAULT_TABLE_WIDTH, 0))
    return min(max(terminal.columns, _MIN_TABLE_WIDTH), _MAX_TABLE_WIDTH)


def _left_aligned(cells: pd.Series) -> pd.Series:
    """Pad a column's cells to one length, since pandas aligns them on the right."""
    return cells.str.ljust(cells.str.len().max())


def _wrapped(text: str, width: int, indent: str = "") -> str:
    width = min(width, _MAX_SENTENCE_WIDTH)
    return textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
