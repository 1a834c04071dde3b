import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from rulelens.induction.literal_scores import (
    ESTIMATED_PRECISION,
    INFORMATION_GAIN,
    NEGATIVE_ENTROPY,
    SIGNIFICANCE_BONUS,
    CoverObjective,
)
from rulelens.induction.literal_search import LiteralSearch
from rulelens.induction.pool import Pool
from rulelens.rules.evaluator import holds
from rulelens.schema import Schema


def every_subset(values, is_category):
    missing = np.isnan(values)
    for value in np.unique(values[~missing]):
        if is_category:
            yield values == value
        else:
            yield values <= value
            yield (values <= value) | missing
    yield missing


def score(objective, covered):
    rows = covered.sum()
    rest = objective.totals - covered
    if objective.measure == INFORMATION_GAIN:
        spread = [part.sum() * stats.entropy(part) for part in (objective.totals, covered, rest)]
        return spread[0] - spread[1] - spread[2]
    likelihood_ratio = 2 * rows * stats.entropy(covered, objective.totals)
    bonus = SIGNIFICANCE_BONUS if likelihood_ratio >= objective.critical_value else 0.0
    if objective.measure == NEGATIVE_ENTROPY:
        return bonus - stats.entropy(covered) + 1e-6 * rows / objective.totals.sum()
    return bonus + (covered + objective.prior)[covered.argmax()] / (rows + objective.prior.sum())


@given(
    st.integers(0, 10_000), st.sampled_from([INFORMATION_GAIN, NEGATIVE_ENTROPY, ESTIMATED_PRECISION]), st.booleans()
)
def test_each_feature_offers_the_literal_that_brute_force_finds(seed, measure, is_sparse):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "number": rng.integers(-2, 4, 60),
            "gaps": np.where(rng.random(60) < 0.3, np.nan, rng.integers(4, size=60)),
            "kind": rng.choice(np.array(["a", "b", "c", None], object), 60),
        }
    )
    schema, matrix = Schema.infer(frame)
    pool = Pool(matrix, schema, rng.integers(3, size=60), 4)
    if is_sparse:
        # The dense bins keep every value apart. In sparse rows, their common bin must be that of zero.
        bins = pool.bins
        pool = Pool(sparse.csr_array(matrix), schema, pool.labels, 4)
        zero = np.add.reduceat(bins.upper < 0, bins.starts[:-1])
        pool.bins = bins._replace(common=bins.starts[:-1] + zero)
    search = LiteralSearch(pool)
    total = search.class_counts(np.arange(60))
    objective = CoverObjective(measure, total, total / 20, 3.0)
    # Several searches in a row, since each starts from the histograms of the last.
    for share in 0.9, 0.8, 0.2, 0.8:
        rows = np.flatnonzero(rng.random(50) < share)
        always_covered = search.class_counts(np.arange(50, 55 if measure == INFORMATION_GAIN else 50))
        expected = {}
        for feature, values in enumerate(matrix[rows].T):
            masks = [mask for mask in every_subset(values, feature == 2) if 0 < mask.sum() < len(rows)]
            if masks:
                sides = [side for mask in masks for side in (mask, ~mask)]
                expected[feature] = max(
                    score(objective, always_covered + search.class_counts(rows[side])) for side in sides
                )
        found = search.best(rows, objective, 3, always_covered)
        assert {literal.condition.feature: value for value, literal in found} == pytest.approx(expected, abs=1e-8)
        for value, literal in found:
            mask = holds(literal.condition, matrix[rows], schema) == literal.holds
            assert (mask == search.mask(literal, rows)).all()
            assert score(objective, always_covered + search.class_counts(rows[mask])) == pytest.approx(value, abs=1e-8)
