import shutil
import subprocess
from itertools import combinations
from xml.etree import ElementTree

import pandas as pd
import pytest

from rulelens.experiment.analysis import AnalysisConfig
from rulelens.experiment.analysis.diagram import draw
from rulelens.experiment.analysis.job import compare
from rulelens.experiment.analysis.report_files import write_report

HOSTILE = r"=<script>$a_b$ & \input{x} 100% [ž]"


@pytest.fixture
def written(record, tmp_path):
    levels = {HOSTILE: 0.9, "[b]": 0.8, "_c": 0.7}
    records = [record(name, method, level) for name in (HOSTILE, "*", "z") for method, level in levels.items()]
    write_report(compare(records, AnalysisConfig()), tmp_path)
    return tmp_path


def test_names_stay_text(written):
    assert "<script>" not in (written / "report.html").read_text(encoding="utf-8")
    assert r"\input{" not in (written / "report.tex").read_text(encoding="utf-8")
    for name in ("val_fidelity", "fidelity-size"):
        text = "".join(ElementTree.parse(written / "figures" / f"{name}.svg").getroot().itertext())
        assert HOSTILE in text and "_c" in text
    ranks = pd.read_csv(written / "ranks.csv").query("measure == 'val_fidelity'")
    assert ranks[["method", "mean_rank"]].to_numpy().tolist() == [[f"'{HOSTILE}", 1], ["[b]", 2], ["_c", 3]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles(written):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "report.tex"]
    assert subprocess.run(command, cwd=written, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("settings", [{}, {"blocks": "fold"}, {"datasets": ["set0"]}, {"methods": ["small", "large"]}])
def test_a_bar_joins_two_methods_exactly_when_neither_is_better(grid, settings):
    for finding in compare(grid, AnalysisConfig(**settings)).studies[0].findings:
        diagram, comparison = draw(finding), finding.comparison
        stems = [line.x for line in diagram.lines if line.height > 8]
        assert stems == sorted(stems)
        x = dict(zip(comparison.methods, stems, strict=True))
        bars = [line for line in diagram.lines if line.heavy]
        for a, b in combinations(comparison.methods, 2):
            joined = any({(x[a], bar.y), (x[b], bar.y)} <= set(diagram.dots) for bar in bars)
            assert joined != comparison.beats.loc[a, b]
