"""An edited rules file runs as edited, and shows no figure that was measured on other rules."""

import json

import numpy as np
import pytest

import rulelens


def saved(document, tmp_path, **options):
    (tmp_path / "rules.json").write_text(json.dumps(document, **options))
    return rulelens.load(tmp_path / "rules.json")


def lower_the_income(document):
    document["nodes"][3]["test"]["above"] = 3000


def swap_the_classes(document):
    document["classes"].reverse()


def drop_the_last_rules(document):
    document["nodes"][2:] = [{"label": 1, "proven": True}]


@pytest.mark.parametrize(
    ("edit", "answers"),
    [(lower_the_income, "nnnynnyy"), (swap_the_classes, "yyynyyny"), (drop_the_last_rules, "nyyynyyy")],
)
def test_edited_rules_run_as_edited_without_their_old_figures(loans, tmp_path, edit, answers):
    original, X = loans
    edit(document := json.loads(original.to_json()))
    rules = saved(document, tmp_path)
    assert "".join(label[0] for label in rules.predict(X)) == answers
    assert rules.classes_[rules.predict_proba(X).argmax(axis=1)].tolist() == rules.predict(X).tolist()
    assert rules.to_frame()[["coverage", "confidence"]].isna().all(axis=None)
    assert "were edited" in rules.to_text()
    assert "were edited" in rules.to_html()
    for text in rules.to_text(), rules.to_dot(), rules.to_html().partition("<body>")[2].replace("95%", ""):
        assert "% of rows" not in text
        assert "covers" not in text
        assert "proven" not in text
        assert "nan%" not in text
    assert not saved(json.loads(rules.to_json()), tmp_path).support.is_known

    evaluation = rulelens.evaluate(rules, lambda rows: np.where(rows["age"] > 40, "yes", "no"), X)
    assert f"of the {len(X)} evaluation rows" in rules.to_html(evaluation)


def test_a_file_that_was_only_reformatted_keeps_its_figures(loans, tmp_path):
    rules = saved(json.loads(loans[0].to_json()), tmp_path, indent=2, sort_keys=True, ensure_ascii=False)
    assert rules.to_text() == loans[0].to_text()
