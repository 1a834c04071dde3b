"""The promises that every method keeps. That validation rows touch nothing is tested with the run.

The checks of `rulelens.testing` hold for anyone's method. The tests here add what we ask only of our own, such as
fidelity, and routes that need more than rulelens installs.
"""

import functools
import gc
import time

import pandas as pd
import pytest

import rulelens
from rulelens.extractors import METHODS, make_extractor, method_class
from rulelens.extractors.distill.extractor import FORMS
from rulelens.networks.problem import Problem
from rulelens.rules.budgets import screen_length
from rulelens.testing import checks, samples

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
def subject(people, posts):
    @functools.cache
    def subject_of(variant):
        method, settings = VARIANTS[variant]
        return checks.Subject(make_extractor(method, **(BUDGET | settings)), people, posts)

    return subject_of


@pytest.fixture(scope="module")
def fitted(subject):
    return lambda variant: subject(variant).rules()


@every_method
def test_what_is_printed_is_what_runs(variant, subject, fitted, read_aloud, run_prolog):
    checks.what_is_printed_is_what_runs(subject(variant))
    rules = fitted(variant)
    rows = subject(variant).hard_rows
    assert read_aloud(rules, rows) == run_prolog(rules, rows) == rules.predict(rows).tolist()


@every_method
def test_rules_speak_the_users_language(variant, subject, fitted, people):
    checks.rules_speak_the_users_language(subject(variant))
    # Thresholds in scaled units, or labels taken as indices, could not agree with the network.
    assert rulelens.evaluate(fitted(variant), people.model, people.new).fidelity > 0.6


@every_method
def test_every_row_gets_one_answer(variant, subject):
    checks.every_row_gets_one_answer(subject(variant))


@every_method
def test_a_counterfactual_does_what_it_says(variant, fitted, people):
    rules = fitted(variant)
    for position in range(3):
        row = people.odd.iloc[[position]]
        found = rules.counterfactual(row, time_limit=1)
        assert rules.predict(found.row)[0] == found.label != rules.predict(row)[0]


@pytest.mark.parametrize("form", ["list", "tree", "score"])
def test_the_form_is_the_one_asked_for(form, fitted):
    rules = fitted(f"distill-{form}")
    assert rules.form == form
    assert rules.size.length <= screen_length(len(rules.classes_))


@every_method
def test_no_clutter(variant, subject, fitted):
    checks.no_clutter(subject(variant))
    rules = fitted(variant)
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


def test_same_seed_gives_the_same_bytes_in_another_process_with_other_threads(subject):
    modules = checks.same_seed_gives_same_bytes(*map(subject, VARIANTS))
    assert not {"torch", "mlflow", "hydra", "optuna"} & modules


@every_method_with_rule_budgets
@pytest.mark.parametrize(
    "budgets",
    [
        {"max_rules": 1},
        {"max_rules": 5, "max_conditions": 2, "max_terms": 2},
        {"max_length": 7, "max_rules": 4, "max_conditions": 2, "max_terms": 2},
    ],
)
def test_budgets_are_hard(variant, budgets, subject):
    checks.budgets_hold(subject(variant), **budgets)
    assert subject(variant).rules(**budgets).to_frame()["conditions"].max() <= budgets.get("max_conditions", 0)


@every_method
@pytest.mark.parametrize("max_length", [3, 12])
def test_the_length_is_kept_and_put_to_use(variant, max_length, subject, people):
    checks.budgets_hold(subject(variant), max_rules=None, max_length=max_length)
    rules = subject(variant).rules(max_rules=None, max_length=max_length)
    assert rules.size.length >= max_length / 3
    # A score spreads its few lines over three classes.
    least_if_short = 0.4 if variant == "distill-score" else 0.5
    assert rulelens.evaluate(rules, people.model, people.new).fidelity > (least_if_short if max_length == 3 else 0.6)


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
def test_no_time_at_all_still_gives_valid_rules(variant, max_length, subject):
    checks.no_time_still_gives_rules(subject(variant), max_length)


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
def test_sparse_stays_sparse(variant, subject, posts, read_aloud):
    rules = checks.sparse_stays_sparse(subject(variant))
    assert rulelens.evaluate(rules, posts.model, posts.X).fidelity > 0.6
    frame = pd.DataFrame(posts.X[:25].toarray(), columns=posts.names)
    assert read_aloud(rules, frame) == rules.predict(frame).tolist()


@pytest.mark.parametrize("method", METHODS)
def test_scikit_learn_conventions(method, subject):
    checks.scikit_learn_conventions(subject(method))
    assert subject(method).extractor.name == method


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


@pytest.fixture(scope="module")
def merits():
    return samples.people("a number")


@pytest.mark.parametrize("method", METHODS)
def test_a_number_is_imitated_with_the_same_promises_or_refused_with_the_methods_that_fit(
    method, merits, read_aloud, run_prolog
):
    subject = checks.Subject(make_extractor(method, max_length=12), merits, None)
    if not method_class(method).takes_numbers:
        with pytest.raises(
            rulelens.NotApplicableError, match=r"predicts a number\. These methods fit: .*cart, ann_dt$"
        ):
            subject.rules()
        return
    checks.what_is_printed_is_what_runs(subject)
    checks.rules_speak_the_users_language(subject)
    checks.every_row_gets_one_answer(subject)
    checks.no_clutter(subject)
    checks.no_time_still_gives_rules(subject, max_length=5)
    rules = subject.rules()
    expected = rules.predict(subject.hard_rows).tolist()
    assert (
        run_prolog(rules, subject.hard_rows)
        == expected
        == pytest.approx(read_aloud(rules, subject.hard_rows), abs=1e-9)
    )
    assert rulelens.evaluate(rules, merits.model, merits.new).fidelity > 0.4


def test_a_constant_number_is_refused_but_a_trial_on_constant_rows_gives_it(merits):
    problem = Problem.of(lambda rows: rows["age"].clip(lower=70.0), merits.X, output="number")
    young = problem.take((merits.X["age"] < 70).to_numpy().nonzero()[0])
    with pytest.raises(rulelens.InputError, match="the model is constant: it gives 70"):
        make_extractor("cart").fit_problem(young)
    assert set(make_extractor("cart").fit_problem(young, is_trial=True).predict(merits.new)) == {70}
