import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rulelens
from rulelens.evaluation.overlap import overlap
from rulelens.rules.conditions import InSet, Literal, MofN, Sum, Threshold, WeightedSum
from rulelens.rules.graph import Graph, Leaf, Rule, Step
from rulelens.rules.model import RuleModel
from rulelens.rules.score import ClassScore, Score, ScoreLine

AGE, MONTHS, JOB = range(3)
X = pd.DataFrame({"age": np.arange(6000) / 60, "months": np.arange(6000) / 5, "job": ["cook", "pilot"] * 3000})
OLD = Literal(Threshold(AGE, 50.0))
COOK = Literal(InSet(JOB, (0,)))


@pytest.fixture(scope="module")
def overlap_of():
    schema = rulelens.extract(lambda rows: rows["age"] > 50, X, "cart").schema
    rows = schema.encode(X)

    def measure(*graphs, layout=np.asarray):
        labels = np.zeros(len(rows), int)
        one, other = (RuleModel.with_support(graph, schema, np.arange(2), rows, labels) for graph in graphs)
        assert overlap(one, other, layout(rows)) == overlap(other, one, layout(rows))
        return overlap(one, other, layout(rows))

    return measure


def one_rule(*literals):
    default = Rule((), Leaf(0))
    return Graph.from_list([Rule(literals, Leaf(1)), default] if literals else [default])


def score_of(*lines):
    return Graph.from_score(Score((ClassScore(0, 1, ()), ClassScore(1, 0, lines))))


@pytest.mark.parametrize(
    "graph",
    [
        one_rule(COOK, OLD),
        one_rule(OLD.negated(), Literal(InSet(JOB, (1,)))),
        one_rule(Literal(MofN(1, (OLD, COOK)))),
        one_rule(Literal(WeightedSum(Sum((OLD.condition, COOK.condition), (2.0, 1.0)), 1.5))),
        score_of(ScoreLine(OLD, 2, (ScoreLine(COOK, 1),))),
        Graph.from_steps([Step(0, OLD), Step(1, COOK), Step(2, Leaf(0)), Step(1, Leaf(1)), Step(0, Leaf(0))]),
    ],
)
def test_the_same_tests_overlap_fully_in_every_form(overlap_of, graph):
    assert overlap_of(graph, graph) == overlap_of(graph, one_rule(OLD, COOK)) == 1


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("threshold", "expected"), [(50.5, 1), (60, 1), (62, 0.5), (5, 0.5), (500, 0.5)])
def test_a_threshold_may_move_a_little(overlap_of, threshold, expected, layout):
    moved = Literal(Threshold(AGE, float(threshold)))
    assert overlap_of(one_rule(OLD, COOK), one_rule(moved, COOK), layout=layout) == expected


def test_another_feature_is_another_test_though_it_splits_the_rows_alike(overlap_of):
    assert overlap_of(one_rule(OLD), one_rule(Literal(Threshold(MONTHS, 600.0)))) == 0


def test_weights_do_not_count(overlap_of):
    assert overlap_of(score_of(ScoreLine(AGE, 0.1)), score_of(ScoreLine(AGE, 0.3), ScoreLine(COOK, 1))) == 2 / 3


def test_rules_without_tests_and_tests_that_no_row_meets(overlap_of):
    never = Literal(Threshold(AGE, 500.0))
    assert overlap_of(one_rule(), one_rule()) == 1
    assert overlap_of(one_rule(), one_rule(OLD)) == 0
    assert overlap_of(one_rule(never), one_rule(OLD, never)) == 2 / 3
