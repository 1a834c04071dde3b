"""Training an MLP on encoded rows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import psutil
import torch
from scipy import sparse

from rulelens._core.matrix import Array, Matrix, canonical, dense
from rulelens._core.outliers import usual_range
from rulelens._core.progress import progress
from rulelens._core.splitting import copy_groups, hold_back
from rulelens.errors import InputError
from rulelens.networks.base import MLPNetwork
from rulelens.networks.design import Design
from rulelens.networks.mlp import MLP, Layer
from rulelens.networks.training.optimisation import Descent
from rulelens.networks.training.training_settings import Architecture, Training
from rulelens.schema import Schema

_CHECKED_ROWS = 10_000  # Enough to tell whether training still helps.
_FEW_ROWS = 50  # Below this, no row is spared for stopping.
_STEPS_TO_CHECK = 30, 500  # A check follows an epoch, but within these numbers of steps.
_WARM_UP = 600  # Steps granted while no better than guessing: on problems such as parity, the loss first stands still.
_TEXT_NORM = 3  # The typical length of a text's vector.
_MOST_INDICATORS = 1000  # Beyond this many, one-hot inputs are kept sparse.


def train(
    schema: Schema, matrix: Matrix, y: Array, classes: Array, architecture: Architecture, training: Training, seed: int
) -> MLPNetwork:
    """Return a network for rows whose positions in ``classes`` are ``y``, with the input scaling folded in.

    A few far cells, such as -9999, would squeeze the rest of their column into a point. So a second network learns
    from rows in which they are clipped, and the one that does better on the check rows, as they really are, is kept.
    """
    tables = [matrix]
    if (clipped := _without_far_cells(schema, matrix)) is not None:
        tables.insert(0, clipped)
    copies = copy_groups(matrix)
    networks = []
    for table in tables:
        rng = np.random.default_rng(seed)
        split = _split_for_stopping(y, copies, rng)
        networks.append(_train_on(schema, table, y, classes, split, architecture, training, seed, rng))
    if len(networks) == 1:
        return networks[0]
    checked = split[1]
    return max(networks, key=lambda network: np.mean(network.labels(matrix[checked]) == y[checked]))


def _without_far_cells(schema: Schema, matrix: Matrix) -> Matrix | None:
    """Return the rows with each number clipped to its column's usual range, or None if that changes nothing."""
    is_number = np.isin(schema.field("kind"), ("number", "integer"))
    if not isinstance(matrix, np.ndarray):
        is_number &= _is_mostly_filled(matrix)
    columns = np.flatnonzero(is_number)
    low = np.full(len(schema), -np.inf)
    high = np.full(len(schema), np.inf)
    for column, values in zip(columns, dense(matrix[:, columns]).T, strict=True):
        if usual := usual_range(values):
            low[column], high[column] = usual
    if np.isinf(low).all():
        return None
    if isinstance(matrix, np.ndarray):
        return np.clip(matrix, low, high)
    values = np.clip(matrix.data, low[matrix.indices], high[matrix.indices])
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def _is_mostly_filled(matrix: sparse.csr_array) -> Array:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]) > matrix.shape[0] / 2


def _split_for_stopping(y: Array, copies: Array | None, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the rows to learn from, and those that say when to stop: a tenth, or the same rows if they are few."""
    order = rng.permutation(len(y))
    # A class's first row always trains, so that a rare class is not lost to the check.
    firsts = order[np.unique(y[order], return_index=True)[1]]
    units = np.arange(len(y)) if copies is None else copies
    spare = order[~np.isin(units[order], units[firsts])]
    count = min(len(y) // 10, _CHECKED_ROWS, len(spare)) if len(y) >= _FEW_ROWS else 0
    checked, _ = hold_back(spare, count, copies)
    fitted = np.setdiff1d(order, checked)
    return fitted, checked if len(checked) else fitted


def _train_on(
    schema: Schema,
    matrix: Matrix,
    y: Array,
    classes: Array,
    split: tuple[Array, Array],
    architecture: Architecture,
    training: Training,
    seed: int,
    rng: np.random.Generator,
) -> MLPNetwork:
    design, device = Design(schema), pick_device(training.device)
    if isinstance(matrix, np.ndarray) and design.width - len(design.numeric) > _MOST_INDICATORS:
        matrix = canonical(matrix)
    inputs = design.expand(matrix)
    widths = [design.width, *architecture.hidden, len(classes)]
    _require_memory(widths)
    if isinstance(inputs, np.ndarray):
        scaled, centre, scale = _standardised(inputs)
    else:
        scaled, centre, scale = _standardised_sparse(inputs, schema.field("kind")[design.features] == "word")
    with _one_thread(), torch.inference_mode():
        descent = Descent(widths, sparse.issparse(scaled), architecture, seed, device)
        parts = _descend(descent, scaled, y, len(classes), split, training, rng)
        weights = [part.cpu().numpy().astype(np.float64) for part in parts]
    weights[0] /= scale[:, None]
    if sparse.issparse(scaled):  # Halves the stored size of the only large layer.
        weights[0] = weights[0].astype(np.float32).astype(np.float64)
    weights[1] -= np.einsum("i,ij->j", centre, weights[0])
    activations = [architecture.activation] * len(architecture.hidden) + ["identity"]
    return MLPNetwork(schema, classes, MLP(list(map(Layer, weights[::2], weights[1::2], activations))))


def pick_device(name: str) -> str:
    """Return the torch device for a setting; ``auto`` is a CUDA GPU when there is one."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.empty(1, device=name)
        torch.Generator(name)
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"training.device is {name!r}, which torch does not find on this machine") from None
    return name


def _descend(
    descent: Descent,
    inputs: Any,
    y: Array,
    class_count: int,
    split: tuple[Array, Array],
    training: Training,
    rng: np.random.Generator,
) -> list[Any]:
    """Learn from the first rows of ``split``, and return the weights that did best on the second."""
    fitted, checked = split
    table = inputs if sparse.issparse(inputs) else descent.tensor(inputs)
    labels, one_hot = descent.tensor(y), torch.eye(class_count, device=descent.device)

    def batch(rows: Array) -> tuple[Any, Any]:
        index = descent.tensor(rows)
        taken = table[rows] if sparse.issparse(table) else table.index_select(0, index)
        return taken, one_hot.index_select(0, labels.index_select(0, index))

    check_rows, check_targets = batch(checked)
    per_epoch = math.ceil(len(fitted) / min(training.batch_size, max(len(fitted) // 16, 32)))
    interval, last = int(np.clip(per_epoch, *_STEPS_TO_CHECK)), per_epoch * training.max_epochs
    guessing = 1 - np.square(np.bincount(y) / len(y)).sum()
    best, lowest, stale = descent.snapshot(), math.inf, 0
    with progress("training", None, "step") as bar:
        for rows in _batches(fitted, per_epoch, rng):
            descent.step(*batch(rows))
            if descent.steps % interval and descent.steps < last:
                continue
            # The Brier score follows accuracy, where cross-entropy rises as soon as a few errors grow confident.
            score = float((descent.probabilities(check_rows) - check_targets).square().sum(1).mean())
            stale = 0 if score < 0.99 * lowest - 1e-4 else stale + 1
            if score < lowest:
                best, lowest = descent.snapshot(), score
            bar.update(interval)
            is_warm = descent.steps >= _WARM_UP or lowest < 0.8 * guessing
            if descent.steps >= last or (stale >= training.patience and is_warm):
                break
    return best


def _batches(rows: Array, per_epoch: int, rng: np.random.Generator) -> Iterator[Array]:
    while True:
        yield from np.array_split(rng.permutation(rows), per_epoch)


def _standardised(inputs: Array) -> tuple[Array, Array, Array]:
    """Return float32 inputs in standard units, and the centre and scale that give them.

    A constant input has an infinite scale, so that it ends with no weight.
    """
    centre, span = inputs.mean(axis=0), np.ptp(inputs, axis=0)
    span[span == 0] = np.inf
    scaled = np.empty(inputs.shape, np.float32)
    for start in range(0, len(inputs), step := 2**16 // inputs.shape[1] + 1):
        np.divide(inputs[start : start + step] - centre, span, out=scaled[start : start + step])
    # The floor keeps a pixel or category that is almost never set from becoming huge when it is.
    share = np.maximum(np.sqrt(np.einsum("ij,ij->j", scaled, scaled, dtype=np.float64) / len(inputs)), 0.1)
    scaled /= share.astype(np.float32)
    return scaled, centre, share * span


def _standardised_sparse(inputs: sparse.csr_array, is_word: Array) -> tuple[sparse.csr_array, Array, Array]:
    """Do the same for sparse inputs, centring only the columns that most rows fill.

    Words share one scale, which keeps their weighting. Each other sparse column is scaled by its largest value.
    """
    count, width = inputs.shape
    centre, scale, of_word = np.zeros(width), np.zeros(width), is_word[inputs.indices]
    np.maximum.at(scale, inputs.indices, np.abs(inputs.data))
    scale[is_word & (scale > 0)] = math.sqrt(np.square(inputs.data[of_word]).sum() / count) / _TEXT_NORM
    full = np.flatnonzero(~is_word & _is_mostly_filled(inputs))
    scale[scale == 0] = scale[full] = np.inf
    scaled = sparse.csr_array((inputs.data / scale[inputs.indices], inputs.indices, inputs.indptr), inputs.shape)
    if len(full):
        block, centre[full], scale[full] = _standardised(inputs[:, full].toarray())
        starts = np.arange(count + 1) * len(full)
        scaled += sparse.csr_array((block.ravel(), np.tile(full, count), starts), inputs.shape)
    return scaled.astype(np.float32), centre, scale


def _require_memory(widths: list[int]) -> None:
    count = sum(ins * outs for ins, outs in pairwise(widths))
    if count * 28 > psutil.virtual_memory().available:
        raise InputError(f"a network of {count:,} weights does not fit in memory; choose a smaller architecture")


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep torch to one thread, with which the weights do not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Gradients die away into subnormal numbers, which are many times slower.
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
