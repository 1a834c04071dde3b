"""The search within a length, as a user meets it: known concepts, forms, budgets and awkward tables."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rulelens
from rulelens.data.catalogue.builtin import BUILT_IN, LABEL
from rulelens.exports.printout.bends import bend_of
from rulelens.extractors import Distill
from rulelens.networks.problem import Problem
from rulelens.rules.budgets import screen_length
from rulelens.rules.conditions import Literal

QUICK = 0.1
FORMS = ["auto", "list", "tree", "score"]


def uniform(row_count, column_count, seed=0, decimals=2):
    numbers = np.random.default_rng(seed).random((row_count, column_count))
    return pd.DataFrame(numbers.round(decimals)).add_prefix("x")


def fidelity(rules, model, rows):
    return np.mean(rules.predict(rows) == np.asarray(model(rows)))


def cited(rules):
    return {rules.schema[feature].name for feature in rules.graph.features}


def conjunctions(rules):
    """Return each rule but the default as the set of its printed conditions."""
    return {frozenset(rule.split(" AND ")) for rule in rules.to_frame()["rule"][:-1]}


def applicants(row_count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, row_count),
            "debt": rng.integers(0, 100, row_count),
            "job": rng.choice(["clerk", "nurse", "pilot", "none"], row_count),
            "visits": rng.integers(0, 10, row_count),
            "children": rng.integers(0, 5, row_count),
            "noise": rng.random(row_count),
        }
    )


def one_rule(rows):
    return (rows["age"] > 40) & (rows["debt"] <= 63) & (rows["job"] == "nurse")


def curved(rows):
    """Three classes that no short rules of any form get quite right."""
    is_inside = (rows["x0"] - 0.4) ** 2 + (rows["x1"] - 0.5) ** 2 < 0.1
    return np.select([is_inside, rows["x2"] + rows["x3"] * rows["x0"] > 0.7], ["a", "b"], "c")


@pytest.mark.parametrize("effort", [0.03, 1])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_planted_rule_comes_back_exactly(effort, seed):
    rules = rulelens.extract(one_rule, applicants(1000, seed), effort=effort, seed=seed)
    assert conjunctions(rules) == {frozenset({"age > 40", "debt <= 63", "job = nurse"})}
    assert fidelity(rules, one_rule, applicants(3000, 9)) == 1


def five_lines(rows):
    points = 3 * (rows["age"] > 50) + 2 * (rows["debt"] > 40) - 2 * (rows["job"] == "none")
    return points + (rows["visits"] > 4) + (rows["children"] > 1) > 3


@pytest.mark.parametrize(
    "settings",
    [
        {"form": "score", "max_length": 5},
        {},
    ],
    ids=str,
)
def test_a_planted_score_comes_back_with_small_whole_points(settings):
    for seed in range(3):
        rules = rulelens.extract(five_lines, applicants(1500, seed), seed=seed, **settings)
        assert (rules.graph.form, rules.size.length) == ("score", 5)
        points = {rules.schema[line.feature].name: line.points for line in rules.graph.score.all_lines()}
        assert points == {"age": 3, "debt": 2, "job": -2, "visits": 1, "children": 1}
        assert fidelity(rules, five_lines, applicants(3000, 9)) == 1


def test_a_score_that_fits_exactly_keeps_its_lines():
    def model(rows):
        return rows["x3"] + rows["x7"] + rows["x11"] > 0

    for seed in range(4):
        X = (uniform(1000, 12, seed) < 0.08).astype(int)
        assert fidelity(rulelens.extract(model, X, form="score", seed=seed), model, X) == 1


@pytest.mark.parametrize("seed", [0, 1])
def test_xor_among_noise_is_short(seed):
    def model(rows):
        return (rows["x0"] > 0.5) ^ (rows["x1"] > 0.5)

    rules = rulelens.extract(model, uniform(1000, 10, seed), seed=seed)
    assert rules.size.length <= 6
    assert fidelity(rules, model, uniform(2000, 10, 9)) == 1


def first_monk(rows):
    return (rows["head_shape"] == rows["body_shape"]) | (rows["jacket_color"] == "red")


@pytest.mark.parametrize("seed", [0, 1])
def test_the_first_monks_problem_is_exact_within_the_length_of_its_concept(seed):
    X = BUILT_IN["monks1"]().drop(columns=LABEL)
    rules = rulelens.extract(first_monk, X, seed=seed)
    assert rules.size.length <= 7
    assert fidelity(rules, first_monk, X) == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["list", "auto"])
def test_the_first_monks_problem_comes_back_as_its_concept(form, seed):
    X = BUILT_IN["monks1"]().drop(columns=LABEL)
    rules = rulelens.extract(first_monk, X, form=form, seed=seed)
    pairs = [{f"head_shape = {shape}", f"body_shape = {shape}"} for shape in ("round", "square", "octagon")]
    assert conjunctions(rules) == set(map(frozenset, [*pairs, {"jacket_color = red"}]))
    assert fidelity(rules, first_monk, X) == 1


def test_tic_tac_toe_comes_back_as_its_eight_lines():
    X = BUILT_IN["tic_tac_toe"]().drop(columns=LABEL)
    board = X.columns.to_numpy().reshape(3, 3)
    lines = [*board, *board.T, board.diagonal(), np.fliplr(board).diagonal()]

    def model(rows):
        return np.any([(rows[line] == "x").all(axis=1) for line in lines], axis=0)

    rules = rulelens.extract(model, X, max_terms=1)
    assert conjunctions(rules) == {frozenset(f"{square} = x" for square in line) for line in lines}
    assert fidelity(rules, model, X) == 1


@pytest.mark.parametrize("settings", [{"form": "auto"}, {"form": "list"}, {"form": "score"}, {"max_rules": 6}], ids=str)
def test_an_ignored_column_is_not_cited_however_well_it_predicts(settings):
    def model(rows):
        return rows["x0"] + rows["x1"] > 1

    X = uniform(800, 2)
    X.insert(0, "near_copy", X["x0"] + np.random.default_rng(1).normal(0, 0.002, len(X)))
    X["total"] = X["x0"] + X["x1"]
    assert cited(rulelens.extract(model, X, effort=QUICK, **settings)) == {"x0", "x1"}


@pytest.mark.parametrize("form", ["list", "tree"])
@pytest.mark.parametrize("row_count", [60, 600])
def test_every_rule_decides_some_rows(form, row_count):
    rules = rulelens.extract(curved, uniform(row_count, 4), form=form, max_length=40, effort=QUICK)
    assert rules.size.rule_count > 3
    assert (rules.to_frame()["coverage"] > 0).all()


@pytest.mark.parametrize("form", FORMS)
def test_a_class_of_two_percent_keeps_its_recall(form):
    def model(rows):
        is_rare = (rows["x0"] > 0.86) & (rows["x1"] > 0.85)
        return np.select([is_rare, rows["x2"] + rows["x3"] ** 2 > 0.8], ["rare", "b"], "a")

    rules = rulelens.extract(model, uniform(2000, 4), form=form, effort=QUICK)
    new_rows = uniform(10_000, 4, 9)
    assert fidelity(rules, model, new_rows[model(new_rows) == "rare"]) > 0.9


def quarters(rows):
    """Four classes whose tree shares a test. One that shares none would be called a list."""
    return np.where(rows["x0"] > 0.5, np.where(rows["x1"] > 0.4, "a", "b"), np.where(rows["x2"] > 0.6, "c", "d"))


@pytest.mark.parametrize("form", FORMS)
def test_each_form_can_say_a_small_tree(form):
    rules = rulelens.extract(quarters, uniform(600, 4), form=form, max_length=9, effort=QUICK)
    assert fidelity(rules, quarters, uniform(2000, 4, 9)) > 0.95


@pytest.mark.parametrize("form", ["list", "tree", "score"])
@pytest.mark.parametrize("max_length", [None, 9])
def test_each_form_gives_that_form(form, max_length):
    rules = rulelens.extract(quarters, uniform(600, 4), form=form, max_length=max_length, effort=QUICK)
    assert rules.graph.form == form
    assert rules.size.length <= (max_length or screen_length(4))


@pytest.mark.parametrize(
    ("form", "budget", "value"),
    [
        ("tree", "max_rules", 5),
        ("tree", "max_conditions", 2),
        ("tree", "max_terms", 2),
        ("score", "max_rules", 5),
        ("score", "max_conditions", 2),
        ("score", "max_terms", 1),
    ],
)
def test_a_budget_that_contradicts_the_form_is_refused_by_name(form, budget, value):
    with pytest.raises(rulelens.InputError, match=f"{budget} .* but form is '{form}'"):
        rulelens.extract(curved, uniform(50, 4), form=form, **{budget: value})


@pytest.mark.parametrize("form", FORMS)
def test_a_length_of_one_names_the_classes_that_it_leaves_out(form):
    def model(rows):
        return np.array([*"abcdefgh"])[np.clip(8 * rows["x0"], 0, 7).astype(int)]

    X = uniform(800, 3)
    with pytest.warns(rulelens.RulesWarning, match="no rule gives the classes .* raise max_length") as caught:
        rules = rulelens.extract(model, X, form=form, max_length=1, effort=QUICK)
    left_out = sorted(set("abcdefgh") - set(rules.predict(X)))
    assert (rules.size.length, len(left_out)) == (1, 6)
    assert rules.classes_without_rules == left_out
    assert all(repr(label) in str(caught[0].message) for label in left_out)


@pytest.mark.parametrize(
    ("max_length", "max_rules", "max_conditions"), [(20, 3, None), (20, None, 1), (20, 4, 2), (4, 10, 3)]
)
def test_a_length_holds_together_with_the_budgets_of_a_list(max_length, max_rules, max_conditions):
    budgets = {"max_length": max_length, "max_rules": max_rules, "max_conditions": max_conditions}
    rules = rulelens.extract(curved, uniform(600, 4), effort=QUICK, **budgets)
    assert rules.graph.form == "list"
    assert rules.size.length <= max_length
    assert rules.size.rule_count <= (max_rules or max_length + 1)
    assert max(len(rule.literals) for rule in rules.graph.rules()) <= (max_conditions or max_length)
    assert fidelity(rules, curved, uniform(2000, 4, 9)) > 0.65


@pytest.mark.parametrize("settings", [{}, {"max_length": 12}, {"form": "tree"}, {"target_fidelity": 0.85}], ids=str)
def test_the_curve_ascends_and_holds_the_returned_rules(settings):
    extractor = Distill(effort=QUICK, **settings).fit(curved, uniform(600, 4))
    rules = extractor.rules_
    curve = rules.curve.set_index("length")
    assert len(curve) > 3
    assert (np.diff(curve.index) > 0).all()
    own = curve.loc[rules.size.length]
    assert (own["form"], own["rule_count"]) == (rules.graph.form, rules.size.rule_count)
    assert own["fidelity"] == extractor.details_["held_back_fidelity"]


@pytest.mark.parametrize(
    "model", [curved, lambda rows: rows["x0"] * rows["x1"] + rows["x2"]], ids=["classes", "number"]
)
def test_a_trial_gives_the_same_rules_without_the_whole_curve(model):
    problem = Problem.of(model, uniform(600, 6), output="labels" if model is curved else "number")
    rules = Distill(effort=0.2).fit_problem(problem).rules_
    trial = Distill(effort=0.2).fit_problem(problem, is_trial=True).rules_
    assert trial.graph == rules.graph
    assert len(trial.curve) < len(rules.curve)


def decimal(number):
    return Decimal(repr(float(number)))


def decimal_points(lines, row):
    """Add up the lines of a score on numeric features without any rounding."""
    total = Decimal(0)
    for line in lines:
        value = decimal(row[line.feature])
        if not isinstance(line.item, Literal):
            total += decimal(line.points) * value
        elif (value > decimal(line.input.value)) == line.item.holds:
            total += decimal(line.points) + decimal_points(line.inner, row)
    return total


def plane(rows):
    # Many rows lie exactly on it.
    return (rows["x0"] + 2 * rows["x1"] - rows["x2"]).round(6) > 1.2


def highest(rows):
    return rows[["x0", "x1", "x2"]].to_numpy().argmax(axis=1)


@pytest.mark.parametrize("model", [plane, highest, curved])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_score_added_up_in_decimals_gives_the_predicted_class(model, seed):
    rules = rulelens.extract(model, uniform(800, 4, seed, decimals=1), form="score", effort=QUICK, seed=seed)
    score = rules.graph.score
    printed = {abs(Decimal(number)) for number in re.findall(r"\d+(?:\.\d+)?", rules.to_text())}
    # A line with a bend prints the points at its threshold, which the tests of the printout check.
    bent = [line for line in score.all_lines() if bend_of(line, rules.schema)]
    numbers = [line.points for line in score.all_lines() if line not in bent] + [total.base for total in score.totals]
    assert {abs(decimal(number)) for number in numbers if number} <= printed

    def winner(row):
        return max(score.totals, key=lambda total: decimal(total.base) + decimal_points(total.lines, row)).label

    new_rows = uniform(2000, 4, 9, decimals=1)
    winners = [winner(row) for row in new_rows.to_numpy()]
    assert rules.classes_[winners].tolist() == rules.predict(new_rows).tolist()


def sales():
    """Return rows from 300 shops, of which the first are by far the commonest."""
    shops = np.append(np.arange(300), (300 ** np.random.default_rng(1).random(1700)).astype(int))
    return uniform(2000, 2).assign(shop=[f"s{shop}" for shop in shops])


def two_shops(rows):
    return rows["shop"].isin(["s1", "s4"]) | (rows["x0"] > 0.9)


def two_shops_and_the_rare_ones(rows):
    """The rare shops can be told from the others only by a long list."""
    return two_shops(rows) | rows["shop"].isin([f"s{shop}" for shop in range(100, 300)])


@pytest.mark.filterwarnings("ignore:no rule gives")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("max_length", [3, 12])
def test_a_column_with_300_categories_keeps_the_length(form, max_length):
    X = sales()
    settings = {"form": form, "max_length": max_length, "effort": QUICK}
    assert fidelity(rulelens.extract(two_shops, X, **settings), two_shops, X) == 1
    assert rulelens.extract(two_shops_and_the_rare_ones, X, **settings).size.length <= max_length


def test_rare_categories_that_are_too_many_to_list_do_not_hide_the_common_ones():
    X = sales()
    model = two_shops_and_the_rare_ones
    rules = rulelens.extract(model, X, form="list", max_length=12, effort=QUICK)
    assert fidelity(rules, model, X) >= np.mean(two_shops(X) == model(X))


@pytest.mark.parametrize("form", FORMS)
def test_sparse_rows(form):
    X = sparse.random_array((1000, 60), density=0.08, rng=np.random.default_rng(0), format="csr")
    X.data += 0.5

    def model(rows):
        assert sparse.issparse(rows)
        return rows[:, [3, 7, 11]].sum(axis=1) > 0

    rules = rulelens.extract(model, X, form=form, effort=QUICK)
    assert (rules.graph.features, rules.size.length) == ([3, 7, 11], 3)
    assert fidelity(rules, model, X) == 1


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("row_count", [2, 3, 30])
def test_few_rows_beside_constant_columns(form, row_count):
    def model(rows):
        return rows["x0"] > 0.6

    X = pd.DataFrame({"same": 0.4, "word": "only", "gone": np.nan, "x0": np.linspace(0, 1, row_count)})
    rules = rulelens.extract(model, X, form=form, effort=QUICK)
    assert (cited(rules), rules.size.length) == ({"x0"}, 1)
    assert fidelity(rules, model, X) == 1


@pytest.mark.parametrize("form", FORMS)
def test_a_table_of_constant_columns_gets_one_answer(form):
    X = pd.DataFrame({"same": np.full(50, 0.4), "word": "only"})
    with pytest.warns(rulelens.RulesWarning, match="to every row"):
        rules = rulelens.extract(lambda rows: np.where(rows["same"] > 0, "yes", "no"), X, form=form, effort=QUICK)
    assert (rules.size.length, set(rules.predict(X))) == (0, {"yes"})


@pytest.mark.parametrize("form", FORMS)
def test_missing_values_go_where_the_model_sends_them(form, read_aloud):
    def with_gaps(seed):
        rows = applicants(1000, seed)
        return rows.mask(np.random.default_rng(seed + 100).random(rows.shape) < 0.15)

    def model(rows):
        is_indebted = (rows["debt"] > 70) | rows["debt"].isna()
        return np.where(is_indebted | rows["job"].isna() | (rows["age"] <= 30), "refuse", "accept")

    rules = rulelens.extract(model, with_gaps(0), form=form, effort=QUICK)
    new_rows = with_gaps(1)
    assert rules.size.length == 3
    assert fidelity(rules, model, new_rows) == 1
    assert read_aloud(rules, new_rows[:200]) == model(new_rows[:200]).tolist()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("start", "span"), [(1.7e9, 3e7), (1.7e12, 8.64e7), (1.7e18, 3e16)])
def test_a_cut_on_timestamps(form, start, span):
    def model(rows):
        return (rows["time"] > start + 0.37 * span) & (rows["x0"] > 0.3)

    def rows_from(seed):
        shares = np.random.default_rng(seed + 100).random(800)
        return uniform(800, 1, seed).assign(time=(start + span * shares).round())

    rules = rulelens.extract(model, rows_from(0), form=form, effort=QUICK)
    assert rules.size.length == 2
    assert fidelity(rules, model, rows_from(1)) > 0.99


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(("start", "span"), [(1.7e9, 3e7), (1.7e12, 8.64e7), (1.7e18, 3e16)])
def test_a_slope_on_timestamps(start, span, class_count):
    def model(rows):
        total = (rows["time"] - start) / span + rows["x0"]
        return np.digitize(total, [0.8, 1.3][: class_count - 1])

    def rows_from(seed):
        shares = np.random.default_rng(seed + 100).random(800)
        return uniform(800, 1, seed).assign(time=(start + span * shares).round())

    rules = rulelens.extract(model, rows_from(0), form="score", effort=QUICK)
    assert rules.size.length <= 3 * class_count
    assert fidelity(rules, model, rows_from(1)) > 0.97


def test_a_slope_on_timestamps_that_differ_only_in_their_last_digits():
    def model(rows):
        return (rows["time"] - 1.7e9) / 1000 + rows["x0"] > 0.8

    for seed in range(2):
        X = uniform(800, 1, seed).assign(time=1.7e9 + np.random.default_rng(seed + 100).integers(0, 1000, 800))
        assert fidelity(rulelens.extract(model, X, form="score", effort=QUICK, seed=seed), model, X) > 0.97


@pytest.mark.parametrize("settings", [{}, {"max_terms": 1}, {"form": "score"}], ids=str)
def test_one_thread_and_two_give_the_same_bytes(settings, monkeypatch, tmp_path):
    X = uniform(600, 4)
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        rulelens.extract(curved, X, effort=QUICK, seed=3, **settings).save(tmp_path / f"{threads}.json")
    assert (tmp_path / "1.json").read_bytes() == (tmp_path / "2.json").read_bytes()


@pytest.mark.parametrize("seed", range(12))
def test_ordering_rules_leaves_none_of_them_without_rows(seed):
    rules = rulelens.extract(curved, uniform(30, 4, seed), max_length=20, max_conditions=2, effort=0.02, seed=seed)
    assert (rules.to_frame()["coverage"] > 0).all()


def test_many_classes_get_the_balanced_tree_that_no_single_test_pays_for():
    def octant(rows):
        return 4 * (rows["x0"] > 0.5) + 2 * (rows["x1"] > 0.5) + (rows["x2"] > 0.5)

    rules = rulelens.extract(octant, uniform(1000, 12), max_length=7, form="tree", effort=0.01)
    assert fidelity(rules, octant, uniform(2000, 12, 9)) > 0.99


def test_a_score_on_whole_thousands_has_its_bound_between_their_totals():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.integers(10, 100, 1500) * 1000, "debt": rng.integers(0, 40, 1500) * 1000})
    X["age"] = rng.integers(18, 80, 1500)

    def model(rows):
        return rows["income"] - 2 * rows["debt"] + 200 * rows["age"] > 27_000

    rules = rulelens.extract(model, X, form="score", max_length=2, effort=QUICK)
    bound = re.search(r"Above (\S+):", rules.to_text())[1]
    assert len(bound.lstrip("-0.")) <= 5
    totals = pd.DataFrame(rules.explain(X)["totals"].tolist())
    assert (totals[True] - totals[False]).abs().min() > 1e-6
