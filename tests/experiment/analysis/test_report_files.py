import shutil
import subprocess
import warnings
from itertools import combinations
from xml.etree import ElementTree

import pandas as pd
import pytest

from rulelens.experiment.analysis import AnalysisConfig
from rulelens.experiment.analysis.diagram import draw
from rulelens.experiment.analysis.job import compare
from rulelens.experiment.analysis.report_files import write_report

HOSTILE = r"=<script>$a_b$ & \input{x} 100% [ž] --ą^^5c !`"


@pytest.fixture(scope="module")
def written(record, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    levels = {HOSTILE: 0.9, "[b]": 0.8, "_c": 0.7}
    records = [
        record(name, method, level, noise=0)
        for name in (HOSTILE, "*", 'z"\n中\x07')
        for method, level in levels.items()
    ]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        write_report(compare(records, AnalysisConfig()), folder)
    return folder


def test_names_stay_text(written):
    assert "<script>" not in (written / "report.html").read_text(encoding="utf-8")
    assert r"\input{" not in (written / "report.tex").read_text(encoding="utf-8")
    for name in ("val_fidelity", "fidelity-size", "curves", "curves-by-data-set"):
        text = "".join(ElementTree.parse(written / "figures" / f"{name}.svg").getroot().itertext())
        assert HOSTILE in text and "_c" in text
    ranks = pd.read_csv(written / "ranks.csv").query("measure == 'val_fidelity'")
    assert ranks[["method", "mean_rank"]].to_numpy().tolist() == [[f"'{HOSTILE}", 1], ["[b]", 2], ["_c", 3]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("document", ["report.tex", "paper.tex"])
def test_the_report_compiles_and_so_do_the_fragments_without_any_package(written, document):
    inputs = [rf"\input{{tables/{path.name}}}\par" for path in (written / "tables").iterdir()]
    assert len(inputs) == 4 + 1 + 5  # The measures, the area and the lengths.
    paper = [r"\documentclass{article}\begin{document}", *inputs, r"\end{document}"]
    (written / "paper.tex").write_text("\n".join(paper))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", document]
    finished = subprocess.run(command, cwd=written, capture_output=True, text=True, errors="replace", check=False)
    assert finished.returncode == 0, finished.stdout


def test_a_fragment_has_a_row_for_each_data_set_with_its_best_in_bold(written):
    lines = (written / "tables" / "val_fidelity-at-10.tex").read_text(encoding="utf-8").splitlines()
    assert lines[4].endswith(r" & {[}b{]} & \_c \\")
    assert r"{*} & \textbf{90.0} & 80.0 & 70.0 \\" in lines
    assert r"Mean rank & 1.00 & 2.00 & 3.00 \\" in (written / "tables" / "fidelity_area.tex").read_text("utf-8")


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
