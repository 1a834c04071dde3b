"""An analysis as files: HTML, LaTeX, CSV and pictures."""

import base64
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from rulelens._core.safe_csv import csv_text
from rulelens.experiment.analysis import latex, tables
from rulelens.experiment.analysis.curve_plots import mean_figure, panel_figure
from rulelens.experiment.analysis.curves import AREA
from rulelens.experiment.analysis.diagram import Diagram, draw, group_letters
from rulelens.experiment.analysis.measures import Measure
from rulelens.experiment.analysis.plotting import Styles, method_styles, picture_files
from rulelens.experiment.analysis.report import AnalysisReport
from rulelens.experiment.analysis.studies import EqualLength, MeasureFinding, Study
from rulelens.experiment.analysis.tradeoff import tradeoff, tradeoff_figure
from rulelens.experiment.analysis.verdict import conclusion, evidence, verdict
from rulelens.experiment.tracking import artifact_names
from rulelens.exports.wording import joined_names

_TEMPLATE_PACKAGE = "rulelens.experiment.analysis"
_CURVES_CAPTION = (
    "Held-out fidelity against length. A curve steps where the method has longer rules in some fold. "
    "Where a curve is at the trivial baseline, a dotted line shows that. Equal curves hide each other."
)


class _MeasureSection(NamedTuple):
    """What the templates show of one finding. LaTeX draws the ``diagram`` itself, and HTML embeds its ``svg``."""

    title: str
    verdict: str
    evidence: str
    diagram: Diagram
    svg: str


class _Plot(NamedTuple):
    """A plot of fidelity against size. HTML embeds the SVG, and LaTeX refers to the PDF file."""

    caption: str
    svg_base64: str
    pdf_path: str


class _EqualLengthSection(NamedTuple):
    """What the templates show of the comparison at equal length. ``panels`` is None for a single data set."""

    table: pd.DataFrame
    caption: str
    notes: list[str]
    curves: _Plot
    panels: _Plot | None
    areas: pd.DataFrame
    finding: _MeasureSection


class _StudySection(NamedTuple):
    """What the templates show of one study."""

    title: str
    conclusion: str
    notes: list[str]
    equal_length: _EqualLengthSection | None
    budgets: str
    ranks: pd.DataFrame
    tradeoff: _Plot | None
    findings: list[_MeasureSection]


def write_report(report: AnalysisReport, folder: Path) -> None:
    """Write every file of a report into an empty folder."""
    (folder / artifact_names.FIGURES).mkdir()
    (folder / artifact_names.TABLES).mkdir()
    styles = method_styles(sorted(report.results["method"].unique()))
    sections = []
    for number, study in enumerate(report.studies, start=1):
        prefix = f"{number}-" if len(report.studies) > 1 else ""
        sections.append(_StudyWriter(study, folder, prefix, styles).write())

    context = {"report": report, "studies": sections, "means": report.mean_tables()}
    documents = {artifact_names.ANALYSIS_PAGE: _html_templates(), artifact_names.ANALYSIS_LATEX: _latex_templates()}
    for name, templates in documents.items():
        document = templates.get_template(name).render(context, ranks_caption=tables.RANKS_CAPTION)
        (folder / name).write_text(document, encoding="utf-8")
    for name, table in _csv_tables(report).items():
        (folder / name).write_text(csv_text(table), encoding="utf-8", newline="")


class _StudyWriter(NamedTuple):
    """Writes a study's figures and tables, under names that start with ``prefix``."""

    study: Study
    folder: Path
    prefix: str
    styles: Styles

    def write(self) -> _StudySection:
        """Write the files, and return the study's section."""
        study = self.study
        return _StudySection(
            title=study.title,
            conclusion=conclusion(study),
            notes=study.notes,
            equal_length=self._write_equal_length(study.equal_length) if study.equal_length else None,
            budgets=tables.budget_caption(study),
            ranks=tables.rank_table(study),
            tradeoff=self._write_tradeoff(),
            findings=[self._write_finding(finding) for finding in study.findings],
        )

    def _write_equal_length(self, equal_length: EqualLength) -> _EqualLengthSection:
        finding = equal_length.finding
        for length in equal_length.curves.lengths:
            name = f"val_fidelity-at-{length}"
            measure = finding.measure._replace(name=name, meaning=f"held-out fidelity within a length of {length}")
            self._write_table(measure, equal_length.curves.at(length)[finding.comparison.methods])

        draw_mean = partial(mean_figure, equal_length, self.styles)
        panels = None
        if len(finding.means) > 1:
            draw_panels = partial(panel_figure, equal_length, self.styles)
            caption = f"The curves on each {equal_length.curves.task_noun}."
            panels = self._write_plot(artifact_names.PANELS_FIGURE, draw_panels, caption)
        return _EqualLengthSection(
            table=tables.length_table(equal_length),
            caption=tables.length_caption(equal_length),
            notes=tables.length_notes(equal_length),
            curves=self._write_plot(artifact_names.CURVES_FIGURE, draw_mean, _CURVES_CAPTION),
            panels=panels,
            areas=tables.task_table(finding),
            finding=self._write_finding(finding),
        )

    def _write_finding(self, finding: MeasureFinding) -> _MeasureSection:
        comparison = finding.comparison
        self._write_table(finding.measure, finding.means[comparison.methods], comparison.mean_ranks.to_dict())
        diagram = draw(finding)
        svg = _html_templates().get_template("diagram.svg").render(diagram=diagram)
        path = self.folder / artifact_names.FIGURES / f"{self.prefix}{finding.measure.name}.svg"
        path.write_text(svg, encoding="utf-8")
        return _MeasureSection(finding.measure.title, " ".join(verdict(finding)), evidence(finding), diagram, svg)

    def _write_table(
        self, measure: Measure, means: pd.DataFrame, mean_ranks: Mapping[str, float] | None = None
    ) -> None:
        """Write a table of tasks and methods as a LaTeX fragment."""
        title = ", ".join(filter(None, [measure.title, measure.scale.unit, self.study.title]))
        template = _latex_templates().get_template("table.tex")
        fragment = template.render(
            title=title, cells=means.map(measure.show), is_best=measure.is_best(means), mean_ranks=mean_ranks
        )
        path = self.folder / artifact_names.TABLES / f"{self.prefix}{measure.name}.tex"
        path.write_text(fragment + "\n", encoding="utf-8")

    def _write_tradeoff(self) -> _Plot | None:
        points = tradeoff(self.study)
        fidelity = self.study.finding("val_fidelity")
        size = self.study.size_finding
        if points.empty or fidelity is None or size is None:
            return None
        unbeaten = joined_names(list(points.index[points["unbeaten"]]))
        caption = (
            f"Fidelity against {size.measure.name}, where a size of 0 is drawn at 1. "
            "The line joins the methods that no other beats on both"
        )
        draw_points = partial(tradeoff_figure, points, fidelity.measure, size.measure, self.styles)
        return self._write_plot(artifact_names.TRADEOFF_FIGURE, draw_points, f"{caption}: {unbeaten}.")

    def _write_plot(self, name: str, draw_figure: Callable[[], Figure], caption: str) -> _Plot:
        path_stem = f"{artifact_names.FIGURES}/{self.prefix}{name}"
        files = picture_files(draw_figure)
        for extension, contents in files.items():
            (self.folder / f"{path_stem}.{extension}").write_bytes(contents)
        return _Plot(caption, base64.b64encode(files["svg"]).decode(), f"{path_stem}.pdf")


def _csv_tables(report: AnalysisReport) -> dict[str, pd.DataFrame]:
    """Return each CSV file's table, by the file's name."""
    rows_by_file: dict[str, list[dict[str, Any]]] = defaultdict(list)
    # Written even if it is empty, so that it replaces that of an earlier analysis.
    rows_by_file[artifact_names.CURVES] = []
    for study in report.studies:
        for finding in study.all_findings:
            key = {"study": study.title, "measure": finding.measure.name}
            rows_by_file[artifact_names.RANKS] += [key | row for row in _rank_rows(finding)]
            rows_by_file[artifact_names.TESTS].append(key | _test_row(finding))
            rows_by_file[artifact_names.PAIRS] += [key | row for row in _pair_rows(finding)]
        if study.equal_length:
            rows_by_file[artifact_names.CURVES] += [
                {"study": study.title} | row for row in _curve_rows(study.equal_length)
            ]
    files = {name: pd.DataFrame(rows) for name, rows in rows_by_file.items()}
    files[artifact_names.SUMMARY] = report.summary.reset_index()
    internal_columns = ["part", "block", "folds", "budget_order", "max_length"]
    files[artifact_names.FOLDS] = report.results.drop(columns=internal_columns)
    return files


def _curve_rows(equal_length: EqualLength) -> Iterator[dict[str, Any]]:
    areas = equal_length.finding.means.stack().to_dict()
    for length in equal_length.curves.lengths:
        for (task, method), fidelity in equal_length.curves.at(length).stack().items():
            yield {
                "task": task,
                "method": method,
                AREA: areas[task, method],
                "length": length,
                "val_fidelity": fidelity,
            }


def _rank_rows(finding: MeasureFinding) -> Iterator[dict[str, Any]]:
    comparison = finding.comparison
    for method, letters in group_letters(comparison).items():
        yield {"method": method, "mean_rank": comparison.mean_ranks[method], "groups": letters}


def _test_row(finding: MeasureFinding) -> dict[str, Any]:
    comparison = finding.comparison
    return {
        "test": comparison.test,
        "blocks": comparison.block_count,
        "alpha": comparison.alpha,
        "p": comparison.p_value,
        **comparison.statistics,
        "verdict": " ".join(verdict(finding)),
    }


def _pair_rows(finding: MeasureFinding) -> Iterator[dict[str, Any]]:
    comparison = finding.comparison
    # Looking up many single cells is far faster in a dict than in a DataFrame.
    p_values = comparison.pair_p_values.to_dict("index")
    beats = comparison.beats.to_dict("index")
    for better, worse in combinations(comparison.methods, 2):
        yield {"better": better, "worse": worse, "p": p_values[better][worse], "significant": beats[better][worse]}


@cache
def _html_templates() -> jinja2.Environment:
    """Return the environment for HTML and SVG."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(_TEMPLATE_PACKAGE),
        trim_blocks=True,
        lstrip_blocks=True,
        autoescape=True,
        finalize=_with_short_floats,
    )


@cache
def _latex_templates() -> jinja2.Environment:
    """Return the environment for LaTeX, whose own braces would be mistaken for Jinja's usual delimiters."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(_TEMPLATE_PACKAGE),
        trim_blocks=True,
        lstrip_blocks=True,
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        finalize=_escaped_for_latex,
    )


def _with_short_floats(value: Any) -> Any:
    """Round a float to one decimal. The only floats that templates print are the coordinates in diagrams."""
    return f"{value:.1f}" if isinstance(value, float) else value


def _escaped_for_latex(value: Any) -> str:
    return latex.escaped(str(_with_short_floats(value)))
