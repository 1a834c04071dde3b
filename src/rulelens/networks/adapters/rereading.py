"""A network that is adapted already, or that rulelens trained, read as the caller's settings say."""

from typing import Any

import numpy as np

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError
from rulelens.networks.adapters.answers import ModelTraits
from rulelens.networks.adapters.layer_stack import LayerStack
from rulelens.networks.adapters.readers import learn_reading, number_for_classes_error
from rulelens.networks.base import Network, ThresholdNetwork, spread_sample
from rulelens.networks.mlp import MLP
from rulelens.networks.options import ModelOptions
from rulelens.networks.text import TextNetwork
from rulelens.networks.thresholds import require_two_classes


def reread(network: Network, options: ModelOptions, X: Any = None) -> Network:
    """Return a network at the threshold that the options give, or with a class's probability as its number.

    The user's rows ``X``, if they are at hand, show how widely a number that is cut spreads.
    """
    own = network.output
    if options.asks_for_number and not own.gives_number:
        _require_open_decision(network, "output='number'")
        traits = ModelTraits(labels=network.classes.tolist(), kind="probabilities")
        return _RereadNetwork(network, np.ones((1, len(network.classes))), options, traits)
    if options.label is not None and own.label is None:
        raise InputError(f"label={options.label!r} is for a multi-label model, but the network gives a row one answer")
    if own.gives_number:
        return _reread_number(network, options, X)

    if options.output == "number" and own.kind != "number":
        raise InputError("the network gives probabilities, so leave out output='number'; threshold= cuts those")
    threshold = options.threshold_for(own.kind, len(network.classes))
    if threshold is None or threshold == own.threshold:
        return network
    _require_open_decision(network, f"threshold={threshold}")
    require_two_classes(len(network.classes), threshold)
    return ThresholdNetwork(network, threshold)


def _reread_number(network: Network, options: ModelOptions, X: Any) -> Network:
    """Return a network that gives a number as it is, or cut into two classes."""
    threshold = options.threshold_for("number", class_count=2)
    if threshold is None:
        if options.remembered is not None and not options.remembered.gives_number:
            raise number_for_classes_error()
        if options.output in (None, "number"):
            return network
    is_cut_as_remembered = threshold is not None and options.threshold is None and options.output is None
    if options.output != "number" and not is_cut_as_remembered:
        raise InputError("the network predicts a number; to cut it, give both output='number' and threshold=")
    _require_open_decision(network, f"threshold={threshold}")
    numbers = np.zeros((1, 1)) if X is None else network.answers(spread_sample(network.schema.encode(X)))
    return _RereadNetwork(network, numbers, options, ModelTraits())


def _require_open_decision(network: Network, setting: str) -> None:
    is_decided = network.output.threshold is not None or network.output.kind == "labels"
    if is_decided or isinstance(network, TextNetwork):
        raise InputError(f"the network's decision is fixed already; for {setting}, give the model itself")


class _RereadNetwork(Network):
    """Reads another network's answers as those of any model, learning how from an ``example`` of them."""

    def __init__(self, network: Network, example: Array, options: ModelOptions, traits: ModelTraits) -> None:
        self._reader = learn_reading(example, len(example), options, traits)
        super().__init__(network.schema, self._reader.classes, output=self._reader.description)
        self._network = network
        self.device = network.device

    def _answers(self, matrix: Matrix) -> Array:
        return self._reader.answers(self._network.answers(matrix), matrix.shape[0])

    def _read_layers(self) -> MLP:
        *hidden, last = self._network.mlp.layers
        head = self._reader.decision_layers(LayerStack.starting_with(last.weights, last.bias))
        return MLP([*hidden, *head.layers])
