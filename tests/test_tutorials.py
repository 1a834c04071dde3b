import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sklearn.datasets import load_breast_cancer

import rulelens
from rulelens.cli import main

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


def test_the_readmes_rules_describe_the_network_of_a_default_run(tmp_path, monkeypatch):
    """Another processor may round otherwise and find other rules, so their text is not compared."""
    monkeypatch.chdir(tmp_path)
    shown = re.search(r"^```text\n(.*?)^```", (DOCS.parent / "README.md").read_text(encoding="utf-8"), re.S | re.M)[1]
    assert main(["run", "folds=2", "consistency_seeds=0", "--out", "out"]) == 0
    X = load_breast_cancer(as_frame=True).data
    rules = rulelens.parse(shown, "out/network.safetensors", X)
    assert rulelens.evaluate(rules, "out/network.safetensors", X).fidelity > 0.97
    assert (rules.predict(X) == rulelens.load("out/rules.json").predict(X)).mean() > 0.96


def test_reviewing_a_tabular_network(follow):
    """Each paragraph below checks what one section of the tutorial says."""
    done = follow("tutorial-tabular.md")
    model, X = done["model"], done["X_test"]

    def columns_of(rules):
        return set(rules.feature_values(X).columns)

    def is_declined(rows):
        return model.predict_proba(rows)[:, 1] >= 0.3

    rules, audit = done["rules"], done["audit"]
    assert rules.form == "score" and columns_of(rules) == {"income", "debt", "job"}
    assert "job = student" in rules.to_text()
    assert audit.evaluation.fidelity > 0.9 and audit.evaluation.baseline_fidelity < 0.6

    changed = (is_declined(X.assign(sex="female")) != is_declined(X.assign(sex="male"))).mean()
    assert audit.reliance.sensitive[0].changed == pytest.approx(changed) and changed > 0.1
    assert "guessed from hours" in str(audit.reliance)
    assert "Changing only sex" in Path("review.html").read_text(encoding="utf-8")

    steered, breaks = done["steered"], done["steered_audit"].monotone
    assert steered.form == "score" and columns_of(steered) == {"income", "debt", "job", "hours"}
    assert steered.exclusion_cost.loss > 0 and "points of fidelity" in str(steered)
    assert breaks.loc["debt", "labels"] == ("decline", "approve")

    edited = done["edited"]
    assert columns_of(edited) == {"income", "debt", "job"} and not edited.excluded and not edited.monotone
    assert rulelens.evaluate(edited, model, X).fidelity < done["steered_audit"].evaluation.fidelity
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("loans", database)
        decided = database.execute(f"SELECT {Path('signed.sql').read_text(encoding='utf-8')} FROM loans").fetchall()
    assert [label for (label,) in decided] == rulelens.load("signed.json").predict(X).tolist()

    declined, found = done["declined"], done["found"]
    assert declined.index.equals(X.index[is_declined(X)])
    assert "sex is female" in declined["reasons"].head().explode().tolist()
    assert found.confirmed and not is_declined(found.row)[0] and set(found.change) <= {"income", "debt"}

    declining = done["drift"].moved.set_index("label").loc["decline"]
    assert declining["coverage_moved"] and declining["coverage"] > declining["coverage_before"]
    comparison, X_new = done["comparison"], done["X_new"]
    is_declined_now = done["new_model"].predict_proba(X_new)[:, 1] >= 0.3
    assert (is_declined_now & ~is_declined(X_new)).mean() > comparison.changed / 2
    is_marked = comparison.rules.predict(X_new) == "approve -> decline"
    assert (X_new["job"][is_marked] == "self-employed").mean() > 0.9


def test_explaining_a_text_classifier(follow):
    done = follow("tutorial-text.md")
    rules, tickets = done["rules"], done["tickets"]
    assert re.search(r"delivery.*shipmate \d", rules.to_text(), re.S)
    assert (done["model"].predict(tickets) == "delivery").tolist() == [False, True]
    assert rules.predict(tickets)[1] == "delivery" != done["found"].label
    assert rulelens.load("tickets.json").predict(["My parcel is late"]).tolist() == ["delivery"]
    assert "shipmate" in Path("tickets.html").read_text(encoding="utf-8")


def test_a_network_that_predicts_a_number(follow, capsys):
    """Each paragraph below checks what one section of the tutorial says."""
    done = follow("tutorial-numbers.md")
    model, X, rules, palace = done["model"], done["X_test"], done["rules"], done["palace"]

    assert rules.form == "score" and rules.target == "price"
    assert re.search(r"\+\d+ +district = centre", rules.to_text())
    assert re.search(r"per unit of area (above|below) 1[456]\d", rules.to_text())
    assert rules.predict(palace).item() == rules.graph.bounds.high < model.predict(palace).item()
    assert rules.curve.set_index("length").loc[1, "fidelity"] > 0.5

    assert min(done["evaluation"].fidelity, done["evaluation"].accuracy) > 0.97
    younger_price, older_price = done["audit"].monotone.loc["age", "labels"]
    assert younger_price < older_price
    assert "House prices" in Path("prices.html").read_text(encoding="utf-8")

    steered, edited = done["steered"], done["edited"]
    assert "seller" not in steered.feature_values(X) and "of R²" in steered.to_text()
    assert (steered.predict(X.assign(age=X["age"] + 20)) <= steered.predict(X)).all()

    discounted = steered.evaluator.unbounded_numbers(steered.encode(X)) - 10_000 * (X["district"] == "south")
    assert edited.predict(X) == pytest.approx(discounted.clip(steered.graph.bounds.low, 450_000).tolist())
    assert edited.target == "price" and not edited.excluded and not edited.monotone
    gaps = [rulelens.evaluate(candidate, model, X).mean_gap for candidate in (rules, steered, edited)]
    assert gaps == sorted(gaps)
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("houses", database)
        valued = database.execute(f"SELECT {Path('valuation.sql').read_text(encoding='utf-8')} FROM houses").fetchall()
    assert [price for (price,) in valued] == pytest.approx(rulelens.load("valuation.json").predict(X), rel=1e-9)

    explained = done["explained"]
    assert explained["label"].tolist() == pytest.approx(model.predict(X.head(3)))
    assert explained["reasons"].explode().str.contains("(?:raises|lowers) price by").all()

    chances = done["chances"]
    assert set(chances.feature_values(X).columns) == {"area", "district"}
    assert 0 <= chances.graph.bounds.low < chances.graph.bounds.high <= 1
    assert chances.predict(X) == pytest.approx(done["classifier"].predict_proba(X)[:, 0], abs=0.3)

    capsys.readouterr()
    command = re.search(r"^```bash\nrulelens (.*)", (DOCS / "tutorial-numbers.md").read_text(encoding="utf-8"), re.M)
    assert main([*command[1].split(), "folds=2", "consistency_seeds=0", "extractor=cart"]) == 0
    printed = capsys.readouterr().out
    assert "regression" in printed.splitlines()[0]
    assert {"rules.txt", "rules.json", "rules.html"} <= {path.name for path in Path("results").iterdir()}
    read_back = rulelens.parse(printed, "results/network.safetensors", done["X_train"])
    assert read_back.to_text() == rulelens.load("results/rules.json").to_text()
