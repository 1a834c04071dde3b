"""An analysis as files: HTML, LaTeX, CSV and pictures."""

import base64
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from rulelens._core.safe_csv import csv_text
from rulelens.experiment.analysis.diagram import Diagram, draw, group_letters
from rulelens.experiment.analysis.report import RANKS_CAPTION, AnalysisReport, rank_table
from rulelens.experiment.analysis.studies import MeasureFinding, Study
from rulelens.experiment.analysis.tradeoff import plot, tradeoff
from rulelens.experiment.analysis.verdict import evidence, verdict
from rulelens.exports.wording import joined_names

_TEMPLATE_PACKAGE = "rulelens.experiment.analysis"
_FIGURES_FOLDER = "figures"

_LATEX_ESCAPES = str.maketrans(
    {
        "#": r"\#",
        "$": r"\$",
        "%": r"\%",
        "&": r"\&",
        "_": r"\_",
        "{": r"\{",
        "}": r"\}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "\n": " ",
        # At the start of a table's row, these would be read as options of the line break before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        # The signs in our own sentences and tables.
        "±": r"$\pm$",
        "–": "--",
        "χ": r"$\chi$",
        "²": "$^2$",
    }
)


class _MeasureSection(NamedTuple):
    """What the templates show of one finding. LaTeX draws the ``diagram`` itself, and HTML embeds its ``svg``."""

    title: str
    verdict: str
    evidence: str
    diagram: Diagram
    svg: str


class _TradeoffFigure(NamedTuple):
    """The plot of fidelity against size. HTML embeds the SVG, and LaTeX refers to the PDF file."""

    caption: str
    svg_base64: str
    pdf_path: str


class _StudySection(NamedTuple):
    """What the templates show of one study."""

    title: str
    notes: list[str]
    ranks: pd.DataFrame
    tradeoff: _TradeoffFigure | None
    findings: list[_MeasureSection]


def write_report(report: AnalysisReport, folder: Path) -> None:
    """Write every file of a report into an empty folder."""
    (folder / _FIGURES_FOLDER).mkdir()
    sections = []
    for number, study in enumerate(report.studies, start=1):
        prefix = f"{_FIGURES_FOLDER}/{number}-" if len(report.studies) > 1 else f"{_FIGURES_FOLDER}/"
        findings = [_write_diagram(finding, folder, prefix) for finding in study.findings]
        tradeoff_figure = _write_tradeoff(study, folder, prefix)
        sections.append(_StudySection(study.title, study.notes, rank_table(study), tradeoff_figure, findings))

    for name, templates in [("report.html", _html_templates()), ("report.tex", _latex_templates())]:
        document = templates.get_template(name).render(report=report, studies=sections, ranks_caption=RANKS_CAPTION)
        (folder / name).write_text(document, encoding="utf-8")
    for name, table in _csv_tables(report).items():
        (folder / name).write_text(csv_text(table), encoding="utf-8", newline="")


def _write_diagram(finding: MeasureFinding, folder: Path, prefix: str) -> _MeasureSection:
    """Write a finding's diagram under a path that starts with ``prefix``, and return the finding's section."""
    diagram = draw(finding)
    svg = _html_templates().get_template("diagram.svg").render(diagram=diagram)
    (folder / f"{prefix}{finding.measure.name}.svg").write_text(svg, encoding="utf-8")
    return _MeasureSection(finding.measure.title, " ".join(verdict(finding)), evidence(finding), diagram, svg)


def _write_tradeoff(study: Study, folder: Path, prefix: str) -> _TradeoffFigure | None:
    """Write the plot of fidelity against size under paths that start with ``prefix``, if the study has both."""
    points = tradeoff(study)
    if points.empty or study.size_finding is None:
        return None
    size_name = study.size_finding.measure.name
    path_stem = f"{prefix}fidelity-size"
    files = plot(points, size_name)
    for extension, contents in files.items():
        (folder / f"{path_stem}.{extension}").write_bytes(contents)
    unbeaten = joined_names(list(points.index[points["unbeaten"]]))
    return _TradeoffFigure(
        caption=f"Fidelity against {size_name}. The line joins the methods that no other beats on both: {unbeaten}.",
        svg_base64=base64.b64encode(files["svg"]).decode(),
        pdf_path=f"{path_stem}.pdf",
    )


def _csv_tables(report: AnalysisReport) -> dict[str, pd.DataFrame]:
    """Return each CSV file's table, by the file's name."""
    rows_by_file: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for study in report.studies:
        for finding in study.findings:
            key = {"study": study.title, "measure": finding.measure.name}
            rows_by_file["ranks.csv"] += [key | row for row in _rank_rows(finding)]
            rows_by_file["tests.csv"].append(key | _test_row(finding))
            rows_by_file["pairs.csv"] += [key | row for row in _pair_rows(finding)]
    tables = {name: pd.DataFrame(rows) for name, rows in rows_by_file.items()}
    tables["summary.csv"] = report.summary.reset_index()
    tables["folds.csv"] = report.results.drop(columns=["part", "block", "folds"])
    return tables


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
    return str(_with_short_floats(value)).translate(_LATEX_ESCAPES)
