"""A report as files: HTML, CSV, LaTeX and pictures."""

import base64
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from rulelens._core.safe_csv import csv_text
from rulelens.experiment.analysis.diagram import draw, letters
from rulelens.experiment.analysis.report import RANKS_CAPTION, Report, rank_table
from rulelens.experiment.analysis.tradeoff import plot, tradeoff
from rulelens.experiment.analysis.verdict import evidence, listed, verdict

_TEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After a row's end they would be its options.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "–": "--", "χ": r"$\chi$", "²": "$^2$", "\n": " "}
)


def write(report: Report, folder: Path) -> None:
    """Write every file of the report into an empty folder."""
    (folder / "figures").mkdir()
    studies = []
    for number, study in enumerate(report.studies, 1):
        prefix = f"figures/{number}-" if len(report.studies) > 1 else "figures/"
        diagrams = [draw(finding) for finding in study.findings]
        svgs = [_render("diagram.svg", diagram=diagram) for diagram in diagrams]
        for finding, svg in zip(study.findings, svgs, strict=True):
            (folder / f"{prefix}{finding.measure.name}.svg").write_text(svg, encoding="utf-8")
        picture: dict[str, str] = {}
        if len(points := tradeoff(study)):
            pictures = plot(points)
            for kind, content in pictures.items():
                (folder / f"{prefix}fidelity-size.{kind}").write_bytes(content)
            picture = {
                "svg": base64.b64encode(pictures["svg"]).decode(),
                "pdf": f"{prefix}fidelity-size.pdf",
                "caption": "Fidelity against size. The line joins the methods that no other beats on both: "
                f"{listed(list(points.index[points['unbeaten']]))}.",
            }
        findings = [
            {"title": f.measure.title, "verdict": " ".join(verdict(f)), "evidence": evidence(f), "diagram": d, "svg": s}
            for f, d, s in zip(study.findings, diagrams, svgs, strict=True)
        ]
        studies.append(vars(study) | {"findings": findings, "ranks": rank_table(study), "picture": picture})
    for name in ("report.html", "report.tex"):
        page = _render(name, report=report, studies=studies, ranks_caption=RANKS_CAPTION)
        (folder / name).write_text(page, encoding="utf-8")
    for name, table in _tables(report):
        (folder / f"{name}.csv").write_text(csv_text(table), encoding="utf-8", newline="")


def _tables(report: Report) -> Iterator[tuple[str, pd.DataFrame]]:
    ranks, tests, pairs = [], [], []
    for study in report.studies:
        for finding in study.findings:
            result, place = finding.comparison, {"study": study.title, "measure": finding.measure.name}
            ranks += [
                place | {"method": method, "mean_rank": result.mean_ranks[method], "groups": mark}
                for method, mark in letters(result).items()
            ]
            facts = {"test": result.test, "blocks": result.block_count, "alpha": result.alpha, "p": result.p_value}
            tests.append(place | facts | result.statistics | {"verdict": " ".join(verdict(finding))})
            p, beats = result.pair_p_values.to_dict("index"), result.beats.to_dict("index")
            pairs += [
                place | {"better": a, "worse": b, "p": p[a][b], "significant": beats[a][b]}
                for a, b in combinations(result.methods, 2)
            ]
    yield "summary", report.summary.reset_index()
    yield "folds", report.results.drop(columns=["part", "block", "folds"])
    yield from (("ranks", pd.DataFrame(ranks)), ("tests", pd.DataFrame(tests)), ("pairs", pd.DataFrame(pairs)))


def _render(name: str, **values: Any) -> str:
    return _environment(name.endswith(".tex")).get_template(name).render(values)


@cache
def _environment(is_tex: bool) -> jinja2.Environment:
    options: dict[str, Any] = {"autoescape": True, "finalize": _shorten}
    if is_tex:
        marks = ("block_start", "block_end", "variable_start", "variable_end", "comment_start", "comment_end")
        options = dict(zip((f"{mark}_string" for mark in marks), ("<%", "%>", "<<", ">>", "<#", "#>"), strict=True))
        options["finalize"] = lambda value: str(_shorten(value)).translate(_TEX)
    return jinja2.Environment(loader=jinja2.PackageLoader(__package__), trim_blocks=True, lstrip_blocks=True, **options)


def _shorten(value: Any) -> Any:
    return f"{value:.1f}" if isinstance(value, float) else value
