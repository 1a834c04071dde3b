"""The promises that every method keeps. That validation rows touch nothing is tested with the run."""

import functools
import gc
import os
import pickle
import random
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import rulelens
from rulelens.extractors import METHODS, make_extractor
from rulelens.extractors.distill.extractor import FORMS
from rulelens.rules.budgets import screen_length
from rulelens.rules.conditions import Threshold, mentions
from rulelens.rules.region import Region, merge_key
from rulelens.rules.simplify import simplify

METHOD_VARIANTS = {name: (name, {}) for name in METHODS} | {
    "distill-weighted": ("distill", {"max_terms": 3, "max_conditions": 2}),
    "ann_dt-absvar": ("ann_dt", {"criterion": "absvar-var"}),
}
# `max_rules` makes distill return a list, so its forms are tried without that budget.
FORM_VARIANTS = {f"distill-{form}": ("distill", {"form": form, "max_rules": None}) for form in FORMS}
VARIANTS = METHOD_VARIANTS | FORM_VARIANTS
BUDGET = {"max_rules": 24, "seed": 1}

pytestmark = pytest.mark.filterwarnings("ignore::rulelens.RulesWarning")
every_method = pytest.mark.parametrize("variant", VARIANTS)
every_method_with_rule_budgets = pytest.mark.parametrize("variant", METHOD_VARIANTS)


def extract(variant, model, X, **overrides):
    method, settings = VARIANTS[variant]
    return rulelens.extract(model, X, method, **(BUDGET | settings | overrides))


@pytest.fixture(scope="module")
def fitted(people):
    return functools.cache(lambda variant: extract(variant, people.model, people.X))


def state_of_inputs(people):
    """Return the bytes of everything that an extraction reads and must not change."""
    return pickle.dumps((np.random.get_state(), random.getstate(), people.model[-1].coefs_, people.X.to_csv()))  # noqa: NPY002


def hard_rows(rules, people):
    """New rows with gaps and unseen values, and rows on each threshold and one float above it."""
    parts = [people.odd]
    for test in rules.graph.conditions:
        if isinstance(test, Threshold) and np.isfinite(test.value):
            values = [test.value, np.nextafter(test.value, np.inf)] * 2
            rows = people.odd.sample(4, random_state=len(parts))
            parts.append(rows.assign(**{rules.schema[test.feature].name: values}))
    return pd.concat(parts, ignore_index=True)


@every_method
def test_what_is_printed_is_what_runs(variant, fitted, people, read_aloud, tmp_path):
    rules = fitted(variant)
    rows = hard_rows(rules, people)
    expected = rules.predict(rows).tolist()

    assert read_aloud(rules, rows) == expected

    database = sqlite3.connect(":memory:")
    rows.to_sql("people", database)
    assert [label for (label,) in database.execute(f"SELECT {rules.to_sql()} FROM people")] == expected
    database.close()

    module = {}
    exec(rules.to_python(), module)
    assert [module["predict"](row) for row in rows.to_dict("records")] == expected

    rules.save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path / "rules.json")
    assert loaded.predict(rows).tolist() == expected
    assert loaded.to_text() == rules.to_text()
    assert loaded.to_json() == rules.to_json()


@every_method
def test_rules_speak_the_users_language(variant, fitted, people):
    rules = fitted(variant)
    assert rules.schema.names == list(people.X.columns)
    assert set(rules.predict(people.new)) <= {1, 3, 7}
    # Thresholds in scaled units, or labels taken as indices, could not agree with the network.
    assert rulelens.evaluate(rules, people.model, people.new).fidelity > 0.6
    shuffled = people.new[people.new.columns[::-1]].assign(extra=1)
    assert rules.predict(shuffled).tolist() == rules.predict(people.new).tolist()


@every_method
def test_every_row_gets_one_answer(variant, fitted, people):
    rules = fitted(variant)
    labels = rules.predict(people.odd)
    shares = rules.predict_proba(people.odd)
    explained = rules.explain(people.odd)
    assert rules.classes_[shares.argmax(axis=1)].tolist() == labels.tolist()
    assert shares.sum(axis=1) == pytest.approx(1)
    listed = rules.to_frame().loc[explained["number"]]
    assert listed["label"].tolist() == labels.tolist()
    assert listed["rule"].tolist() == explained["rule"].tolist()


@every_method
def test_a_counterfactual_does_what_it_says(variant, fitted, people):
    rules = fitted(variant)
    for position in range(3):
        row = people.odd.iloc[[position]]
        found = rules.counterfactual(row, time_limit=1)
        assert rules.predict(found.row)[0] == found.label != rules.predict(row)[0]


@pytest.mark.parametrize("form", ["list", "tree", "score"])
def test_the_form_is_the_one_asked_for_and_inputs_are_left_alone(form, people):
    before = state_of_inputs(people)
    rules = extract(f"distill-{form}", people.model, people.X)
    assert state_of_inputs(people) == before
    assert rules.form == form
    assert rules.size.length <= screen_length(len(rules.classes_))


@every_method
def test_no_clutter(variant, fitted):
    rules = fitted(variant)
    for literals, _ in rules.graph.rules():
        assert len({merge_key(literal) for literal in literals}) == len(literals)
        assert all(Region(literals[:i]).decides(literals[i].condition) is None for i in range(len(literals)))
    assert simplify(rules.graph).rule_count == rules.graph.rule_count
    frame = rules.to_frame()
    assert len(frame) == rules.size.rule_count
    assert frame["terms"].sum() == rules.size.term_count
    assert frame["coverage"].sum() == pytest.approx(1)


@every_method
def test_working_memory_is_freed_without_the_garbage_collector(variant, fitted, people):
    def count_our_objects():
        return sum(str(type(each).__module__).startswith("rulelens.") for each in gc.get_objects())

    fitted(variant)  # Compiling leaves garbage of its own.
    gc.collect()
    gc.disable()
    try:
        before = count_our_objects()
        extract(variant, people.model, people.X, time_limit=0.5)
        assert count_our_objects() == before
    finally:
        gc.enable()


def test_same_seed_gives_the_same_bytes_in_another_process_with_other_threads(fitted, people, tmp_path):
    jobs = {variant: (method, BUDGET | settings) for variant, (method, settings) in VARIANTS.items()}
    (tmp_path / "jobs").write_bytes(pickle.dumps((people.model, people.X, jobs)))
    script = (
        "import pathlib, pickle, sys, rulelens\n"
        "model, X, jobs = pickle.loads(pathlib.Path('jobs').read_bytes())\n"
        "for name, (method, settings) in jobs.items(): rulelens.extract(model, X, method, **settings).save(name)\n"
        "assert not {'torch', 'mlflow', 'hydra', 'optuna'} & set(sys.modules)\n"
    )
    threads = "2" if os.environ.get("OMP_NUM_THREADS") == "1" else "1"
    environment = os.environ | {"PYTHONHASHSEED": "123", "OMP_NUM_THREADS": threads}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert [name for name in jobs if (tmp_path / name).read_text() != fitted(name).to_json()] == []


@every_method_with_rule_budgets
@pytest.mark.parametrize("budget", [{"max_rules": 1}, {"max_rules": 5, "max_conditions": 2, "max_terms": 2}])
def test_budgets_are_hard_and_inputs_are_left_alone(variant, budget, people):
    before = state_of_inputs(people)
    rules = extract(variant, people.model, people.X, **budget)
    assert state_of_inputs(people) == before
    assert rules.size.rule_count <= budget["max_rules"]
    assert rules.to_frame()["conditions"].max() <= budget.get("max_conditions", 0)
    assert all(len(mentions(test)) <= budget["max_terms"] for test in rules.graph.conditions)


@every_method
@pytest.mark.parametrize("max_length", [3, 12])
def test_the_length_is_kept_and_put_to_use(variant, max_length, people):
    rules = extract(variant, people.model, people.X, max_rules=None, max_length=max_length)
    assert max_length / 3 <= rules.size.length <= max_length
    # A score spreads its few lines over three classes.
    least_if_short = 0.4 if variant == "distill-score" else 0.5
    assert rulelens.evaluate(rules, people.model, people.new).fidelity > (least_if_short if max_length == 3 else 0.6)
    assert set(rules.predict(people.odd)) <= {1, 3, 7}


@every_method_with_rule_budgets
def test_all_size_budgets_hold_together(variant, people):
    rules = extract(variant, people.model, people.X, max_length=7, max_rules=4, max_conditions=2, max_terms=2)
    assert rules.size.length <= 7
    assert rules.size.rule_count <= 4


@every_method
def test_a_length_too_small_for_the_classes_names_those_left_out(variant, people):
    with pytest.warns(rulelens.RulesWarning, match="no rule gives the classes .*; raise max_length, which is 1"):
        rules = extract(variant, people.model, people.X, max_length=1)
    assert rules.size.length == 1
    assert {*rules.predict(people.X), *rules.classes_without_rules} == {1, 3, 7}


@every_method
def test_words_keep_to_a_length(variant, posts):
    rules = extract(variant, posts.model, posts.X, feature_names=posts.names, max_rules=None, max_length=10)
    assert rules.size.length <= 10
    assert rulelens.evaluate(rules, posts.model, posts.X).fidelity > 0.6


@every_method
@pytest.mark.parametrize("max_length", [None, 5])
def test_no_time_at_all_still_gives_valid_rules(variant, max_length, people):
    rules = extract(variant, people.model, people.X, time_limit=0, max_length=max_length)
    assert set(rules.predict(people.odd)) <= {1, 3, 7}


class FakeClock:
    """Advances by one second each time it is read, so that its time measures the steps of a search."""

    def __init__(self):
        self.seconds = 0.0

    def __call__(self):
        self.seconds += 1
        return self.seconds


@every_method
def test_the_time_limit_ends_the_search(variant, fitted, people, monkeypatch):
    def extract_within(time_limit):
        clock = FakeClock()
        with monkeypatch.context() as patch:
            patch.setattr(time, "perf_counter", clock)
            rules = extract(variant, people.model, people.X, time_limit=time_limit)
        return rules, clock.seconds

    unlimited = fitted(variant)
    unhurried, full_seconds = extract_within(1e9)
    assert unhurried.to_json() == unlimited.to_json()

    hurried, seconds = extract_within(full_seconds / 5)
    # The steps that finish the rules also read the clock, so it may run on a little past the limit.
    assert seconds < full_seconds / 2
    assert hurried.to_json() != unhurried.to_json()
    assert set(hurried.predict(people.odd)) <= {1, 3, 7}


@every_method
def test_sparse_stays_sparse(variant, posts, read_aloud, monkeypatch):
    for kind in sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix, sparse.coo_array:

        def guarded(self, *args, original=kind.toarray, **kwargs):
            assert np.prod(self.shape) < np.prod(posts.X.shape) / 2, "a large matrix was made dense"
            return original(self, *args, **kwargs)

        monkeypatch.setattr(kind, "toarray", guarded)
    rules = extract(variant, posts.model, posts.X, feature_names=posts.names)
    assert rulelens.evaluate(rules, posts.model, posts.X).fidelity > 0.6
    frame = pd.DataFrame(posts.X[:25].toarray(), columns=posts.names)
    assert read_aloud(rules, frame) == rules.predict(posts.X[:25]).tolist() == rules.predict(frame).tolist()


@pytest.mark.parametrize("method", METHODS)
def test_scikit_learn_conventions(method, people):
    extractor = make_extractor(method, max_rules=3)
    assert clone(extractor).get_params() == extractor.get_params()
    assert extractor.fit(people.model, people.X) is extractor
    assert extractor.rules_.method == method
    assert not hasattr(clone(extractor), "rules_")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"max_rules": 0}, "max_rules must be"),
        ({"max_length": 0}, "max_length must be"),
        ({"time_limit": -1}, "time_limit"),
        ({"max_rule": 3}, "'max_rule'"),
    ],
)
def test_bad_settings_are_named(method, setting, cause, people):
    with pytest.raises(rulelens.InputError, match=cause):
        rulelens.extract(people.model, people.X, method, **setting)


@pytest.mark.parametrize("method", METHODS)
def test_a_bare_function_is_explained_or_refused_with_the_methods_that_fit(method, people):
    try:
        rules = rulelens.extract(people.model.predict_proba, people.X, method, max_rules=8, classes=[1, 3, 7])
    except rulelens.NotApplicableError as error:
        assert method in ("deepred", "eclaire", "bdt", "hypinv")
        assert "These methods fit: distill, cart, ann_dt" in str(error)
    else:
        assert rulelens.evaluate(rules, people.model.predict_proba, people.new).fidelity > 0.55
