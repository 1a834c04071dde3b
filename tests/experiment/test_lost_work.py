"""No stale result comes back, no data set takes another's place, and a full disk loses nothing."""

import os
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulelens.cli import main
from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.tracking.records import Record

RNG = np.random.default_rng(0)
QUICK = ["folds=2", "consistency_seeds=0", "architecture=8", "extractor=cart"]
OWN_EXTRACTOR = """
from dataclasses import dataclass

from rulelens.extractors.cart import Cart


@dataclass(eq=False, repr=False, kw_only=True)
class Own(Cart):
    def _extract(self, problem, rng, deadline):
        import {name}_helper

        return Cart(max_rules={name}_helper.RULES)._extract(problem, rng, deadline)
"""


def save_table(path, rows=120):
    table = pd.DataFrame(RNG.random((rows, 2)).round(4), columns=["a", "b"])
    Path(path).parent.mkdir(exist_ok=True)
    table.assign(label=table["a"] > table["b"]).to_csv(path, index=False)
    return ["--data", path, "--target", "label"]


@pytest.fixture
def own_extractor(home, monkeypatch, request):
    """Write an extractor and a module that it imports, and return the override and both files."""
    name = request.node.name
    Path(name).mkdir()  # A folder without __init__.py, as people often leave it.
    module, helper = Path(name, "method.py"), Path(f"{name}_helper.py")
    module.write_text(OWN_EXTRACTOR.format(name=name))
    helper.write_text("RULES = 5")
    monkeypatch.syspath_prepend(home.parent)
    return f"extractor._target_={name}.method.Own", module, helper


def test_an_extractors_source_is_part_of_the_job(own_extractor):
    override, *files = own_extractor
    job = compose_job(["dataset=iris", *QUICK, override])
    keys = [JobContext(job).identity.job]
    assert JobContext(job).identity.job == keys[0]
    for file in files:
        file.write_text(file.read_text() + "\nchanged = True")
        keys.append(JobContext(job).identity.job)
    assert len(set(keys)) == 3


def test_an_extractor_that_breaks_a_budget_leaves_no_result(own_extractor, store, capsys):
    assert main(["run", "dataset=iris", *QUICK, own_extractor[0], "extractor.max_rules=2"]) == 2
    assert "rules, but max_rules is 2" in capsys.readouterr().err
    assert not Record.load(store)


def test_force_repeats_a_job_and_the_newer_run_counts(store):
    for options in [], [], ["--force"]:
        assert main(["run", "dataset=iris", *QUICK, "final_fit=false", *options]) == 0
    newer, _ = store.search()
    assert [record.run_id for record in Record.load(store)] == [newer.info.run_id]


def test_a_cached_network_with_a_zeroed_tail_is_trained_again(home):
    job = compose_job(["dataset=iris", *QUICK])
    fold = JobContext(job).fold(0)
    whole = fold.file.read_bytes()
    fold.file.write_bytes(whole[:-200] + bytes(200))
    assert np.array_equal(JobContext(job).fold(0).train.probabilities, fold.train.probabilities)
    assert fold.file.read_bytes()[-200:] == whole[-200:]


def test_files_of_one_name_stay_two_data_sets(home, capsys):
    tables = [save_table("a/train.csv"), save_table("b/train.csv")]
    tune = ["tuning.trials=1", "search_space.width=[4,8]", "training.max_epochs=5"]
    assert main(["tune", *tables[0], *tune]) == 0
    assert main(["run", *tables[1], "architecture=tuned"]) == 2
    assert "run 'rulelens tune' on this data first" in capsys.readouterr().err
    assert main(["tune", *tables[1], *tune]) == 0
    jobs = [compose_job(["architecture=tuned"], {"dataset": {"path": table[1]}}) for table in tables]
    assert [job.architecture.tuned_for for job in jobs] == ["../a/train.csv", "../b/train.csv"]

    for table in tables:
        assert main(["run", "-m", "-j", "1", *table, *QUICK, "final_fit=false", "extractor=cart,c45"]) == 0
    capsys.readouterr()
    assert main(["analyse"]) == 0
    printed = capsys.readouterr().out
    assert "a/train.csv" in printed
    assert "b/train.csv" in printed
    assert "2 data sets" in printed
    assert "several settings" not in printed


@pytest.mark.parametrize("written", ["~/store", "'~/store'", "${oc.env:HOME}/store"])
def test_every_way_to_write_the_home_means_one_folder(home, monkeypatch, written):
    monkeypatch.setenv("HOME", str(home.parent / "user"))
    (home.parent / "user").mkdir()
    home = home.rename(home.parent / "user" / "store")
    (home / "conf" / "architecture").mkdir(parents=True)
    (home / "conf" / "architecture" / "tuned_iris.yaml").write_text("hidden: [3]")
    line = ["dataset=iris", *QUICK, "final_fit=false", "architecture=tuned", f"tracking.home={written}"]
    assert main(["run", "-m", "-j", "1", *line]) == 0
    assert [path.name for path in Path().iterdir()] == ["user"]


def test_any_column_name_can_be_given_a_type(store):
    table = pd.DataFrame({"Region #": RNG.integers(3, size=60), "Region %": RNG.integers(3, size=60), "a//b": 1})
    table.assign(x=RNG.random(60), label=table["Region #"] > 0).to_csv("regions.csv", index=False)
    types = [f"--type={name}=category" for name in table]
    assert main(["run", "--data", "regions.csv", "--target", "label", *types, *QUICK, "final_fit=false"]) == 0
    assert sum(name.startswith("dataset.types.") for name in Record.load(store)[0].params) == 3


@contextmanager
def files_limited_to(size):
    """Make writes fail past a size, as they do on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_under_out_leaves_the_earlier_results(home, capsys):
    first, second = (["run", f"dataset={name}", *QUICK] for name in ("iris", "wine"))
    assert main([*first, "--out", "out"]) == main(second) == 0
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    with files_limited_to(4096):
        assert main([*second, "--out", "out"]) == 2
    error = capsys.readouterr().err
    assert "File too large. The run is intact" in error
    assert "delete" not in error
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("store_exists", [True, False])
def test_a_full_store_is_named_in_one_line(home, capsys, store_exists):
    line = ["run", "dataset=iris", *QUICK, f"tracking.home={home if store_exists else 'new'}"]
    with files_limited_to(50_000):
        assert main(line) == 2
    (error,) = capsys.readouterr().err.splitlines()
    assert "cannot use the MLflow store" in error
    assert main(line) == 0


def test_any_letter_prints_under_a_windows_code_page(home):
    pd.DataFrame({"věk_č": range(0, 80, 2), "label": [0] * 20 + [1] * 20}).to_csv("ages.csv", index=False)
    command = [sys.executable, "-m", "rulelens", "run", "--data", "ages.csv", "--target", "label", *QUICK]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "IF věk_č" in printed.decode()


def test_the_documented_modules_are_there_after_a_plain_import():
    program = "import rulelens; print(rulelens.experiment.serving.save_model.__name__, rulelens.extractors.Cart.name)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "save_model cart\n"


def test_copies_of_a_row_are_not_scored_after_training_on_it(store, capsys):
    table = pd.DataFrame(RNG.random((200, 10)).round(4)).add_prefix("x").assign(label=RNG.integers(2, size=200))
    pd.concat([table] * 5).to_csv("copies.csv", index=False)
    data = ["--data", "copies.csv", "--target", "label"]
    assert main(["run", *data, "extractor=cart", "consistency_seeds=0", "final_fit=false"]) == 0
    assert "repeated: 800 rows" in capsys.readouterr().out
    assert np.mean(Record.load(store)[0].folds["network_val_accuracy"]) < 0.62
    assert main(["tune", *data, "tuning.trials=1"]) == 0
    metrics = {name: value for run in store.search() for name, value in run.data.metrics.items()}
    assert max(metrics["search_accuracy"], metrics["holdout_accuracy"]) < 0.7
