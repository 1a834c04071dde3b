from pathlib import Path

from rulelens.cli import main
from rulelens.data.catalogue.builtin import BUILT_IN
from rulelens.experiment.analysis import AnalysisConfig
from rulelens.experiment.config.composition import Composer
from rulelens.extractors import METHODS
from rulelens.extractors.base import Extractor


def swept(experiment):
    """Return the values of each swept key, and a few jobs that have every value between them.

    Composing every combination would take Hydra half a minute.
    """
    composer = Composer("run", [f"experiment={experiment}"])
    axes = {key: values.split(",") for key, values in composer.master().hydra.sweeper.params.items()}
    jobs = []
    for number in range(max(map(len, axes.values()))):
        choices = [f"{key}={values[number % len(values)]}" for key, values in axes.items()]
        narrowed = Composer("run", [f"experiment={experiment}", *choices])
        [(_, job)] = narrowed.jobs(narrowed.expand(narrowed.master()))
        jobs.append(job)
        assert isinstance(job.make_extractor(), Extractor)
    return axes, jobs


def test_every_experiment_is_tested_here():
    assert {path.stem for path in (Path(__file__).parents[3] / "conf/experiment").iterdir()} == {"paper", "quick"}


def test_quick_covers_every_method_on_every_built_in_set():
    axes, _ = swept("quick")
    assert (set(axes["dataset"]), set(axes["extractor"])) == (set(BUILT_IN), set(METHODS))


def test_paper_covers_the_papers_grid():
    axes, jobs = swept("paper")
    assert [len(set(values)) for values in axes.values()] == [2, 2, 5, 10]
    for job in jobs:
        assert (job.dataset.name, job.folds, AnalysisConfig(**job.analyse).blocks) == ("20newsgroups", 10, "fold")


def test_a_sweep_ends_with_its_analysis(home, capsys):
    narrowed = ["dataset=iris,wine", "extractor=cart,c45", "architecture=8", "folds=2"]
    assert main(["run", "experiment=quick", *narrowed, "-j", "1", "--out", "out"]) == 0
    printed = capsys.readouterr().out
    assert "Analysis of 8 runs of 2 methods on 2 data sets" in printed
    assert "averaged over lengths from 8 to 48" in " ".join(printed.split())
    assert "Wilcoxon signed-rank test on 2 data sets" in printed
    assert Path("out/analysis/report.html").is_file()
