"""The typed schemas of the Hydra configs."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml
from hydra.utils import instantiate

from rulelens._core.validation import require, require_choice
from rulelens.data.data_settings import DataSettings, SelectionSettings
from rulelens.errors import InputError
from rulelens.experiment.config.credentials import redact
from rulelens.networks.training.training_settings import ACTIVATIONS, Architecture, Training
from rulelens.rules.model_output import check_output

MAX_FOLDS = 1000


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
            require_choice("search_space.activation", activation, ACTIVATIONS)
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
class TuningJob(Job):
    """A search for the architecture of a job."""

    search_space: SearchSpace
    tuning: Tuning = field(default_factory=Tuning)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.model is None, "model", self.model, "unset, since tuning trains its own networks")
