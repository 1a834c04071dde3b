"""The printout says what happens to a missing value, and how the rules were made."""

import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rulelens.rules.conditions import InSet, Literal, Sum, Threshold, WeightedSum
from rulelens.rules.exclusion import ExclusionCost
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.rules.model_output import ModelOutput
from rulelens.ruleset import RuleSet
from rulelens.schema import Spelling

TABLE = pd.DataFrame(
    {
        "age": [20, 30, 30, 60],
        "children": [0, 0, 0, 2],
        "debt": [0.5, None, 0.2, 0.9],
        "job": ["cook", "cook", "nurse", "pilot"],
        "region": ["EU", "NA", "EU", "NA"],
    }
)
UNMARKED = "A missing value meets only the tests that say so."
MARKED = "A missing value meets only the tests that say so or are marked *."


def one_rule(make, *literals):
    return make.counted(Graph.from_list([Rule(literals, Leaf(1)), Rule((), Leaf(0))]), TABLE)


@pytest.mark.parametrize(
    ("literals", "printed", "note"),
    [
        ([Literal(Threshold(0, 40.0))], "age > 40", UNMARKED),
        ([Literal(Threshold(0, 40.0), False)], "age <= 40*", MARKED),
        ([Literal(Threshold(0, 40.0), False), Literal(Threshold(0, 25.0, True))], "25 < age <= 40*", MARKED),
        ([Literal(Threshold(0, 35.0)), Literal(Threshold(0, 40.0), False)], "35 < age <= 40", UNMARKED),
        ([Literal(Threshold(2, 0.4))], "debt > 0.4", UNMARKED),
        ([Literal(Threshold(2, 0.4, True))], "(debt > 0.4 or missing)", UNMARKED),
        ([Literal(InSet(3, (0,)))], "job = cook", UNMARKED),
        ([Literal(InSet(3, (0,)), False)], "job != cook*", MARKED),
        # pandas reads the category NA as missing, so a missing value is taken for it.
        ([Literal(InSet(4, (1,)))], "region = NA*", MARKED),
        ([Literal(InSet(4, (1,)), False)], "region != NA", UNMARKED),
    ],
)
def test_a_test_that_a_missing_value_meets_says_so_or_is_marked(make, literals, printed, note):
    rules = one_rule(make, *literals)
    body, notes = rules.to_text().split("\n\n")
    assert f"IF {printed}  THEN" in body
    assert notes.splitlines()[0] == note
    assert rules.predict(pd.DataFrame([dict.fromkeys(TABLE)])) == ["yes" if printed[-1] in "*)" else "no"]


@pytest.mark.parametrize(
    ("features", "notes"),
    [
        ((0, 2), ["In a sum it counts as 30 for age."]),
        ((1, 2), ["In a sum it counts as 0."]),
        ((0, 1), ["In a sum it counts as 30 for age, 0 for the rest."]),
        ((2, 2), []),
    ],
)
def test_sums_come_with_the_typical_values_that_they_do_not_state(make, features, notes):
    rules = one_rule(make, Literal(WeightedSum(Sum(features, (2.0, 3.0)), 1.0)))
    assert rules.to_text().split("\n\n")[1].splitlines()[: 1 + len(notes)] == [UNMARKED, *notes]
    assert ("In a sum" in rules.to_text()) == bool(notes)


def test_the_users_markers_are_named(make):
    rules = one_rule(make, Literal(Threshold(0, 40.0))).with_spelling(Spelling(missing=("", "unknown")))
    assert rules.to_text().endswith("A missing value, or a cell that holds unknown, meets only the tests that say so.")


def test_a_decision_at_a_threshold_is_stated_in_the_text_and_the_code(make):
    plain = one_rule(make, Literal(Threshold(0, 40.0)))
    output = ModelOutput("probabilities", 2, threshold=0.2, label="a */ b")
    rules = RuleSet(replace(plain.record, model_output=output))
    for export in rules.to_text(), rules.to_python(), rules.to_sql():
        assert "is yes where its probability of that class is at least 0.2." in export
    assert sqlite3.connect(":memory:").execute(f"SELECT {rules.to_sql()} FROM (SELECT 50 AS age)").fetchone() == (
        "yes",
    )
    assert "answer" not in RuleSet(replace(plain.record, model_output=ModelOutput("logits", 2))).to_text()


def test_weights_and_steering_are_stated(make):
    plain = one_rule(make, Literal(Threshold(0, 40.0)))
    rules = RuleSet.with_support(
        plain.graph,
        plain.schema,
        plain.classes_,
        plain.schema.encode(TABLE),
        np.array([0, 0, 1, 1]),
        weights=np.array([0.1, 0.2, 0.1, 0.4]),
        excluded=("job", "region"),
        exclusion_cost=ExclusionCost(0.9, 0.95, 0.02, 0.08, 400),
        monotone={"age": 1, "debt": -1},
    )
    body, notes = rules.to_text().split("\n\n")
    assert body.splitlines()[-1].split()[-2:] == ["50%", "75%"]
    weighted, excluded, *monotone = notes.splitlines()[1:]
    assert weighted == "The rows have weights, and each figure counts a row by its weight."
    assert "though the model may use them: job and region. That costs 5.0 points" in excluded
    assert monotone == [
        "A larger age never changes the rules' answer from yes to no.",
        "A larger debt never changes the rules' answer from no to yes.",
    ]
