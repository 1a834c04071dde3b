import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from rulelens.induction.binning import bin_rows, fit_bins
from rulelens.schema import Schema

values = st.floats(-1e150, 1e150) | st.sampled_from([0.0, -0.0, 1.0, -1.0, 5e-324, np.nan, -np.nan])


@given(arrays(np.float64, (40, 3), elements=values), st.sampled_from([np.asfortranarray, sparse.csr_array]))
def test_each_value_lies_in_the_first_range_that_reaches_it(X, layout):
    schema, matrix = Schema.infer(layout(X))
    bins = fit_bins(matrix, schema, 8)
    binned = bin_rows(bins, matrix)
    for row, start, stop in zip(X, binned.start, binned.stop, strict=True):
        expected = [
            end - 1 if np.isnan(value) else first + np.argmax(bins.upper[first:end] >= value)
            for value, first, end in zip(row, bins.starts, bins.starts[1:], strict=False)
        ]
        assert binned.entries[start:stop].tolist() == [found for found in expected if found not in bins.common]
