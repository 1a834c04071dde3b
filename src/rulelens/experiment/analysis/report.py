"""The outcome of an analysis: its tables, and its text for the terminal."""

import shutil
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from rulelens.errors import counted
from rulelens.experiment.analysis import tables
from rulelens.experiment.analysis.measures import MEASURE_NAMES, MEASURES_OF_KIND
from rulelens.experiment.analysis.studies import Study
from rulelens.experiment.analysis.verdict import conclusion, evidence, verdict
from rulelens.experiment.printout import MAX_SENTENCE_WIDTH

# The terminal shows this much, and refers to the files for the rest.
_HEADLINE_MEASURES = ("val_fidelity", "baseline_fidelity", "val_mean_gap", "length", "val_accuracy", "extract_seconds")
_MAX_PRINTED_ROWS = 60
_MAX_PRINTED_STUDIES = 6

# In characters. Tables use the terminal's width within these bounds, and the default if the output is no terminal.
_MIN_TABLE_WIDTH = 80
_DEFAULT_TABLE_WIDTH = 160
_MAX_TABLE_WIDTH = 200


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
    def measure_names(self) -> list[str]:
        """The measures that any run has."""
        return [name for name in self.results.columns if name in MEASURE_NAMES]

    @property
    def scope(self) -> str:
        """How many runs, methods and data sets were analysed, in words."""
        runs = counted(self.results["run_id"].nunique(), "run")
        methods = counted(self.results["method"].nunique(), "method")
        datasets = counted(self.results["dataset"].nunique(), "data set")
        return f"{runs} of {methods} on {datasets}"

    @property
    def conclusions(self) -> list[str]:
        """The conclusions of the first few studies, each after its title, and how many more there are."""
        studies = self.studies[:_MAX_PRINTED_STUDIES]
        conclusions = [f"{study.title}: {conclusion(study)}" if study.title else conclusion(study) for study in studies]
        if len(studies) < len(self.studies):
            conclusions.append(f"report.html has {counted(len(self.studies) - len(studies), 'more comparison')}.")
        return conclusions

    @cached_property
    def summary(self) -> pd.DataFrame:
        """For each kind, task, method and budget: each measure's mean, deviation and range, and the ``folds``."""
        groups = self.results.groupby(["kind", "task", "method", "budget"], sort=False)
        statistics = groups[self.measure_names].agg(["mean", "std", "min", "max"])
        statistics.columns = [f"{name}_{statistic}" for name, statistic in statistics.columns]
        return statistics.assign(folds=groups.size())

    def mean_tables(self, names: Collection[str] = MEASURE_NAMES) -> list[pd.DataFrame]:
        """Return these measures of the `summary` as mean ± standard deviation, in a table for each kind of run."""
        is_swept = self.results["budget"].nunique() > 1
        mean_tables = []
        for kind, summary in self.summary.groupby("kind"):
            columns = {}
            for name, measure in MEASURES_OF_KIND[kind].items():
                if name in names and name in self.measure_names and summary[f"{name}_mean"].notna().any():
                    columns[measure.heading] = list(map(measure.show, summary[f"{name}_mean"], summary[f"{name}_std"]))
            columns["folds"] = summary["folds"].astype(str).tolist()
            labels = [
                (task, f"{method}, {budget}" if is_swept else method) for _, task, method, budget in summary.index
            ]
            mean_tables.append(pd.DataFrame(columns, pd.MultiIndex.from_tuples(labels, names=["data", "method"])))
        return mean_tables

    def to_text(self) -> str:
        """Return the conclusions, tables and verdicts, and refer to the files for what is too long for a terminal."""
        width = _table_width()
        printed = self._printed_measures()
        paragraphs = [f"Analysis of {self.scope}"]
        paragraphs += [_wrapped(sentences, width) for sentences in (*self.conclusions, *self.notes)]
        for study in self.studies[:_MAX_PRINTED_STUDIES]:
            paragraphs += _study_paragraphs(study, printed, width)

        if len(self.summary) <= _MAX_PRINTED_ROWS:
            paragraphs.append("== Mean ± standard deviation over folds ==")
            paragraphs += [table.to_string(line_width=width) for table in self.mean_tables(printed)]
        else:
            paragraphs.append(f"The table of means has {len(self.summary):,} rows; see report.html or summary.csv.")
        if len(printed) < len(self.measure_names):
            paragraphs.append("report.html has all measures. To see others here, name them with measures=[...].")
        if self.location:
            paragraphs.append(self.location)
        return "\n\n".join(paragraphs)

    def _printed_measures(self) -> list[str]:
        """Return the measures that the user asked for, or else the few that matter most."""
        if self.chosen_measures:
            return self.measure_names
        size_names = [study.size_finding.measure.name for study in self.studies if study.size_finding]
        return [name for name in self.measure_names if name in (*_HEADLINE_MEASURES, *size_names)]


def _study_paragraphs(study: Study, measures: Collection[str], width: int) -> Iterator[str]:
    subject = f"{study.title}: " if study.title else ""
    for note in study.notes:
        yield _wrapped(subject + note, width)
    if study.equal_length:
        yield f"== {subject}At equal length =="
        table = tables.length_table(study.equal_length)
        table["mean rank"] = _left_aligned(table["mean rank"])
        yield table.rename_axis(None).to_string(line_width=width)
        yield _wrapped(f"{tables.length_caption(study.equal_length)} {evidence(study.equal_length.finding)}", width)
        for note in tables.length_notes(study.equal_length):
            yield _wrapped(note, width)

    study = replace(study, findings=[finding for finding in study.findings if finding.measure.name in measures])
    if study.findings:
        yield f"== {subject}Measure by measure =="
        yield _wrapped(f"{tables.budget_caption(study)} {tables.RANKS_CAPTION}", width)
        yield tables.rank_table(study).apply(_left_aligned).rename_axis(None).to_string(line_width=width)
    for finding in study.findings:
        verdict_lines = _wrapped(" ".join(verdict(finding)), width, indent="  ")
        evidence_lines = _wrapped(evidence(finding), width, indent="  ")
        yield "\n".join([finding.measure.title, verdict_lines, evidence_lines])


def _table_width() -> int:
    terminal = shutil.get_terminal_size(fallback=(_DEFAULT_TABLE_WIDTH, 0))
    return min(max(terminal.columns, _MIN_TABLE_WIDTH), _MAX_TABLE_WIDTH)


def _left_aligned(cells: pd.Series) -> pd.Series:
    """Pad a column's cells to one length, since pandas aligns them on the right."""
    return cells.str.ljust(cells.str.len().max())


def _wrapped(text: str, width: int, indent: str = "") -> str:
    width = min(width, MAX_SENTENCE_WIDTH)
    return textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
