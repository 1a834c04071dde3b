"""Other people's methods in configs and sweeps."""

import re
import subprocess
import sys

import pytest

import rulelens
from rulelens.cli import main
from rulelens.errors import BudgetError
from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.config.type_checking import typed_extractor
from rulelens.experiment.jobs.extraction import run_job
from rulelens.extractors.outside import guard

QUICK = ["dataset=iris", "folds=2", "architecture=8", "consistency_seeds=0", "final_fit=false"]


def test_an_installed_method_that_hangs_crashes_or_returns_nonsense_fails_only_its_own_job(
    installed_methods, store, capsys, monkeypatch
):
    # Only the job that hangs has a limit, so the others pass however slow the machine is.
    monkeypatch.setattr(guard, "_LATE_SECONDS", 0.05)
    job = ["run", *QUICK, "extractor=halves"]
    assert main(job) == 0  # This trains the networks, so the workers need no torch.
    with pytest.raises(BudgetError, match="Halves overran its time"):
        run_job(compose_job([*job[1:], "extractor.act=hang", "extractor.time_limit=0"]))

    assert main([*job, "-m", "-j", "1", "extractor.act=nonsense,more,abort"]) == 1
    printed = " ".join(capsys.readouterr().out.split())
    assert "3 jobs: 2 failed, 1 finished" in printed
    assert re.search(r"#2 iris 8 halves: its worker died twice: Fatal Python error: .* in find_rules", printed)
    assert "'no such column': there is no such column" in printed


@pytest.mark.parametrize(
    "overrides",
    [
        ["extractor=broken"],
        ["extractor._target_=their_methods.broken.Broken"],
        ["extractor=figs", "extractor.estimator._target_=their_methods.broken.Broken"],
    ],
)
def test_a_failed_import_shows_its_cause(installed_methods, overrides):
    with pytest.raises(rulelens.InputError, match=r"cannot be imported: ModuleNotFoundError: .*'absent_library'"):
        compose_job(overrides)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("numpy", "'numpy', which is not a subclass"),
        ("sklearn.tree.DecisionTreeClassifier", "as the estimator of a Surrogate"),
        ("rulelens.extractors.Method", "which does not define find_rules"),
        ("rulelens.extractors.Surrogate", "no default for 'estimator'; set extractor.estimator"),
    ],
)
def test_a_target_that_makes_no_method_is_refused_before_any_job(target, cause):
    with pytest.raises(rulelens.InputError, match=cause):
        typed_extractor({"_target_": target})


def test_a_stock_learners_own_settings_can_be_overridden():
    extractor = compose_job(["extractor=sklearn_tree", "extractor.estimator.max_depth=2"]).make_extractor()
    assert (type(extractor.estimator).__name__, extractor.estimator.max_depth) == ("DecisionTreeClassifier", 2)


def test_a_worker_that_is_stuck_in_compiled_code_ends_and_leaves_the_cause(tmp_path):
    script = """
import pathlib, sys
from rulelens._core.deadline import Deadline
from rulelens.extractors.outside import guard
guard._LATE_SECONDS = guard._STUCK_SECONDS = 0.1
with guard.logging_fatal_errors(pathlib.Path(sys.argv[1])):
    guard.guarded("Stuck", lambda: sum(range(10**15)), None, Deadline(0))
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "log"], timeout=300).returncode == 1
    assert "overran its time_limit in compiled code" in guard.fatal_error(tmp_path / "log")
