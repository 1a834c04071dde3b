"""Watch what a PyTorch module computes: which columns it looks up as codes, and what its dense layers get and give.

It watches the functions that are called, so it adds no hook to the module, and sees into exported modules too.
A TorchScript module shows nothing.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from rulelens._core.matrix import Array
from rulelens.networks.adapters.pytorch_runner import ModuleRunner, operator_name
from rulelens.networks.base import row_batches
from rulelens.schema.inputs import as_array

_LOOKUPS = ("embedding", "embedding_bag", "one_hot")


class _Recorder(TorchFunctionMode):
    """Keeps, for one call of a module, the codes that it looks up and the ends of its chain of dense layers."""

    def __init__(self) -> None:
        super().__init__()
        self.codes: list[torch.Tensor] = []
        self.dense_input: torch.Tensor | None = None
        self.dense_outputs: list[torch.Tensor] = []

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **kwargs or {})
        name = operator_name(function)
        if name in _LOOKUPS:
            self.codes += [value for value in args if torch.is_tensor(value) and not value.is_floating_point()][:1]
        elif name == "linear":
            if self.dense_input is None:
                self.dense_input = args[0].clone()
            # The module may go on to change it in place.
            self.dense_outputs.append(result.clone())
        return result


def looked_up_columns(runner: ModuleRunner, rows: Array) -> list[int]:
    """Return the positions of the columns that reach an embedding or a one-hot coding, perhaps after an offset."""
    batch_rows = runner.batch_rows(len(rows))
    codes_by_batch = [recorder.codes for recorder in _record(runner, rows)]
    looked_up: set[bytes] = set()
    for tensors in zip(*codes_by_batch, strict=True):
        if tensors[0].numel() % batch_rows == 0:
            looked_up.update(map(_pattern, _as_rows(tensors, batch_rows, len(rows)).T))
    if not looked_up:
        return []
    is_varying = (rows != rows[0]).any(axis=0)
    return [position for position in np.flatnonzero(is_varying).tolist() if _pattern(rows[:, position]) in looked_up]


def first_dense_input(runner: ModuleRunner, rows: Array) -> Array:
    """Return what the module's first dense layer gets for each row."""
    tensors = [recorder.dense_input for recorder in _record(runner, rows) if recorder.dense_input is not None]
    if not tensors:
        raise ValueError("it calls no dense layer")
    return _as_rows(tensors, runner.batch_rows(len(rows)), len(rows))


def dense_outputs(runner: ModuleRunner, rows: Array) -> tuple[Any, list[Array]]:
    """Return the module's answer for rows that fit in one batch, and each dense layer's output, flattened."""
    recorder = _Recorder()
    with runner.answering():
        tensors = runner.tensors(np.resize(rows, (runner.batch_rows(len(rows)), rows.shape[1])))
        with recorder:
            answer = runner.call(tensors)
    return answer, [as_array(output).ravel() for output in recorder.dense_outputs]


def _record(runner: ModuleRunner, rows: Array) -> list[_Recorder]:
    batch_rows = runner.batch_rows(len(rows))
    recorders = []
    for batch in row_batches(rows, batch_rows):
        recorders.append(_Recorder())
        with recorders[-1]:
            runner.answer(batch)
    return recorders


def _as_rows(tensors: Sequence[torch.Tensor], batch_rows: int, row_count: int) -> Array:
    batches = [as_array(tensor).reshape(batch_rows, -1) for tensor in tensors]
    return np.concatenate(batches)[:row_count].astype(np.float64)


def _pattern(column: Array) -> bytes:
    """Return what two columns share if they differ by a constant."""
    return (column - column[0]).tobytes()
