from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from rulelens import InputError
from rulelens.evaluation.multiple_tests import holm
from rulelens.evaluation.significance import compare_blocks, compare_folds

# Demšar (2006), Table 6: AUC x 1000. 975.1 stands for a printed tie that the paper ranks apart.
DEMSAR = pd.DataFrame(
    {
        "C4.5": [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
        "C4.5+m": [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
        "C4.5+cf": [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975.1, 946],
        "C4.5+m+cf": [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
    }
)


def test_demsar_table():
    result = compare_blocks(DEMSAR)
    assert result.mean_ranks[DEMSAR.columns].tolist() == pytest.approx([3.143, 2.0, 2.893, 1.964], abs=5e-4)
    assert result.statistics == pytest.approx(
        {"chi_squared": 9.28, "iman_davenport_f": 3.69, "critical_difference": 1.25}, abs=5e-3
    )
    assert result.rejects
    assert result.groups == [["C4.5+m+cf", "C4.5+m", "C4.5+cf", "C4.5"]]


def test_demsar_table_at_ten_percent():
    result = compare_blocks(DEMSAR, alpha=0.1)
    assert result.statistics["critical_difference"] == pytest.approx(1.12, abs=5e-3)
    assert result.groups == [["C4.5+m+cf", "C4.5+m", "C4.5+cf"], ["C4.5+cf", "C4.5"]]


def test_lower_is_better_mirrors_the_ranks():
    mirrored = compare_blocks(-DEMSAR, lower_is_better=True)
    pd.testing.assert_series_equal(mirrored.mean_ranks, compare_blocks(DEMSAR).mean_ranks)


def test_two_methods_get_wilcoxon():
    result = compare_blocks(DEMSAR[["C4.5", "C4.5+m"]])
    assert (result.test, result.groups) == ("wilcoxon", [["C4.5+m"], ["C4.5"]])
    assert result.statistics["wilcoxon_t"] == pytest.approx(12)  # As in Demšar's Table 2.


def test_wilcoxon_splits_the_ties_between_the_two_methods():
    gaps = [-1, -2, *range(3, 10), *[0] * 10]
    result = compare_blocks(pd.DataFrame({"a": gaps, "b": 0}))
    assert result.statistics["wilcoxon_t"] == pytest.approx(11 + 12 + 55 / 2)
    assert result.p_value == pytest.approx(0.069, abs=5e-4)
    assert compare_blocks(pd.DataFrame({"a": [*gaps, 0], "b": 0})).p_value == result.p_value


def test_wilcoxon_places_wide_wins_ahead_of_more_narrow_ones():
    gaps = np.r_[-np.arange(1, 52), np.arange(100, 149)]
    result = compare_blocks(pd.DataFrame({"often": 0, "widely": gaps}))
    assert result.mean_ranks.index[0] == "often"
    assert result.beats.loc["widely", "often"]


@pytest.mark.parametrize("width", [2, 4])
def test_all_ties(width):
    table = pd.DataFrame(np.ones((6, width)))
    for result in (compare_blocks(table), compare_folds(table, 6)):
        assert (result.p_value, len(result.groups)) == (1, 1)


def test_rounding_noise_is_a_tie():
    assert compare_blocks(pd.DataFrame({"a": [0.1 + 0.2] * 9, "b": 0.3, "c": 0.3})).p_value == 1


def test_two_blocks_in_one_order_prove_nothing():
    assert compare_blocks(pd.DataFrame([[1, 2, 3], [4, 5, 6]])).p_value == pytest.approx(1 / 6)


def test_one_row_more_in_each_of_three_folds_proves_nothing():
    hits = np.array([47, 45, 48])
    assert not compare_folds(pd.DataFrame({"a": hits + 1, "b": hits}) / 50, 3).rejects


def test_a_wide_gap_that_never_varies_is_significant():
    result = compare_folds(pd.DataFrame({"a": 4, "b": 64, "c": [63, 64, 64]}), 3, lower_is_better=True)
    assert result.groups == [["a"], ["c", "b"]]


def test_corrected_t_widens_the_plain_test():
    table = pd.DataFrame(np.random.default_rng(0).normal([0.9, 0.885], 0.01, (10, 2)), columns=["a", "b"])
    plain = stats.ttest_rel(table["a"], table["b"])
    expected = 2 * stats.t.sf(plain.statistic / np.sqrt(1 + 10 / 9), 9)
    assert compare_folds(table, 10).p_value == pytest.approx(expected)
    assert compare_folds(table, 10).methods == ["a", "b"]
    assert compare_folds(table, 10, lower_is_better=True).methods == ["b", "a"]


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_missing_cell_is_named():
    with pytest.raises(InputError, match="b on wine"):
        compare_blocks(pd.DataFrame({"a": [1, 2], "b": [1, None], "c": [3, 4]}, index=["iris", "wine"]))


@settings(max_examples=30)
@given(arrays(int, (12, 5), elements=st.integers(0, 6), fill=st.nothing()), st.integers(0, 2), st.booleans())
def test_methods_share_a_group_exactly_when_neither_wins(noise, slope, on_folds):
    table = pd.DataFrame(noise + slope * np.arange(5), columns=list("abcde"))
    result = compare_folds(table, 12) if on_folds else compare_blocks(table)
    for a, b in combinations(result.methods, 2):
        assert result.beats.loc[a, b] != any(a in group and b in group for group in result.groups)
        if not on_folds:
            far = result.positions[b] - result.positions[a] > result.statistics["critical_difference"]
            assert result.beats.loc[a, b] == (far and result.rejects)
