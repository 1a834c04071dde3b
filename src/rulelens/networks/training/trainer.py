"""Training an MLP on encoded rows."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from rulelens._core.matrix import Array, Matrix, canonical
from rulelens._core.memory import require_memory
from rulelens._core.progress import progress
from rulelens._core.splitting import copy_groups
from rulelens.networks.base import MLPNetwork
from rulelens.networks.design import Design
from rulelens.networks.mlp import MLP
from rulelens.networks.training.device import Device, pick_device
from rulelens.networks.training.early_stopping import EarlyStopping, split_for_stopping
from rulelens.networks.training.examples import Examples
from rulelens.networks.training.goals import ClassGoal, NumberGoal
from rulelens.networks.training.layers import Weights
from rulelens.networks.training.optimisation import Learner
from rulelens.networks.training.penalties import Penalty
from rulelens.networks.training.scaling import ScaledInputs, clip_outliers, standardise_dense, standardise_sparse
from rulelens.networks.training.training_settings import Architecture, Training
from rulelens.schema import Schema

_MAX_DENSE_INDICATORS = 1000  # Beyond this many, one-hot inputs are kept sparse.
# Seven float32 values: the weight, its gradient, Adam's two moments, its average, and two copies of the best so far.
_BYTES_PER_WEIGHT = 28
# On a small table the batches shrink, so that an epoch still has several steps.
_MIN_BATCHES_PER_EPOCH = 16
_MIN_BATCH_SIZE = 32
# A check follows each epoch, but within these numbers of steps.
_MIN_STEPS_PER_CHECK = 20
_MAX_STEPS_PER_CHECK = 500
_CHECK_BATCH_ROWS = 1024  # Their activations stay in the cache.


def train(
    schema: Schema,
    matrix: Matrix,
    y: Array,
    classes: Array,
    architecture: Architecture,
    training: Training,
    seed: int,
    sample_weight: Array | None = None,
    gives_number: bool = False,
) -> MLPNetwork:
    """Train an MLP.

    A few outliers, such as -9999, would squeeze the rest of their column into a point. Where there are any, a second
    network learns from rows in which they are clipped. The one that does better on the unclipped check rows is kept.

    Parameters
    ----------
    schema, matrix : the features, and the rows encoded by them
    y : each row's position in ``classes``, or its number
    classes : the class labels, or the number's name as the only entry
    architecture : the layers, the optimiser's settings and the penalties
    training : the batch size, when to stop, and the device
    seed : the same seed gives the same network on the same device
    sample_weight : how much each row counts, above 0; by default all count alike
    gives_number : whether ``y`` holds numbers to predict

    Returns
    -------
    The network. It takes rows and gives numbers in their original units, because the scaling is folded into its
    first and last layers.

    Examples
    --------
    >>> schema, rows = Schema.infer(np.array([[0.0], [1.0], [5.0], [6.0]]))
    >>> y = np.array([0, 0, 1, 1])
    >>> network = train(schema, rows, y, np.array(["low", "high"]), Architecture([4]), Training(), seed=0)
    >>> network.labels(rows).tolist()
    [0, 0, 1, 1]
    """
    device = Device(pick_device(training.device))
    design = Design(schema)
    widths = [design.width, *architecture.hidden, len(classes)]
    _require_memory_for(widths)

    goal = NumberGoal(y, sample_weight) if gives_number else ClassGoal(y, len(classes), sample_weight)
    clipped = clip_outliers(schema, matrix)
    tables = [matrix] if clipped is None else [clipped, matrix]
    copies = copy_groups(matrix)
    penalty = Penalty(architecture, design.features, device)
    networks = []
    for table in tables:
        # Each network starts from the seed, so both have the same check rows.
        rng = np.random.default_rng(seed)
        training_rows, check_rows = split_for_stopping(goal.strata, copies, rng)
        inputs = _scaled_inputs(design, table)
        examples = Examples(inputs.values, goal.targets, sample_weight, penalty.is_on, device)
        weights = Weights.initial(widths, sparse.issparse(inputs.values), device, rng)
        learner = Learner(weights, goal, penalty, architecture, device, rng)
        check_parts = np.array_split(check_rows, math.ceil(len(check_rows) / _CHECK_BATCH_ROWS))
        check_batches = list(map(examples.take, check_parts))
        stopping = EarlyStopping(
            learner.averaged, architecture.activation, goal, penalty, check_batches, training.patience, device
        )
        # On one thread, the weights do not depend on the number of cores.
        with threadpool_limits(1, "blas"):
            _fit(learner, stopping, examples, training_rows, training, rng)
        layers = stopping.best.to_layers(architecture.activation, device)
        layers[0] = inputs.fold_into(layers[0])
        layers[-1] = goal.fold_into(layers[-1])
        networks.append(MLPNetwork(schema, classes, MLP(layers), gives_number=gives_number))

    def mean_merit(network: MLPNetwork) -> float:
        merits = goal.merits(network, matrix, check_rows)
        return float(np.average(merits, weights=None if sample_weight is None else sample_weight[check_rows]))

    return networks[0] if len(networks) == 1 else max(networks, key=mean_merit)


def _require_memory_for(widths: list[int]) -> None:
    weight_count = sum(in_features * out_features for in_features, out_features in pairwise(widths))
    require_memory(
        weight_count * _BYTES_PER_WEIGHT, f"a network of {weight_count:,} weights", "choose a smaller architecture"
    )


def _scaled_inputs(design: Design, matrix: Matrix) -> ScaledInputs:
    indicator_count = design.width - len(design.numeric)
    if isinstance(matrix, np.ndarray) and indicator_count > _MAX_DENSE_INDICATORS:
        matrix = canonical(matrix)
    inputs = design.expand(matrix)
    if isinstance(inputs, np.ndarray):
        return standardise_dense(inputs)
    is_word = design.schema.field("kind")[design.features] == "word"
    return standardise_sparse(inputs, is_word)


def _fit(
    learner: Learner,
    stopping: EarlyStopping,
    examples: Examples,
    training_rows: Array,
    training: Training,
    rng: np.random.Generator,
) -> None:
    """Learn from the training rows until the check rows show no more progress."""
    batch_size = min(training.batch_size, max(len(training_rows) // _MIN_BATCHES_PER_EPOCH, _MIN_BATCH_SIZE))
    steps_per_epoch = math.ceil(len(training_rows) / batch_size)
    steps_per_check = min(max(steps_per_epoch, _MIN_STEPS_PER_CHECK), _MAX_STEPS_PER_CHECK)
    last_step = steps_per_epoch * training.max_epochs

    with progress("training", None, "step") as bar:
        for batch in _batches(training_rows, steps_per_epoch, training.max_epochs, rng):
            learner.step(examples.take(batch))
            if learner.step_count % steps_per_check == 0 or learner.step_count == last_step:
                stopping.check()
                bar.update(steps_per_check)
                if stopping.should_stop(learner.step_count):
                    break


def _batches(rows: Array, batches_per_epoch: int, epoch_count: int, rng: np.random.Generator) -> Iterator[Array]:
    for _ in range(epoch_count):
        yield from np.array_split(rng.permutation(rows), batches_per_epoch)
