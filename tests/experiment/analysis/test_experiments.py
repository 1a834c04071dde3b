from itertools import product
from pathlib import Path

from rulelens.cli import main
from rulelens.data.catalogue.builtin import BUILT_IN
from rulelens.experiment.analysis import AnalysisConfig
from rulelens.experiment.config.composition import Composer
from rulelens.experiment.config.job_settings import Job
from rulelens.extractors import METHODS
from rulelens.extractors.base import Extractor


def swept(experiment, *overrides):
    composer = Composer("run", [f"experiment={experiment}", *overrides])
    jobs = composer.expand(composer.master())
    for lines in (jobs[0], jobs[-1]):
        assert isinstance(composer.settings(Job, lines).make_extractor(), Extractor)
    return composer, [dict(line.split("=") for line in lines) for lines in jobs]


def test_every_experiment_is_tested_here():
    assert {path.stem for path in (Path(__file__).parents[3] / "conf/experiment").iterdir()} == {"paper", "quick"}


def test_quick_covers_every_method_on_every_built_in_set():
    _, jobs = swept("quick", "extractor.max_length=8")
    assert {(job["dataset"], job["extractor"]) for job in jobs} == set(product(BUILT_IN, METHODS))


def test_paper_covers_the_papers_grid():
    composer, jobs = swept("paper")
    assert len(jobs) == 2 * 2 * 5 * 9
    for settings in jobs[:9]:
        job = composer.settings(Job, [f"{key}={value}" for key, value in settings.items()])
        assert (job.dataset.name, job.folds, AnalysisConfig(**job.analyse).blocks) == ("20newsgroups", 10, "fold")


def test_a_sweep_ends_with_its_analysis(home, capsys):
    narrowed = ["dataset=iris,wine", "extractor=cart,c45", "architecture=8", "folds=2"]
    assert main(["run", "experiment=quick", *narrowed, "-j", "1", "--out", "out"]) == 0
    printed = capsys.readouterr().out
    assert "Analysis of 8 runs of 2 methods on 2 data sets" in printed
    assert "averaged over lengths from 8 to 48" in printed
    assert "Wilcoxon signed-rank test on 2 data sets" in printed
    assert Path("out/analysis/report.html").is_file()
