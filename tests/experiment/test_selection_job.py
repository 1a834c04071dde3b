from pathlib import Path

import pandas as pd

import rulelens
from rulelens.cli import main

JOB = ["dataset=tic_tac_toe", "architecture=16", "folds=3"]


def select(capsys, *overrides):
    assert main(["select", *JOB, "--out", "out", *overrides]) == 0
    return capsys.readouterr().out, pd.read_csv("out/evidence.csv", index_col=0)


def test_a_second_race_reuses_the_first(store, capsys):
    printed, first = select(capsys, "methods=[cart,ann_dt]", "max_rules=8")
    rules = Path("out/rules.json").read_bytes()
    assert "Reused" not in printed
    assert Path("out/report.txt").read_text(encoding="utf-8") in printed
    assert printed.index("IF ") < printed.index("always answering") < printed.index("chosen")
    assert rulelens.load("out/rules.json").size.rule_count <= 8
    printed, second = select(capsys, "methods=[cart,ann_dt]", "max_rules=8")
    assert f"{first['folds'].sum()} fits of earlier races" in printed
    pd.testing.assert_frame_equal(first, second)
    assert Path("out/rules.json").read_bytes() == rules
    assert "Reused" not in select(capsys, "methods=[cart]", "max_rules=4")[0]
    newest, _, _ = store.search("tags.`rulelens.kind` = 'selection'")
    assert newest.info.run_name == "cart selected for tic_tac_toe"
    assert newest.data.tags["mlflow.note.content"].startswith(f"Fidelity {newest.data.metrics['val_fidelity']:.1%} at")
    assert (newest.inputs.dataset_inputs[0].dataset.name, len(newest.outputs.model_outputs)) == ("tic_tac_toe", 1)


def test_the_rules_keep_to_a_screen_unless_the_limit_is_lifted(home, capsys):
    for overrides, lengths in ([], range(11, 41)), (["max_length=10"], range(11)), (["max_length=null"], range(41, 99)):
        select(capsys, "methods=[cart]", *overrides)
        assert rulelens.load("out/rules.json").size.length in lengths


def test_a_clear_loser_of_earlier_runs_is_not_raced(home, capsys):
    for method in ("cart", "hypinv"):
        assert main(["run", *JOB, f"extractor={method}", "extractor.max_rules=2"]) == 0
    printed, evidence = select(capsys, "methods=[cart,hypinv]", "max_rules=2")
    assert "2 cross-validated runs" in printed
    assert evidence.loc["cart", ["folds", "outcome"]].tolist() == [
        0,
        "ruled out: clearly behind hypinv in earlier runs",
    ]


def test_an_extractor_setting_is_refused(home, capsys):
    assert main(["select", "extractor.max_rules=8"]) == 2
    assert "max_rules=" in capsys.readouterr().err
