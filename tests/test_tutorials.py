import re
from pathlib import Path

import pytest

import rulelens

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Run a tutorial's blocks in an empty folder, and return its variables."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        variables = {}
        for block in re.findall(r"^```python\n(.*?)^```", (DOCS / name).read_text(encoding="utf-8"), re.S | re.M):
            exec(block, variables)
        return variables

    return run


def test_auditing_a_tabular_network(follow):
    done = follow("tutorial-tabular.md")
    rules, changed = done["rules"], done["changed"]
    assert done["result"].fidelity > 0.97 and rules.form == "score"
    assert rules.size.length < done["as_list"].size.length <= 12
    assert rulelens.evaluate(done["as_list"], done["model"], done["X_test"]).fidelity < done["result"].fidelity
    assert len(changed) and (rules.predict(changed) != done["model"].predict(changed)).all()
    assert done["found"].label == "approve" and set(done["found"].change) <= {"income", "debt"}
    assert done["decisions"] == rules.predict(done["X_test"]).tolist()
    assert "Where not to trust" in Path("audit.html").read_text(encoding="utf-8")


def test_explaining_a_text_classifier(follow):
    done = follow("tutorial-text.md")
    rules, tickets = done["rules"], done["tickets"]
    assert re.search(r"delivery.*shipmate \d", rules.to_text(), re.S)
    assert (done["model"].predict(tickets) == "delivery").tolist() == [False, True]
    assert rules.predict(tickets)[1] == "delivery" != done["found"].label
    assert rulelens.load("tickets.json").predict(["My parcel is late"]).tolist() == ["delivery"]
    assert "shipmate" in Path("tickets.html").read_text(encoding="utf-8")
