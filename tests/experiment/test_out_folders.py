from pathlib import Path

import pytest

from rulelens.cli import main

JOB = ["dataset=iris", "architecture=8", "folds=2", "training.max_epochs=3"]
RUN = ["run", *JOB, "extractor=cart", "consistency_seeds=0", "--out", "out"]
SELECT = ["select", *JOB, "methods=[cart,c45]", "--out", "out"]

pytestmark = pytest.mark.usefixtures("home")


def listing():
    return {path.name for path in Path("out").iterdir()}


def test_new_rules_leave_no_file_that_describes_the_earlier_ones():
    assert main(RUN) == 0
    whole = listing()
    Path("out/notes.txt").write_text("mine")
    assert main([*RUN, "final_fit=false"]) == 0
    assert listing() == whole - {"model"} | {"notes.txt"}
    assert main(SELECT) == 0
    kept = {"notes.txt", "network.safetensors"}
    assert listing() == {"rules.json", "rules.txt", "rules.html", "report.txt", "evidence.csv", "trials.json"} | kept
    assert main(RUN) == 0
    assert listing() == whole | kept
    assert main([*SELECT, "methods=[no_such_method]"]) == 2
    assert listing() == whole | kept


def test_a_model_folder_of_the_users_own_beside_a_run_stays():
    assert main([*RUN, "final_fit=false"]) == 0
    Path("out/model").mkdir()
    assert main([*RUN, "final_fit=false"]) == 0
    assert main(RUN) == 2
    assert list(Path("out/model").iterdir()) == []


@pytest.mark.parametrize("command", [RUN, [*RUN, "extractor.max_rules=2"], [*RUN, "final_fit=false"], SELECT])
def test_the_users_own_files_inside_the_model_folder_stay(command):
    assert main(RUN) == 0
    own_files = {Path("out/model/Dockerfile"), Path("out/model/data/notes.txt")}
    for file in own_files:
        file.write_text("mine")
    assert main(command) == 0
    assert [file.read_text() for file in own_files] == ["mine", "mine"]
    if command[0] == "run" and "final_fit=false" not in command:
        assert Path("out/model/data/rules.json").read_bytes() == Path("out/rules.json").read_bytes()
    else:
        assert {path for path in Path("out/model").rglob("*") if path.is_file()} == own_files


def test_a_new_analysis_removes_the_earlier_figures_but_not_the_users_own():
    assert main(["run", "-m", "-j", "1", *JOB, "extractor=cart,c45", "final_fit=false"]) == 0
    assert main(["analyse", "--out", "out", "measures=[val_fidelity,term_count]"]) == 0
    Path("out/figures/mine.svg").write_text("mine")
    assert main(["analyse", "--out", "out", "measures=[rule_count]"]) == 0
    assert {path.name for path in Path("out/figures").iterdir()} == {"mine.svg", "rule_count.svg"}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (SELECT, "report.txt"),
        (["analyse", "--out", "out"], "report.tex"),
        (["analyse", "--out", "out"], "figures"),
        (["analyse", "out=out"], "folds.csv"),
        (["run", "-m", *JOB, "extractor=cart,c45", "analyse.out=out"], "summary.csv"),
    ],
)
def test_the_users_own_files_are_refused_before_any_work(command, name, store, capsys):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert main(command) == 2
    assert f"holds '{name}'" in capsys.readouterr().err
    assert Path("out", name).read_text() == "mine"
    assert not store.search(status="")
