"""The settings of a network and of its training. Hydra takes these dataclasses as schemas."""

from dataclasses import asdict, dataclass, field
from typing import Any

from rulelens._core.validation import require, require_choice

ACTIVATIONS = ("relu", "tanh", "sigmoid")
PENALTIES = ("weight_penalty", "column_penalty")


@dataclass
class Architecture:
    """An MLP and its optimiser.

    Parameters
    ----------
    hidden : the number of neurons in each hidden layer; without any, the model is linear
    activation : one of `ACTIVATIONS`
    dropout : the share of each hidden layer's outputs that is zeroed in a training step
    learning_rate : the optimisers' step size
    weight_decay : the decoupled weight decay; each step shrinks a weight by this share of the learning rate
    weight_penalty : the factor of the sum of all weights' absolute values (L1) in the loss, which silences weights
    column_penalty : the factor of the sum of each column's norm of first weights, which silences whole columns
    chosen_on : for a tuned architecture, the file that lists the rows on which it was tuned
    tuned_for : for a tuned architecture, the name of that data
    """

    hidden: list[int] = field(default_factory=lambda: [100, 30])
    activation: str = "relu"
    dropout: float = 0.0
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    weight_penalty: float = 0.0
    column_penalty: float = 0.0
    chosen_on: str | None = None
    tuned_for: str | None = None

    def __post_init__(self) -> None:
        require_choice("architecture.activation", self.activation, ACTIVATIONS)
        require(all(width > 0 for width in self.hidden), "architecture.hidden", self.hidden, "widths of 1 or more")
        require(0 <= self.dropout < 1, "architecture.dropout", self.dropout, "at least 0 and below 1")
        require(0 < self.learning_rate <= 1, "architecture.learning_rate", self.learning_rate, "above 0, at most 1")
        require(0 <= self.weight_decay <= 1, "architecture.weight_decay", self.weight_decay, "from 0 to 1")
        for name in PENALTIES:
            require(0 <= getattr(self, name) <= 1, f"architecture.{name}", getattr(self, name), "from 0 to 1")

    @property
    def settings(self) -> dict[str, Any]:
        """The fields, as runs record them and networks are found by them. A penalty that is off is left out."""
        return {name: value for name, value in asdict(self).items() if value or name not in PENALTIES}

    @property
    def shape(self) -> str:
        """The hidden widths joined by hyphens, such as ``100-30``."""
        return "-".join(map(str, self.hidden)) or "linear"


@dataclass
class Training:
    """How long, and where, a network trains.

    Parameters
    ----------
    max_epochs : the most passes over the training rows
    patience : training stops after this many checks without progress on a tenth of the training rows
    batch_size : the most rows in one step; a small table gets smaller batches
    device : ``cpu``, a torch device, or ``auto`` for a CUDA GPU where there is one
    """

    max_epochs: int = 500
    patience: int = 4
    batch_size: int = 256
    device: str = "auto"

    def __post_init__(self) -> None:
        require(self.max_epochs > 0, "training.max_epochs", self.max_epochs, "1 or more")
        require(self.patience > 0, "training.patience", self.patience, "1 or more")
        require(self.batch_size > 0, "training.batch_size", self.batch_size, "1 or more")

    @property
    def results(self) -> dict[str, int]:
        """The settings that identify a run's results, which are all but the device."""
        return {name: value for name, value in asdict(self).items() if name != "device"}
