"""The curves of fidelity against length, the area under them, and the labels of methods with swept budgets."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulelens.experiment.analysis import AnalysisConfig
from rulelens.experiment.analysis.curves import Curves
from rulelens.experiment.analysis.job import compare
from rulelens.experiment.analysis.tables import length_notes, length_table
from rulelens.experiment.analysis.verdict import conclusion


@pytest.fixture
def sweep(record):
    """Make a method's runs on some data sets from its fidelity at each ``max_length``, which it fills."""

    def runs(method, fidelities, datasets=("iris", "wine")):
        return [
            record(name, method, fidelity, length, params={"extractor.max_length": str(length)}, noise=0)
            for name in datasets
            for length, fidelity in fidelities.items()
        ]

    return runs


def only_study(records, **config):
    (study,) = compare(records, AnalysisConfig(**config)).studies
    return study


def areas(records, **config):
    return only_study(records, **config).equal_length.finding.means.mean().to_dict()


def as_numbers(record):
    folds = {name: values for name, values in record.folds.items() if name != "baseline_fidelity"}
    return replace(record, task="regression", folds=folds | {"val_mean_gap": [1234.5] * 5})


def test_885_terms_do_not_beat_10(record):
    levels = {"long": (0.99, 885), "short": (0.9, 10), "unreadable": (1.0, 10**6)}
    records = [record(f"set{index}", name, *level, noise=0) for index in range(8) for name, level in levels.items()]
    expected = {"short": 0.9, "long": 0.5 + 0.49 * math.log10(1000 / 885) / 2, "unreadable": 0.5}
    assert areas(records) == pytest.approx(expected)
    assert areas(records, methods=["short", "long"])["long"] == pytest.approx(expected["long"])
    title, opening, *_ = compare(records, AnalysisConfig()).to_text().split("\n\n")
    assert title == "Analysis of 24 runs of 3 methods on 8 data sets"
    assert " ".join(opening.split()) == (
        "At equal length, short comes first. Held-out fidelity averaged over lengths from 10 to 1,000 is 90.0% for "
        "short and 51.3% for long, which comes next. short is best, alone or tied, on 8 of 8 data sets. "
        "The lead is significant over unreadable, but not over long."
    )
    one_size, out_of_range = length_notes(only_study(records).equal_length)
    assert "one size" in one_size and "'unreadable on set0'" in out_of_range


def test_a_swept_budget_is_an_axis_and_the_best_score_is_not_chosen(sweep):
    records = sweep("a", {4: 0.6, 8: 0.9, 16: 0.6}) + sweep("b", {4: 0.7, 8: 0.8, 16: 0.9})
    study = only_study(records)
    assert length_table(study.equal_length).to_numpy().tolist() == [
        ["80.0", "1.00 a", "70.0", "80.0", "90.0", "4 to 16"],
        ["70.0", "2.00 a", "60.0", "90.0", "60.0", "4 to 16"],
    ]
    assert study.budgets == {"max_length=16": ["a", "b"]}
    assert study.finding("val_fidelity").means.mean().to_dict() == pytest.approx({"a": 0.6, "b": 0.9})
    assert areas(records, lengths=[8]) == pytest.approx({"a": 0.9, "b": 0.8})
    assert areas(records, lengths=[2, 8]) == pytest.approx({"a": 0.55, "b": 0.6})


def test_constant_rules_have_a_length_of_0(record):
    study = only_study([record("iris", "a", 0.9, 5, noise=0), record("iris", "lazy", 0.5, 0, noise=0)])
    assert length_table(study.equal_length)["own length"].to_dict() == {"a": "5", "lazy": "0"}


def test_the_conclusion_says_when_the_first_method_lacks_the_best_mean(sweep):
    close = ["iris", "wine", "digits"]
    records = sweep("a", {4: 0.8}, [*close, "xor"]) + sweep("b", {4: 0.79}, close) + sweep("b", {4: 1.0}, ["xor"])
    assert conclusion(only_study(records)).startswith("At equal length, a comes first by rank.")


def test_within_one_common_budget_the_area_is_the_fidelity(record):
    budget = {"extractor.max_length": "20"}
    records = [
        record("iris", "a", 0.9, 5, params=budget, noise=0),
        record("iris", "b", 0.97, 20, params=budget, noise=0),
    ]
    assert areas(records) == pytest.approx({"a": 0.9, "b": 0.97})


def test_a_budget_that_a_method_could_not_keep_gives_it_the_baseline(sweep):
    records = sweep("a", {4: 0.7, 8: 0.7}) + sweep("b", {4: 0.7, 8: 0.8}) + sweep("c", {8: 1.0})
    assert areas(records) == pytest.approx({"a": 0.7, "b": 0.75, "c": 0.75})
    assert "more sizes than c" in length_notes(only_study(records).equal_length)[0]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 40), st.floats(-2, 1)), max_size=8))
def test_the_area_and_the_mean_curve_agree_with_a_sum_over_whole_lengths(drawn):
    points = [(0, 7, 0.6), (1, 35, 0.8), *drawn]

    def height(fold, length):
        fitting = [(size, fidelity) for own_fold, size, fidelity in points if own_fold == fold and size <= length]
        longest = max((size for size, _ in fitting), default=None)
        return np.mean([fidelity for size, fidelity in fitting if size == longest] or [0.25])

    table = pd.DataFrame(points, columns=["fold", "length", "val_fidelity"])
    curves = Curves(table.assign(task="t", seed="0", method="m", baseline_fidelity=0.25), lengths=[3, 30])
    expected = [sum(height(fold, n) * math.log10((n + 1) / n) for n in range(3, 30)) for fold in (0, 1)]
    assert curves.areas()["m"].tolist() == pytest.approx(expected)
    for length, mean in curves.mean_curves["t"]["m"].items():
        assert mean == pytest.approx((height(0, length) + height(1, length)) / 2)


def test_an_earlier_run_without_the_budget_marks_no_method(record):
    budget = {"extractor.max_rules": "16"}
    records = [record(name, method, params=budget) for name in ("iris", "wine") for method in ("cart", "distill")]
    study = only_study([*records, record("iris", "distill")])
    assert sorted(study.equal_length.finding.comparison.methods) == ["cart", "distill"]
    assert (study.budgets, study.notes) == ({"max_rules=16": ["cart", "distill"]}, [])


def test_a_setting_is_stated_for_all_methods_that_have_it_or_for_none(record):
    records = [
        record("iris", "a", params={"extractor.form": "list", "extractor.time_limit": "5"}),
        record("iris", "a", params={"extractor.form": "tree"}),
        record("iris", "b", params={"extractor.form": "tree", "extractor.depth": "3"}),
        record("iris", "c"),
    ]
    assert sorted(areas(records)) == [
        "a (form=list, time_limit=5)",
        "a (form=tree, time_limit=None)",
        "b (form=tree, time_limit=None)",
        "c (time_limit=None)",
    ]
    assert sorted(areas(records, methods=["b", "c"])) == ["b", "c"]


@pytest.mark.parametrize(("code", "budget"), [("earlier", 8), ("", 4)])
def test_a_curve_never_joins_two_versions_of_a_methods_code(sweep, code, budget):
    earlier = [replace(run, code=code, method="old", run_id=f"old{run.run_id}") for run in sweep("a", {budget: 0.6})]
    methods = sorted(areas(sweep("a", {4: 0.9}) + sweep("b", {4: 0.8}) + earlier))
    assert [method[:3] for method in methods] == ["a", "a [", "b"]


def test_numbers_are_compared_apart_by_r_squared_which_may_be_negative(sweep):
    numbers = sweep("a", {4: -3.0, 8: 0.5}, ["bike", "rent"]) + sweep("b", {4: 0.2, 8: 0.4}, ["bike", "rent"])
    classes = sweep("a", {4: 0.9}) + sweep("b", {4: 0.8})
    report = compare([*map(as_numbers, numbers), *classes], AnalysisConfig())
    of_classes, of_numbers = report.studies
    assert (of_classes.title, list(of_classes.findings[0].means.index)) == ("classification", ["iris", "wine"])
    assert of_classes.finding("val_mean_gap") is None
    assert "R² = 0.300 for b and R² = -1.250 for a" in conclusion(of_numbers)
    assert of_numbers.equal_length.curves.at(2).to_numpy().tolist() == [[0, 0], [0, 0]]
    table = report.mean_tables()[1]
    assert table.loc[("bike", "a, max_length=4"), ["val_fidelity (R²)", "val_mean_gap"]].tolist() == [
        "-3.000 ± 0.000",
        "1,234 ± 0",
    ]
