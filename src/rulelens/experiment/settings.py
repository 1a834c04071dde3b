"""The typed schemas of the Hydra configs."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml
from hydra.utils import instantiate

from rulelens.data.settings import DataSettings, SelectionSettings, choose
from rulelens.errors import InputError
from rulelens.experiment.secrets import redact
from rulelens.rules.model_output import check_output

ACTIVATIONS = ("relu", "tanh", "sigmoid")
MAX_FOLDS = 1000


def require(holds: bool, name: str, value: object, wanted: str) -> None:
    """Refuse a setting that is out of range."""
    if not holds:
        raise InputError(f"{name} is {value!r}, but must be {wanted}")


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
        choose("architecture.activation", self.activation, ACTIVATIONS)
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


@dataclass
class Tracking:
    """The MLflow experiment, and the folder for the default store and the cached networks."""

    experiment: str = "rulelens"
    home: str = "mlruns"

    @property
    def folder(self) -> Path:
        """``home`` as an absolute path."""
        return Path(self.home).expanduser().resolve()


@dataclass
class Job:
    """One cross-validation of one extractor.

    ``names`` holds the option chosen in each config group. In a sweep, ``tune`` holds the settings of a search that
    chooses the architecture first, and ``analyse`` those of an analysis afterwards.
    """

    dataset: DataSettings = field(default_factory=DataSettings)
    feature_selection: SelectionSettings = field(default_factory=SelectionSettings)
    architecture: Architecture = field(default_factory=Architecture)
    extractor: dict[str, Any] = field(default_factory=dict)
    training: Training = field(default_factory=Training)
    model: str | None = None
    output: str | None = None
    threshold: float | None = None
    classes: list[str] = field(default_factory=list)
    seed: int = 0
    folds: int = 5
    consistency_seeds: int = 1
    final_fit: bool = True
    force: bool = False
    tracking: Tracking = field(default_factory=Tracking)
    tune: dict[str, Any] | None = None
    analyse: dict[str, Any] | None = None
    names: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**31, "seed", self.seed, f"from 0 to {2**31 - 1}")
        require(2 <= self.folds <= MAX_FOLDS, "folds", self.folds, f"from 2 to {MAX_FOLDS}")
        require(self.consistency_seeds >= 0, "consistency_seeds", self.consistency_seeds, "0 or more")
        check_output(self.output, self.threshold)
        if not self.model and (self.output or self.classes):
            raise InputError("--output and --classes describe a --model, and none is given")
        if self.model and self.feature_selection.method != "all":
            raise InputError("feature_selection applies to networks that rulelens trains; --model fixes the features")

    @property
    def title(self) -> str:
        """The options, as a name for the run."""
        return " ".join(name for name in self.names.values() if name != "all")

    def to_yaml(self) -> str:
        """Return the resolved config."""
        return redact(yaml.safe_dump(asdict(self), sort_keys=False, allow_unicode=True))

    def make_extractor(self, seed: int | None = None) -> Any:
        """Return an unfitted extractor, with the job's seed unless another is given."""
        return instantiate(self.extractor, seed=self.seed if seed is None else seed, _convert_="all")


@dataclass
class SearchSpace:
    """What tuning may try. A pair is a range with both ends, on a log scale for width, rate and decay."""

    depth: tuple[int, int]
    width: tuple[int, int]
    activation: list[str]
    dropout: tuple[float, float]
    learning_rate: tuple[float, float]
    weight_decay: tuple[float, float]
    start: list[list[int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name in ("depth", "width", "dropout", "learning_rate", "weight_decay"):
            low, high = getattr(self, name)
            in_order = (low >= 0 if name == "dropout" else low > 0) and low <= high
            require(in_order, f"search_space.{name}", [low, high], "a range [low, high] of positive numbers")
        require(bool(self.activation), "search_space.activation", [], "a list of one or more")
        for activation in self.activation:
            choose("search_space.activation", activation, ACTIVATIONS)
        Architecture(dropout=self.dropout[1], learning_rate=self.learning_rate[1], weight_decay=self.weight_decay[1])


@dataclass
class Tuning:
    """``trials`` is the study's total, and one row in ``holdout`` is kept from the search."""

    trials: int = 40
    workers: int = 1
    folds: int = 3
    holdout: int = 4
    name: str | None = None
    storage: str | None = None

    def __post_init__(self) -> None:
        for name, least in (("trials", 1), ("workers", 1), ("folds", 2), ("holdout", 2)):
            require(getattr(self, name) >= least, f"tuning.{name}", getattr(self, name), f"{least} or more")
        is_option = self.name is None or bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", self.name))
        require(is_option and self.name != "tuned", "tuning.name", self.name, "a word other than 'tuned', in ASCII")


@dataclass(kw_only=True)
class Search(Job):
    """A search for the architecture of a job."""

    search_space: SearchSpace
    tuning: Tuning = field(default_factory=Tuning)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.model is None, "model", self.model, "unset, since tuning trains its own networks")
