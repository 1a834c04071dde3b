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
    assert listing() == whole - {"rules.html", "model"} | {"notes.txt"}
    assert main(SELECT) == 0
    kept = {"notes.txt", "network.safetensors"}
    assert listing() == {"rules.json", "rules.txt", "report.txt", "evidence.csv", "trials.json"} | kept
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


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (SELECT, "report.txt"),
        (["analyse", "--out", "out"], "report.tex"),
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
