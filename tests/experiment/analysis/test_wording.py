import math

import pytest

from rulelens.experiment.analysis.measures import MEASURES
from rulelens.experiment.analysis.verdict import p_text


@pytest.mark.parametrize(
    ("p", "alpha", "text"),
    [
        (0.0741, 0.05, "p = 0.074"),
        (0.05037, 0.05, "p = 0.0504"),
        (0.04996, 0.05, "p = 0.04996"),
        (0.05, 0.05, "p = 0.05"),
        (2e-5, 0.05, "p < 0.0001"),
        (2e-5, 1e-5, "p = 2e-05"),
    ],
)
def test_a_p_value_shows_its_side_of_the_level(p, alpha, text):
    assert p_text(p, alpha) == text


@pytest.mark.parametrize(
    ("mean", "text"),
    [
        (0.0004, "0.0004"),
        (0.0042, "0.004"),
        (0.5, "0.50"),
        (0, "0.0"),
        (319.2, "319"),
        (2e9, "2.0e+09"),
        (math.nan, "–"),
    ],
)
def test_costs_of_any_size_keep_a_digit(mean, text):
    assert MEASURES["extract_seconds"].show(mean) == text
