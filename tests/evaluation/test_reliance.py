import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import rulelens
from rulelens.evaluation.reliance import reliance
from rulelens.evaluation.reliance.association import associate, category_target, number_target
from rulelens.evaluation.reliance.trials import Trials
from rulelens.schema import Schema


def approves(rows):
    return np.where(rows["income"] + 20 * (rows["sex"] == "m") >= 60, "yes", "no")


@pytest.fixture(scope="module")
def applicants():
    """Each income from 0 to 99 with each sex, a role that mostly follows the sex, and a column of noise."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.random(200), "income": [*range(100)] * 2, "sex": ["f"] * 100 + ["m"] * 100})
    is_husband = (X["sex"] == "m") ^ (X["income"] % 10 == 0)
    return X.assign(role=np.where(is_husband, "husband", "wife"))


@pytest.fixture(scope="module")
def rules(applicants):
    return rulelens.extract(approves, applicants, method="cart", max_rules=2)


def test_effects_are_the_shares_of_changed_decisions_over_all_pairs_of_rows(rules, applicants):
    found = reliance(rules, approves, applicants).to_frame()
    rows, donors = (applicants.iloc[part.ravel()].reset_index(drop=True) for part in np.indices((200, 200)))
    for column in applicants:
        edited = rows.assign(**{column: donors[column]})
        for side, decide in ("network", approves), ("rules", rules.predict):
            assert found.loc[column, side] == pytest.approx((decide(edited) != decide(rows)).mean(), abs=0.02)
    assert found.index[:2].tolist() == ["income", "sex"]
    assert found["network_favours"].tolist()[0] == "yes" and found["network_favours"][1:].isna().all()


def test_a_column_that_the_rules_leave_out_is_named_with_its_stand_in(rules, applicants):
    found = reliance(rules, approves, applicants, sensitive="sex")
    assert [feature.name for feature in found.unshown] == ["sex"]
    (sex,) = found.sensitive
    assert (sex.changed, sex.row_count, sex.in_rules) == (0.2, 200, False)
    assert sex.class_shares["yes"].to_dict() == {"f": 0.4, "m": 0.6}
    # The correlation of the two is 0.9 - 0.1.
    assert [(other.name, round(other.explained, 2), other.network) for other in sex.stand_ins] == [("role", 0.64, 0)]
    assert found.to_text().splitlines()[-1] == (
        "Changing only sex changes 20% of the model's decisions (200 rows tried), although the rules never mention it. "
        "It can be guessed from role (which explains 64% of its variation)."
    )


def test_an_excluded_column_counts_as_named(applicants):
    rules = rulelens.extract(approves, applicants, method="cart", max_rules=2, exclude=["sex"])
    assert [(found.column, found.changed) for found in reliance(rules, approves, applicants).sensitive] == [
        ("sex", 0.2)
    ]


def test_dummy_columns_change_as_one_category(applicants):
    X = pd.get_dummies(applicants[["income", "sex"]])

    def model(rows):
        assert (rows["sex_f"] != rows["sex_m"]).all()
        return rows["income"] + 20 * rows["sex_m"] >= 60

    rules = rulelens.extract(model, X, method="cart", max_rules=2)
    (found,) = reliance(rules, model, X, sensitive=["sex", "sex_m"]).sensitive
    assert (found.column, found.changed) == ("sex", 0.2)


def test_a_column_that_the_model_does_not_take_still_has_stand_ins(applicants):
    def model(rows):
        return rows["role"] == "wife"

    rules = rulelens.extract(model, applicants.drop(columns="sex"), method="cart")
    (found,) = reliance(rules, model, applicants, sensitive=["sex"]).sensitive
    assert not found.is_input
    assert [(other.name, other.in_rules) for other in found.stand_ins] == [("role", True)]


def test_weights_count_as_repeated_rows(rules, applicants):
    weights = np.where(applicants["income"].between(40, 59), 4, 1) * (applicants["income"] < 80)
    weighted = reliance(rules, approves, applicants, sensitive=["sex"], sample_weight=weights)
    repeated = reliance(rules, approves, applicants.loc[applicants.index.repeat(weights)], sensitive=["sex"])
    assert weighted.sensitive[0].changed == pytest.approx(80 / 140) == repeated.sensitive[0].changed
    assert weighted.to_frame()["network"].to_dict() == pytest.approx(repeated.to_frame()["network"].to_dict(), abs=0.04)


@pytest.mark.parametrize("max_queries", [200, 260, 1500])
def test_the_model_is_asked_no_more_than_it_may_be(rules, applicants, max_queries):
    asked = []

    def model(rows):
        asked.append(len(rows))
        return approves(rows)

    found = reliance(rules, model, applicants, sensitive=["sex"], max_queries=max_queries)
    assert sum(asked) <= max_queries
    assert found.has_network == (max_queries == 1500) == (not math.isnan(found.sensitive[0].changed))


@pytest.mark.parametrize("has_predictions", [False, True])
def test_without_a_model_nothing_is_claimed_about_it(rules, applicants, has_predictions):
    found = reliance(rules, approves(applicants) if has_predictions else None, applicants, sensitive=["sex"])
    assert [(feature.name, math.isnan(feature.network)) for feature in found.features] == [("income", True)]
    assert [other.name for other in found.sensitive[0].stand_ins] == ["role"]
    assert "was not probed" in found.to_text() and "could not be asked" in found.to_text()


def test_rules_remember_their_own_effects(rules, applicants, tmp_path):
    rules.save(tmp_path / "rules.json")
    ((feature, share, favours),) = rulelens.load(tmp_path / "rules.json").record.effects
    assert (rules.schema[feature].name, rules.classes_[favours]) == ("income", "yes")
    assert share == pytest.approx(reliance(rules, None, applicants).features[0].rules, abs=0.03)


def test_of_35000_words_those_that_decide_lead_and_a_common_one_does_not():
    rng = np.random.default_rng(0)
    names = ["the", "goal", "coach", *(f"w{number}" for number in range(34_997))]
    leading = sparse.csr_array(rng.random((600, 3)) < [0.95, 0.3, 0.1], dtype=float)
    X = sparse.hstack([leading, sparse.random_array((600, 34_997), density=3e-4, rng=rng)], format="csr")

    def model(rows):
        assert sparse.issparse(rows)
        return np.where(rows[:, [1, 2]].toarray().any(axis=1), "sport", "other")

    rules = rulelens.extract(model, X, feature_names=names, method="cart", max_rules=2)
    found = reliance(rules, model, X)
    goal, coach = leading.toarray()[:, 1:].T > 0
    assert [(word.name, word.favours, word.in_rules) for word in found.drivers] == [
        ('"goal"', "sport", True),
        ('"coach"', "sport", False),
    ]
    assert [word.network for word in found.drivers] == pytest.approx([1 - coach.mean(), 1 - goal.mean()], abs=0.05)
    assert found.drivers[0].rules == pytest.approx(1)


def test_few_queries_suffice_to_rank_a_rare_word_above_common_ones_that_tip_close_decisions():
    rng = np.random.default_rng(0)
    names = ["goal", *(f"common{number}" for number in range(20)), *(f"w{number}" for number in range(100))]
    X = sparse.csr_array(rng.random((2000, 121)) < [0.08] + [0.8] * 20 + [0.1] * 100, dtype=float)
    points = np.concatenate([[20], rng.choice([-0.1, 0.1], 20), rng.normal(size=100)])

    def model(rows):
        return rows @ points > 4

    rules = rulelens.extract(model, X, feature_names=names, method="cart", max_rules=2)
    leader = reliance(rules, model, X, max_queries=6000).features[0]
    without_goal = X[:, 1:] @ points[1:]
    effect = ((without_goal + 20 > 4) & (without_goal <= 4)).mean()
    assert (leader.name, leader.network) == ('"goal"', pytest.approx(effect, abs=0.06))


def test_a_text_model_is_asked_about_texts_with_and_without_the_word():
    texts = [f"{opinion} film {filler}" for opinion in ("great", "dull", "a", "the") for filler in "uvwxyz"] * 2
    texts += ["Ermintrude saw it"]

    def model(rows):
        return ["liked" if {"great", "Ermintrude"} & set(text.split()) else "not" for text in rows]

    rules = rulelens.extract(model, texts, method="cart", max_rules=2)
    found = reliance(rules, model, texts)
    assert [(word.name, word.favours) for word in found.drivers] == [('"great"', "liked")]
    assert found.drivers[0].network == pytest.approx(48 / 49)
    assert "ermintrude" not in rules.to_html(reliance=found).lower()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sensitive": ["Sex"]}, "names 'Sex', which the data does not have; choose from 'noise', 'income', 'sex'"),
        ({"sensitive": True}, "takes the names of columns"),
        ({"sample_weight": [1, 2]}, "2 weights"),
        ({"sensitve": ["sex"]}, "no setting 'sensitve'"),
    ],
)
def test_bad_settings_are_named(rules, applicants, settings, message):
    with pytest.raises(rulelens.InputError, match=message):
        reliance(rules, approves, applicants, **settings)


@given(st.integers(0, 999), st.integers(2, 6), st.booleans())
def test_association_is_the_adjusted_analysis_of_variance(seed, group_count, is_sparse):
    rng = np.random.default_rng(seed)
    groups = np.arange(40) % (2 if is_sparse else group_count)
    column = groups[:, None].astype(float)
    schema, rows = Schema.infer(sparse.csr_array(column) if is_sparse else column)
    trials = Trials.draw(rows, None, seed)
    groups = groups[trials.distinct_origins]
    target = number_target(rng.normal(size=40) + groups)
    (explained,), (p_value,) = associate(trials, schema, np.array([0]), target)
    within = [target[groups == group, 0] for group in np.unique(groups)]
    error_variance = sum(part.var() * len(part) for part in within) / (40 - len(within))
    assert explained == pytest.approx(max(1 - error_variance / target.var(ddof=1), 0))
    assert p_value == pytest.approx(stats.f_oneway(*within).pvalue)
    assert associate(trials, schema, np.array([0]), category_target(groups)).explained == pytest.approx(1)
