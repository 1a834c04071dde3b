from dataclasses import replace

import numpy as np
import pytest

from rulelens import InputError
from rulelens.experiment.analysis import AnalysisConfig
from rulelens.experiment.analysis.job import compare
from rulelens.experiment.analysis.tradeoff import tradeoff
from rulelens.experiment.analysis.verdict import verdict


def findings(records, **settings):
    (study,) = compare(records, AnalysisConfig(**settings)).studies
    return {finding.measure.name: finding for finding in study.findings}


def test_verdicts_follow_each_measures_direction(grid):
    found = findings(grid)
    assert verdict(found["val_fidelity"]) == [
        "large comes first, but is not significantly better than medium.",
        "large is significantly better than small.",
    ]
    assert verdict(found["term_count"])[1] == "small is significantly better than large."
    assert verdict(found["rule_count"]) == ["All methods tie."]


def test_seeds_and_folds_are_not_blocks(grid, record):
    repeats = [record(old.names["dataset"], old.names["extractor"], seed=1) for old in grid]
    assert findings(grid + repeats)["val_fidelity"].comparison.block_count == 8


def test_the_papers_protocol_counts_folds_and_says_so(grid):
    report = compare(grid, AnalysisConfig(blocks="fold"))
    assert report.studies[0].findings[0].comparison.block_count == 40
    assert "p-values are too small" in report.to_text()


def test_one_data_set_gets_the_corrected_test(grid):
    comparison = findings(grid, datasets=["set3"])["val_fidelity"].comparison
    assert (comparison.test, comparison.groups) == ("corrected_t", [["large"], ["medium"], ["small"]])


def test_two_methods_get_wilcoxon(grid):
    comparison = findings(grid, methods=["small", "large"])["val_fidelity"].comparison
    assert (comparison.test, comparison.p_value) == ("wilcoxon", pytest.approx(2 / 2**8))


def test_the_table_has_the_mean_and_sample_deviation(record):
    first = replace(record("wine", "a"), folds={"val_fidelity": [0.8, 0.9, 1.0], "rule_count": [1e17, 2e17, 3e17]})
    second = replace(record("wine", "b"), folds={"val_fidelity": [0.5, 0.6, 0.7]})
    (table,) = compare([first, second], AnalysisConfig()).mean_tables()
    assert table.to_numpy().tolist() == [["90.0 ± 10.0", "2.0e+17 ± 1.0e+17", "3"], ["60.0 ± 10.0", "–", "3"]]


def test_one_gap_costs_its_data_set_and_is_named(grid):
    (study,) = compare(grid[1:], AnalysisConfig()).studies
    assert study.findings[0].means.shape == (7, 3)
    assert study.notes == ["Left out of the tests: set0, which has no result for 'large'."]


def test_a_method_that_ran_once_is_left_out_and_named(grid, record):
    (study,) = compare([*grid, record("set0", "rare")], AnalysisConfig()).studies
    assert study.findings[0].means.shape == (8, 3)
    assert "rare, which has no result on 'set1'" in study.notes[0]


def test_a_gap_in_one_fold_concerns_its_measure_alone(grid):
    grid[0].folds["term_count"][2] = np.nan
    (study,) = compare(grid, AnalysisConfig()).studies
    assert [len(finding.means) for finding in study.findings] == [8, 8, 8, 7]
    assert study.notes == ["Left out of the tests on term_count: set0, which has no result for 'large'."]


def test_a_seed_of_one_method_alone_is_not_paired(grid, record):
    (study,) = compare([*grid, record("set0", "small", 0.1, seed=7)], AnalysisConfig()).studies
    assert study.findings[0].means.loc["set0", "small"] == pytest.approx(0.85, abs=0.01)
    assert "set0 with seed 7" in study.notes[0]


def test_a_methods_settings_are_never_pooled(record):
    records = [record("wine", "cart", f, params={"extractor.leaf": n}) for f, n in ((0.9, "64"), (0.7, "4"))]
    assert findings(records)["val_fidelity"].comparison.methods == ["cart (leaf=64)", "cart (leaf=4)"]


@pytest.mark.parametrize(
    ("change", "title"),
    [
        ({"architecture": "80-20"}, "all, 80-20"),
        ({"params": {"training.patience": "9"}}, "all, 100-30 (patience=9)"),
        ({"params": {"dataset.binary": "True"}}, "all, 100-30 (binary=True)"),
    ],
)
def test_other_settings_get_a_study_of_their_own(grid, record, change, title):
    others = [record(f"set{index}", method, 0.5, **change) for index in range(3) for method in ("large", "small")]
    studies = {study.title: study.findings[0].means for study in compare(grid + others, AnalysisConfig()).studies}
    assert {name: means.shape for name, means in studies.items()} == {"all, 100-30": (8, 3), title: (3, 2)}


def test_a_changed_file_is_neither_pooled_nor_counted_twice(grid, record):
    older = [record("set0", method, 0.5, contents="old") for method in ("large", "small")]
    studies = compare(grid + older, AnalysisConfig()).studies
    assert [study.findings[0].means.shape for study in studies] == [(8, 3), (1, 2)]
    assert studies[0].findings[0].means.min(axis=None) > 0.8


def test_data_sets_may_each_have_their_own_architecture(record):
    records = [record(name, method, architecture=f"tuned_{name}") for name in "xyz" for method in "ab"]
    assert findings(records)["val_fidelity"].comparison.block_count == 3


def test_by_divides_the_runs(record):
    records = [record("news", method, params={"dataset.binary": task}) for task in ("True", "False") for method in "ab"]
    studies = compare(records, AnalysisConfig(blocks="fold", by=["dataset.binary"])).studies
    assert [study.title for study in studies] == ["dataset.binary=False", "dataset.binary=True"]


def test_by_takes_a_data_setting_that_every_run_left_at_its_default(record):
    records = [record("news", method) for method in "ab"]
    (study,) = compare(records, AnalysisConfig(by=["dataset.binary", "dataset.text.preset"])).studies
    assert study.title == "dataset.binary=False, dataset.text.preset=stems"
    with pytest.raises(InputError, match="no run has such a parameter"):
        compare(records, AnalysisConfig(by=["dataset.binery"]))


@pytest.mark.parametrize(("stored", "today"), [("ocr", "ngrams"), ("audio", None)])
def test_a_presets_other_name_is_the_same_setting(record, stored, today):
    def run(dataset, method, preset):
        return record(dataset, method, params={"dataset.text.preset": preset} if preset else {})

    records = [run(dataset, method, preset) for dataset, preset in [("old", stored), ("new", today)] for method in "ab"]
    (study,) = compare(records, AnalysisConfig(by=["dataset.text.preset"])).studies
    assert study.title == f"dataset.text.preset={today or 'stems'}"
    assert study.findings[0].comparison.block_count == 2


def test_the_terminal_quotes_length_and_other_sizes_on_request(grid):
    printed = compare(grid, AnalysisConfig()).to_text()
    assert "length: " in printed and "term_count" not in printed and "missing" not in printed
    assert "term_count: " in compare(grid, AnalysisConfig(measures=["term_count"])).to_text()


@pytest.mark.parametrize(("old_count", "size"), [(3, "length"), (24, "term_count")])
def test_runs_without_length_are_analysed_and_counted(grid, old_count, size):
    for old in grid[:old_count]:
        del old.folds["length"]
    report = compare(grid, AnalysisConfig())
    (study,) = report.studies
    assert study.size_finding.measure.name == size
    assert len(study.finding("val_fidelity").means) == 8
    assert tradeoff(study)["size"].tolist() == pytest.approx([100, 30, 10])
    assert f"Length is missing for {old_count} runs" in report.to_text()
    assert f"{size}: " in report.to_text()


def test_the_newest_of_two_like_runs_counts(grid, record):
    report = compare([record("set0", "large", 0.2), *grid], AnalysisConfig())
    assert report.summary.loc[("classification", "set0", "large", ""), "val_fidelity_mean"] == pytest.approx(
        0.2, abs=0.01
    )
    assert report.notes == [
        "If a method ran again on the same folds, only its newest run counts. That leaves out 1 older run."
    ]


def test_the_tradeoff_marks_beaten_methods(grid, record):
    bloated = [record(f"set{index}", "bloated", 0.88, 500) for index in range(8)]
    points = tradeoff(compare(grid + bloated, AnalysisConfig()).studies[0])
    assert points["unbeaten"].to_dict() == {"large": True, "medium": True, "bloated": False, "small": True}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"missing": "error"}, "val_fidelity is missing for 'large on set0"),
        ({"methods": ["small"]}, "needs two methods"),
        ({"methods": ["smal"]}, "no finished run has the extractor 'smal'"),
        ({"datasets": ["iris"]}, "no finished run has the dataset 'iris'"),
        ({"measures": ["val_accuracy"]}, "no run has the measure"),
        ({"measures": ["speed"]}, "measures"),
        ({"by": ["colour"]}, "colour"),
        ({"lengths": [0, 5]}, "lengths"),
        ({"datasets": ["set0"], "methods": ["large"]}, "none of the chosen methods has run"),
        ({"alpha": 5}, "alpha"),
        ({"blocks": "seed"}, "blocks"),
    ],
)
def test_refusals(grid, settings, message):
    with pytest.raises(InputError, match=message):
        compare(grid[1:], AnalysisConfig(**settings))


def test_runs_that_share_no_folds_are_refused(record):
    with pytest.raises(InputError, match="no two methods have run with the same"):
        compare([record("wine", "a"), record("wine", "b", seed=1)], AnalysisConfig())
