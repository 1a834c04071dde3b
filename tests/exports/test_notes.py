"""The sentences under the rules say what happens to a missing value in each column."""

import pandas as pd
import pytest

from rulelens.exports.notes import notes
from rulelens.rules.conditions import InSet, Literal, Threshold
from rulelens.rules.graph import Graph, Leaf, Rule

TABLE = pd.DataFrame(
    {
        "age": [20, 30, 30, 60],
        "children": [0, 0, 0, 2],
        "debt": [0.5, None, 0.2, 0.9],
        "income": [None, 10.0, 20.0, 30.0],
        "job": ["cook", "cook", "nurse", "pilot"],
        "region": ["EU", "NA", "EU", "NA"],
    }
)
ONLY_IF_STATED = 'meets only the conditions that say "or missing" or "is missing".'


def notes_on_missing_values(make, names):
    rules = []
    for name in names:
        feature = TABLE.columns.get_loc(name)
        test = InSet(feature, (0,)) if name in ("job", "region") else Threshold(feature, 25.0)
        rules.append(Rule((Literal(test),), Leaf(1)))
    graph = Graph.from_list([*rules, Rule((), Leaf(0))])
    return [note for note in notes(make.counted(graph, TABLE)) if "missing" in note]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["age"], ["A missing number is replaced by a typical value: 30 for age."]),
        (["children"], ["A missing number is replaced by 0."]),
        (["age", "children"], ["A missing number is replaced by a typical value: 30 for age, 0 for the rest."]),
        (["debt", "income"], [f"A missing value in debt or income {ONLY_IF_STATED}"]),
        (
            ["children", "debt"],
            [f"A missing value in debt {ONLY_IF_STATED}", "Any other missing number is replaced by 0."],
        ),
        (["job"], ["A missing category equals none of the categories that the rules name."]),
        (
            ["job", "region"],
            [
                "A missing value in region is read as the category NA.",
                "Any other missing category equals none of the categories that the rules name.",
            ],
        ),
    ],
)
def test_each_column_in_the_rules_is_covered_by_one_note(make, names, expected):
    assert notes_on_missing_values(make, names) == expected
