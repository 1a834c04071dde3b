"""Run a PyTorch module on rows of numbers, with the tensors, types and batch size that it takes."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import fx, nn

from rulelens._core.matrix import Array
from rulelens.errors import InputError
from rulelens.networks.adapters.calling import InputCaller
from rulelens.schema.inputs import Input, Inputs, is_tensor

# A module that ends in ``squeeze()`` would drop the batch dimension of a single row.
_MIN_BATCH_ROWS = 2
# For the operators of an exported graph that act differently in training, the argument that says so.
_TRAINING_ARGUMENT = {"dropout": 2, "dropout_": 2, "alpha_dropout": 2, "feature_dropout": 2, "batch_norm": 5}


class ModuleRunner:
    """Calls a module in evaluation mode on its own device, and leaves it in the mode that it was found in.

    Rows are arrays of numbers with a column for each of ``inputs.table()``. They reach the module as floats of its
    own type until `settle_types` has found that it takes others.

    Parameters
    ----------
    module
        The model.
    inputs
        The user's rows, which show the shape and type of each input.

    Attributes
    ----------
    module
        As given.
    device
        Where the module is.
    fixed_batch_rows
        The only number of rows that an exported module takes, or None.
    """

    def __init__(self, module: nn.Module, inputs: Inputs) -> None:
        _refuse_training_export(module)
        self.module = module
        self._inputs = inputs
        self._caller = InputCaller(module)
        parameter = _first_float_parameter(module)
        self.device = parameter.device
        self._float_type = parameter.dtype
        self._types = [self._float_type] * len(inputs.parts)
        self.fixed_batch_rows = _fixed_batch_rows(module)

    @property
    def input_count(self) -> int:
        """The number of tensors that the module takes."""
        return len(self._types)

    @property
    def integer_columns(self) -> list[int]:
        """The positions of the columns that the module gets as integers."""
        columns: list[int] = []
        for part, dtype in zip(self._inputs.parts, self._types, strict=True):
            if not dtype.is_floating_point and dtype != torch.bool:
                columns += range(part.span.start, part.span.stop)
        return columns

    @property
    def takes_only_floats(self) -> bool:
        """Whether every input is a tensor of floats."""
        return all(dtype.is_floating_point for dtype in self._types)

    @property
    def number_type(self) -> Any:
        """The narrowest of NumPy's floats that holds the values of every input."""
        return np.result_type(*map(_carrier, self._types))

    def argument_names(self) -> list[str] | None:
        """Return the names that ``forward`` has for the inputs of a tuple, if it has one for each."""
        if not self._inputs.are_several or self._inputs.are_keyed:
            return None
        names = [parameter.name for parameter in _named_parameters(self.module)]
        return names[: self.input_count] if self._caller.spreads and len(names) >= self.input_count else None

    def expected_inputs(self) -> str:
        """Say how to give the inputs, if ``forward`` needs several. Otherwise the result is empty."""
        parameters = _named_parameters(self.module)
        names = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
        return f"Give X as the tuple ({', '.join(names)}), or as a dict with those keys" if len(names) > 1 else ""

    def settle_types(self, rows: Array) -> None:
        """Find the types that the module takes, or raise the error that it gives on those nearest to the user's.

        Floats come first, because only they have gradients. A mask must stay one, since attention would add floats.
        """
        parts = self._inputs.parts
        masks = [part for part in parts if self._inputs.are_several and _own_type(part) == torch.bool]
        codes = [part for part in parts if _own_type(part) not in (None, torch.bool) and not _is_plain_table(part)]
        as_given = masks + codes if self._inputs.are_several else []
        errors: dict[tuple[torch.dtype, ...], Exception] = {}
        for kept in masks, masks + codes, parts, [], codes:
            self._types = self._types_keeping(kept)
            if tuple(self._types) in errors:
                continue
            try:
                self.answer(rows)
            except Exception as error:
                errors[tuple(self._types)] = error
            else:
                return
        raise errors[tuple(self._types_keeping(as_given))]

    def answer(self, rows: Array) -> Any:
        """Return what the module gives for any number of rows, without gradients."""
        with self.answering():
            return self.run(self.tensors(rows))

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Hold the module in evaluation mode and without gradients, for any number of calls of `run`."""
        with evaluation_mode(self.module), torch.no_grad():
            yield

    def tensors(self, rows: Array, copy: bool = True) -> list[torch.Tensor]:
        """Return a tensor for each input. Without ``copy``, the module may get the rows' memory and change it."""
        tensors = []
        for part, dtype in zip(self._inputs.parts, self._types, strict=True):
            values = rows[:, part.span].astype(_carrier(dtype), order="C", copy=copy)
            if not dtype.is_floating_point and np.isnan(values).any():
                raise InputError(
                    f"the module takes {part.name!r} as whole numbers, but a value is missing; "
                    "fill it with the code or category that the module knows for that"
                )
            tensors.append(torch.from_numpy(values.reshape(len(rows), *part.row_shape)).to(self.device, dtype))
        return tensors

    def run(self, tensors: Sequence[torch.Tensor]) -> Any:
        """Return the module's answer, from as many batches as it needs."""
        row_count = len(tensors[0])
        batch_rows = self.batch_rows(row_count)
        if batch_rows == row_count:
            return self.call(tensors)
        # The last batch is filled up with rows from the start.
        padded_count = row_count + -row_count % batch_rows
        batches = (torch.arange(padded_count) % row_count).split(batch_rows)
        answers = [self.call([tensor[batch] for tensor in tensors]) for batch in batches]
        return _joined(answers, batch_rows, row_count)

    def batch_rows(self, row_count: int) -> int:
        """Return how many rows the module gets at a time when `run` gets this many."""
        return self.fixed_batch_rows or max(row_count, _MIN_BATCH_ROWS)

    def call(self, tensors: Sequence[Any]) -> Any:
        """Call the module once."""
        return self._caller(self._inputs.packed(tensors))

    def _types_keeping(self, kept: Sequence[Input]) -> list[torch.dtype]:
        own_types = [_own_type(part) if part in kept else None for part in self._inputs.parts]
        return [own_type or self._float_type for own_type in own_types]


@contextmanager
def evaluation_mode(module: nn.Module) -> Iterator[None]:
    """Put a module in evaluation mode for a while."""
    # Submodules can be in different modes, so ``train()`` on the whole would not restore them.
    modes = [(part, part.training) for part in module.modules()]
    try:
        # An exported module refuses ``eval()``, which leaves the modules after it as they are.
        with suppress(NotImplementedError):
            module.eval()
        for part, _ in modes:
            part.training = False
        yield
    finally:
        for part, was_training in modes:
            part.training = was_training


def operator_name(target: Any) -> str:
    """Return the name of a function, method or ATen operator, such as ``linear`` for ``linear.default``."""
    return getattr(target, "__name__", str(target)).partition(".")[0]


def _named_parameters(module: nn.Module) -> list[inspect.Parameter]:
    """Return the arguments of ``forward`` that can be given by place or by name. TorchScript does not show them."""
    if isinstance(module, torch.jit.ScriptModule):
        return []
    parameters = inspect.signature(module.forward).parameters.values()
    return [parameter for parameter in parameters if parameter.kind == parameter.POSITIONAL_OR_KEYWORD]


def _carrier(dtype: torch.dtype) -> Any:
    """Return the NumPy floats in which a type's values reach torch. The two share no floats shorter than 32 bits."""
    return np.float32 if dtype.is_floating_point and dtype != torch.float64 else np.float64


def _own_type(part: Input) -> torch.dtype | None:
    """Return the type of an input that holds no floats, or else None."""
    if is_tensor(part.given):
        return None if part.given.is_floating_point() else part.given.dtype
    dtypes = pd.DataFrame(part.given).dtypes.tolist() if part.is_pandas else [part.dtype]
    if all(dtype.kind == "b" for dtype in dtypes):
        return torch.bool
    if all(dtype.kind in "biu" or isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
        return torch.int64
    return None


def _is_plain_table(part: Input) -> bool:
    """Return whether an input is a pandas table without categories, whose integers are likely to be measurements."""
    if not part.is_pandas:
        return False
    return not any(isinstance(dtype, pd.CategoricalDtype) for dtype in pd.DataFrame(part.given).dtypes)


def _first_float_parameter(module: nn.Module) -> torch.Tensor:
    """Return a tensor with the type and device that the module's inputs must have."""
    for parameter in module.parameters():
        if parameter.is_floating_point():
            return parameter
    return torch.empty(0)


def _fixed_batch_rows(module: nn.Module) -> int | None:
    """Return the number of rows that an exported module was fixed to. A dynamic one is a symbol, and not an int."""
    if not isinstance(module, fx.GraphModule):
        return None
    for node in module.graph.find_nodes(op="placeholder"):
        shape = getattr(node.meta.get("val"), "shape", ())
        if shape and isinstance(shape[0], int):
            return shape[0]
    return None


def _refuse_training_export(module: nn.Module) -> None:
    """Refuse an exported module that drops units at random, or whose batch statistics our rows would change."""
    for part in module.modules():
        for node in part.graph.nodes if isinstance(part, fx.GraphModule) else ():
            name = operator_name(node.target)
            position = _TRAINING_ARGUMENT.get(name, len(node.args))
            # A dropout whose rate is 0 does nothing.
            if position < len(node.args) and node.args[position] is True and node.args[1] != 0:
                raise InputError(
                    f"the module was exported in training mode, so its {name} answers differently on each call; "
                    "export it with torch.export.export(model.eval(), ...)"
                )


def _joined(answers: Sequence[Any], batch_rows: int, row_count: int) -> Any:
    """Join the answers to equal batches into one for their first rows, keeping the places and names of its parts."""
    first = answers[0]
    if isinstance(first, torch.Tensor):
        if first.shape[:1] == (batch_rows,):
            return torch.cat(list(answers))[:row_count]
        # Either ``squeeze()`` has dropped the batch dimension, or this is a figure for the whole batch.
        return torch.stack(list(answers)) if batch_rows == 1 else first
    if isinstance(first, tuple | list) and not hasattr(first, "_asdict"):
        return type(first)(_joined(parts, batch_rows, row_count) for parts in zip(*answers, strict=True))
    named_parts = list(map(_named_parts, answers))
    if not named_parts[0]:
        return first
    return {name: _joined([parts[name] for parts in named_parts], batch_rows, row_count) for name in named_parts[0]}


def _named_parts(answer: Any) -> Mapping[Any, Any]:
    if isinstance(answer, Mapping):
        return answer
    return answer._asdict() if hasattr(answer, "_asdict") else getattr(answer, "__dict__", {})
