"""The commands on networks that predict a number."""

import io
import re
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score

import rulelens
from rulelens.cli import main
from rulelens.experiment.config.composition import compose_job
from rulelens.experiment.jobs.context import JobContext
from rulelens.experiment.jobs.cross_validation import score
from rulelens.experiment.tracking.records import Record

QUICK = ["extractor=cart", "extractor.max_rules=4", "folds=2", "consistency_seeds=0"]
DATA = ["--data", "houses.csv", "--columns", "area,age"]
PROBABILITY = ["--model", "classifier.skops", "--output", "number", "--target", "sold"]
CLASS_WORDS = re.compile(r"class|label|agree", re.IGNORECASE)


@pytest.fixture
def houses(home):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.integers(30, 200, 120), "age": rng.integers(0, 80, 120)})
    skops.io.dump(LinearRegression().fit(table, 2000 * table["area"] - 500 * table["age"]), "regressor.skops")
    sold = np.where(table["area"] + rng.normal(0, 30, 120) > 100, "yes", "no")
    skops.io.dump(LogisticRegression().fit(table, (sold == "yes").astype(int)), "classifier.skops")
    table["guess"] = 2000.0 * table["area"] - 500 * table["age"] + 0.5
    table["price"] = table["guess"] + rng.normal(0, 9000, 120).round()
    table = table.assign(sold=sold, rooms=table["area"] // 50, weight=rng.integers(1, 4, 120), street=table.index % 9)
    table.to_csv("houses.csv", index=False)
    return table


def test_a_price_is_learnt_explained_stored_served_and_predicted(houses, store, capsys):
    Path("out").mkdir()
    for name in ("rules.json", "folds.csv", "classes.csv"):  # As an earlier classification leaves them.
        Path("out", name).touch()
    command = ["run", *DATA, "--target", "price", *QUICK, "architecture=8", "--out", "out"]
    for _ in ("computed", "reused"):
        assert main(command) == 0
        printed = capsys.readouterr().out
        assert Path("out/report.txt").read_text(encoding="utf-8") in printed
    (record,) = Record.load(store)
    assert (record.task, "regression" in printed, CLASS_WORDS.search(printed)) == ("regression", True, None)
    assert re.search(rf"Fidelity \(R²\) +{np.mean(record.folds['val_fidelity']):.3f} ± ", printed)
    assert min(record.folds["network_val_accuracy"]) > 0.9
    assert not Path("out/classes.csv").exists()

    rules = rulelens.load("out/rules.json")
    assert rules.target == "price"
    served = mlflow.pyfunc.load_model("out/model")
    assert served.metadata.get_output_schema().input_types()[0].name == "double"
    assert np.array_equal(served.predict(houses), rules.predict(houses))
    assert main(["predict", "out/rules.json", "houses.csv"]) == 0
    answers = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert answers.columns.tolist() == ["prediction", "rule_number", "rule", "formula"]
    assert answers["prediction"].tolist() == answers["formula"].tolist() == pytest.approx(rules.predict(houses))
    assert served.predict(houses, params={"explain": True})["rule"].tolist() == answers["rule"].tolist()


def test_a_folds_figures_are_those_of_scikit_learn(houses):
    data = {"path": "houses.csv", "columns": ["area", "age"], "target": "price", "weight": "weight", "group": "street"}
    job = compose_job(
        [*QUICK, "extractor=ann_dt", "consistency_seeds=1"], {"dataset": data, "model": "regressor.skops"}
    )
    context = JobContext(job)
    fold = context.fold(0)
    found = score(job, fold)
    train, held = (houses.iloc[rows] for rows in context.splits[0])
    assert set(train["street"]).isdisjoint(held["street"])
    held = held.loc[held.index.repeat(held["weight"])]
    answers = found.rules.predict(held)
    other_seed = job.make_extractor(1).fit_problem(fold.train).rules_.predict(held)
    network = held["guess"] - 0.5
    expected = {
        "val_fidelity": r2_score(network, answers),
        "val_mean_gap": (network - answers).abs().mean(),
        "val_p95_gap": np.quantile((network - answers).abs(), 0.95, method="inverted_cdf"),
        "val_accuracy": r2_score(held["price"], answers),
        "val_mean_error": (held["price"] - answers).abs().mean(),
        "network_val_accuracy": r2_score(held["price"], network),
        "network_val_mean_error": (held["price"] - network).abs().mean(),
        "consistency": (r2_score(answers, other_seed) + r2_score(other_seed, answers)) / 2,
    }
    assert {name: found.measures[name] for name in expected} == pytest.approx(expected)
    assert {"baseline_fidelity", "worst_class_fidelity", "group_val_accuracy"}.isdisjoint(found.measures)


@pytest.mark.parametrize(
    ("options", "target", "words"),
    [
        (["--model", "regressor.skops", "--exclude", "age"], "prediction", "age"),
        (["--predictions", "guess", "--output", "number", "--target", "price"], "price", "Mean error"),
        ([*PROBABILITY, "--classes", "no,yes"], "probability of yes", "Accuracy"),
        (
            ["--target", "sold", "--output", "number", "--label", "no", "architecture=2"],
            "probability of no",
            "Mean gap",
        ),
    ],
)
def test_any_models_number_is_explained(houses, store, capsys, options, target, words):
    assert main(["run", *DATA, *options, *QUICK, "--out", "out"]) == 0
    (record,) = Record.load(store)
    assert (record.task, rulelens.load("out/rules.json").target) == ("regression", target)
    assert min(record.folds["val_fidelity"]) > 0.8
    assert words in capsys.readouterr().out.partition("Cross-validated")[2]


def test_select_races_the_methods_that_take_numbers(houses, store, capsys):
    options = ["--model", "regressor.skops", "--target", "price", "methods=[cart,ann_dt]", "max_rules=4"]
    assert main(["select", *DATA, *options, "--out", "out"]) == 0
    (run,) = store.search()
    assert run.data.tags["rulelens.task"] == "regression"
    assert re.search(rf"Fidelity \(R²\) +{run.data.metrics['val_fidelity']:.3f} ", capsys.readouterr().out)
    assert rulelens.load("out/rules.json").target == "price"


def test_the_two_tasks_share_no_problem_and_no_network(houses):
    contexts = []
    for task in ("classification", "regression"):
        data = {"path": "houses.csv", "columns": ["area"], "target": "rooms", "task": task}
        contexts.append(JobContext(compose_job([*QUICK, "architecture=2", "training.max_epochs=1"], {"dataset": data})))
    of_classes, of_number = (context.fold(None) for context in contexts)
    assert contexts[0].identity.problem != contexts[1].identity.problem
    assert of_classes.file != of_number.file
    assert (of_classes.train.gives_number, of_number.train.gives_number) == (False, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "price", "--threshold", "0.5"], "the target 'price' is a number"),
        (["--target", "price", "extractor=cn2"], "cn2"),
        (["--target", "price", "--model", "classifier.skops"], "read as the classes 0, 1; give --output number"),
        (PROBABILITY, "the probability of its class 1, but the target has 'no', 'yes'; name the model's classes"),
        (["--target", "rooms", "--model", "regressor.skops"], "give --task regression"),
    ],
)
def test_a_mix_of_the_tasks_is_refused_before_any_training(houses, store, home, capsys, options, message):
    assert main(["run", *DATA, *QUICK, *options]) == 2
    assert message in capsys.readouterr().err
    assert not store.search()
    assert not (home / "cache" / "networks").exists()
