"""The settings of a network and of its training. Hydra takes these dataclasses as schemas."""

from dataclasses import asdict, dataclass, field

from rulelens._core.validation import require, require_choice

ACTIVATIONS = ("relu", "tanh", "sigmoid")


@dataclass
class Architecture:
    """An MLP and its optimiser.

    ``chosen_on`` is the file in which tuning lists the rows that chose them, and ``tuned_for`` names that data.
    """

    hidden: list[int] = field(default_factory=lambda: [100, 30])
    activation: str = "relu"
    dropout: float = 0.0
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    chosen_on: str | None = None
    tuned_for: str | None = None

    def __post_init__(self) -> None:
        require_choice("architecture.activation", self.activation, ACTIVATIONS)
        require(all(width > 0 for width in self.hidden), "architecture.hidden", self.hidden, "widths of 1 or more")
        require(0 <= self.dropout < 1, "architecture.dropout", self.dropout, "at least 0 and below 1")
        require(0 < self.learning_rate <= 1, "architecture.learning_rate", self.learning_rate, "above 0, at most 1")
        require(0 <= self.weight_decay <= 1, "architecture.weight_decay", self.weight_decay, "from 0 to 1")

    @property
    def shape(self) -> str:
        """The hidden widths as the paper writes them, such as ``100-30``."""
        return "-".join(map(str, self.hidden)) or "linear"


@dataclass
class Training:
    """Training stops after ``patience`` checks without progress on a tenth of the training rows."""

    max_epochs: int = 500
    patience: int = 4
    batch_size: int = 256
    device: str = "auto"

    def __post_init__(self) -> None:
        for name in ("max_epochs", "patience", "batch_size"):
            require(getattr(self, name) > 0, f"training.{name}", getattr(self, name), "1 or more")

    @property
    def results(self) -> dict[str, int]:
        """The settings that decide what is learnt, and not where."""
        return {name: value for name, value in asdict(self).items() if name != "device"}
