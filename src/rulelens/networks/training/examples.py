"""The scaled rows with their answers, handed out a batch at a time."""

from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from rulelens._core.matrix import Array, Matrix
from rulelens.networks.training.device import Device, Tensor
from rulelens.networks.training.layers import Inputs


class Batch(NamedTuple):
    """Some rows on the device."""

    inputs: Inputs
    targets: Tensor
    shares: Tensor
    """What each row's loss counts. Their expected sum is 1."""


class Examples:
    """Rows to learn from. Dense ones move to the device once, and sparse ones a batch at a time.

    Parameters
    ----------
    inputs : the scaled rows, in float32
    targets : each row's answer, as a `Goal` gives it
    sample_weight : how much each row counts, or None if all count alike
    keeps_all_columns : whether a sparse batch also has the inputs that are 0 in all its rows
    device : where the batches go
    """

    def __init__(
        self, inputs: Matrix, targets: Array, sample_weight: Array | None, keeps_all_columns: bool, device: Device
    ) -> None:
        self._device = device
        self._keeps_all_columns = keeps_all_columns
        self._inputs = inputs if sparse.issparse(inputs) else device.put(inputs)
        self._targets = device.put(targets)
        # With a mean of 1, the weights' unit has no effect on the steps.
        counts = np.ones(len(targets)) if sample_weight is None else sample_weight / sample_weight.mean()
        self._counts = device.put(counts.astype(np.float32))

    def take(self, rows: Array) -> Batch:
        """Return the rows at these positions."""
        index = self._device.put(rows)
        inputs = self._sparse_inputs(rows) if sparse.issparse(self._inputs) else Inputs(self._inputs[index])
        return Batch(inputs, self._targets[index], self._counts[index] / len(rows))

    def _sparse_inputs(self, rows: Array) -> Inputs:
        values = cast(sparse.csr_array, self._inputs[rows])
        if self._keeps_all_columns:
            return Inputs(self._device.put(values))
        columns, places = np.unique(values.indices, return_inverse=True)
        narrow = sparse.csr_array((values.data, places, values.indptr), (len(rows), len(columns)))
        return Inputs(self._device.put(narrow), self._device.put(columns))
