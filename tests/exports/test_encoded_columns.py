"""Dummy columns and ordered categories in the printout and the Python export."""

import math
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from rulelens.exports.wording import literal_text
from rulelens.rules.conditions import InSet, Literal
from rulelens.rules.graph import Graph, Leaf, Rule
from rulelens.schema import Schema

SIZES = ["small", "medium", "large", "very large"]
AGES = [10, 30, 40, 50, 60, 70]


@pytest.mark.filterwarnings("ignore:.*(dummy column|never saw|exactly one)")
def test_python_reads_dummy_columns_or_the_plain_one(dummies):
    rules, X = dummies
    exec(rules.to_python(), module := {})
    for rows in X, X[:-1].astype(str), pd.DataFrame({"job": ["nurse", "clerk", "judge", None]}):
        assert list(map(module["predict"], rows.to_dict("records"))) == rules.predict(rows).tolist()


def test_dummies_print_as_their_category(dummies, make):
    rules, X = dummies
    text = rules.to_text()
    assert "IF job = nurse " in text
    note = "job = other means that none of its dummy columns (job_cook, job_nurse, job_pilot) is set."
    assert (note in text) == ("job_clerk" not in X)
    only_nurse = Graph.from_list([rules.graph.rule(0), Rule((), Leaf(1))])
    assert "dummy columns" not in make.counted(only_nurse, (rules.schema, rules.schema.encode(X[:2]))).to_text()


@pytest.mark.parametrize(
    ("codes", "holds", "printed"),
    [
        ((1,), True, "size = medium"),
        ((0, 1), True, "size <= medium"),
        ((1, 2), True, "medium <= size <= large"),
        ((2, 3), False, "size <= medium*"),
        ((1, 2), False, "not (medium <= size <= large)*"),
        ((0, 3), True, 'size in {small, "very large"}'),
    ],
)
def test_ordered_categories_print_as_ranges(make, codes, holds, printed):
    X = pd.DataFrame({"size": pd.Categorical(SIZES, SIZES, ordered=True)})
    rule = Rule((Literal(InSet(0, codes), holds),), Leaf(1))
    text = make.counted(Graph.from_list([rule, Rule((), Leaf(0))]), X).to_text()
    assert f"IF {printed}  THEN" in text
    assert 'The order of size is small < medium < large < "very large".' in text


@pytest.mark.parametrize("right", [True, False])
@pytest.mark.parametrize("gaps", [[], [None]])
def test_intervals_print_as_the_numbers_that_they_hold(right, gaps):
    bands = pd.cut(np.array([*AGES, *gaps], float), [0, 15, 20, 35, 50, 65, math.inf], right=right)
    schema, _ = Schema.infer(pd.DataFrame({"age": bands}))
    intervals = bands.remove_unused_categories().categories
    for size, holds in product([1, 2, 3, 5], [True, False]):
        for codes in combinations(range(len(intervals)), size):
            printed = literal_text(Literal(InSet(0, codes), holds), schema, marked=True)
            for age in [-5, 5, 15, 17, *range(20, 80, 5)]:
                met = eval(printed.rstrip("*"), {"age": age})
                if not gaps and not any(age in interval for interval in intervals):
                    met = printed.endswith("*")  # As the note says.
                assert met == (any(age in intervals[code] for code in codes) == holds)


def test_the_opposite_of_the_lowest_intervals_is_a_plain_bound(make):
    X = pd.DataFrame({"age": pd.cut(AGES, [0, 20, 35, 50, 100])})
    listed = [Rule((Literal(InSet(0, (0, 1)), False),), Leaf(1)), Rule((Literal(InSet(0, (1,))),), Leaf(1))]
    rules = make.counted(Graph.from_list([*listed, Rule((), Leaf(0))]), X)
    assert rules.to_frame()["rule"].tolist() == ["age > 35", "20 < age <= 35", "otherwise"]
    assert "A value of age outside 0 < age <= 100 is in a range only if that is marked *." in rules.to_text()
