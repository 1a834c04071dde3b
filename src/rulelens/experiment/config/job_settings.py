"""The typed schemas of the Hydra configs."""

import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml
from hydra.utils import instantiate

from rulelens._core.validation import require, require_choice, require_whole
from rulelens.data.data_settings import DIRECTIONS, DataSettings, SelectionSettings
from rulelens.errors import InputError
from rulelens.experiment.config.credentials import redact
from rulelens.networks.training.training_settings import ACTIVATIONS, PENALTIES, Architecture, Training
from rulelens.rules.model_output import check_output

# The config groups whose options label a job.
GROUPS = ("dataset", "feature_selection", "architecture", "extractor")
MAX_FOLDS = 1000
# The environment variable that names another store than the default.
URI_VARIABLE = "MLFLOW_TRACKING_URI"
# The largest signed 32-bit integer.
MAX_SEED = 2**31 - 1
# Stored runs may be from before an extractor had these settings, and must keep their identity.
_OMITTED_IF_UNSET = ("exclude", "monotone")


@dataclass
class Tracking:
    """Where runs are tracked.

    Attributes
    ----------
    experiment : str
        The name of the MLflow experiment.
    home : str
        The folder of the default store, the cached networks and the tuned architectures.
    parent_run : str or None
        The id of the MLflow run under which new runs are grouped. A sweep sets it to its own.
    """

    experiment: str = "rulelens"
    home: str = "mlruns"
    parent_run: str | None = None

    @property
    def folder(self) -> Path:
        """``home`` as an absolute path."""
        return Path(self.home).expanduser().resolve()

    @property
    def database(self) -> Path:
        """The SQLite file of the default store."""
        return self.folder / "mlflow.db"

    @property
    def has_store(self) -> bool:
        """Whether there is a store to read. Whatever only reads asks this first, since opening a store creates it."""
        return bool(os.environ.get(URI_VARIABLE)) or self.database.exists()


@dataclass
class Job:
    """One cross-validation of one extractor.

    Attributes
    ----------
    dataset, feature_selection, architecture, training
        The data, the features that the network gets, the network, and how it is trained.
    extractor : dict
        The extractor's class as ``_target_``, and all its parameters except the seed.
    model : str or None
        The file, folder, MLflow URI or Hugging Face name of a model to explain, in place of a network that rulelens
        trains.
    output, classes, label, max_queries, trust_pickle
        What that model returns, the names of its classes, which of its labels to explain, the most rows to ask it
        about in the whole job, and whether it may be unpickled.
    threshold : float or None
        Where the answer of that model, or of the trained network, is cut into a decision.
    exclude : list of str
        The columns that the rules must not mention.
    monotone : dict of str to str
        ``"up"`` or ``"down"`` for each column in which the rules must be monotone.
    sensitive : list of str
        The columns on which to measure the network's reliance.
    seed : int
        Seeds the folds, the networks and the extractor.
    folds : int
        The number of folds.
    consistency_seeds : int
        How many more times each fold's rules are extracted, with other seeds, to measure their consistency.
    final_fit : bool
        Whether the saved rules are fitted on all rows. Otherwise they are those of the first fold.
    force : bool
        Whether to do the job even if the store already holds it.
    tracking : Tracking
        Where the run is tracked.
    tune : dict or None
        In a sweep, the settings of a search that first chooses the architecture.
    analyse : dict or None
        In a sweep, the settings of an analysis at the end.
    names : dict
        The label of the option that was chosen in each of the config `GROUPS`.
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
    label: int | str | None = None
    max_queries: int | None = None
    trust_pickle: bool = False
    exclude: list[str] = field(default_factory=list)
    monotone: dict[str, str] = field(default_factory=dict)
    sensitive: list[str] = field(default_factory=list)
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
        require(0 <= self.seed <= MAX_SEED, "seed", self.seed, f"from 0 to {MAX_SEED}")
        require(2 <= self.folds <= MAX_FOLDS, "folds", self.folds, f"from 2 to {MAX_FOLDS}")
        require(self.consistency_seeds >= 0, "consistency_seeds", self.consistency_seeds, "0 or more")
        check_output(self.output, self.threshold)
        require_whole("max_queries", self.max_queries, optional=True)
        for column, direction in self.monotone.items():
            require_choice(f"the direction of {column!r} in monotone", direction, tuple(DIRECTIONS))
        for name, value in self.steering.items():
            if self.extractor.get(name) and self.extractor[name] != value:
                raise InputError(f"both --{name} and extractor.{name} are set; give all the columns to one of them")
        if self.sensitive and not self.final_fit:
            raise InputError("--sensitive is measured on the fit on all rows, so leave out final_fit=false")
        self._check_source_of_answers()

    def _check_source_of_answers(self) -> None:
        if self.model and self.dataset.predictions:
            raise InputError("--predictions takes the place of a --model; give only one of them")
        # With output="number", the rules give a trained classifier's probability, and label chooses its class.
        describes_model = self.classes or (self.output != "number" and (self.output or self.label is not None))
        if self.trains_network and describes_model:
            raise InputError("--output, --classes and --label describe a --model or --predictions, and none is given")
        if not self.model and (self.max_queries or self.trust_pickle):
            raise InputError("--max-queries and --trust-pickle apply to a --model, and none is given")
        if not self.trains_network and self.feature_selection.method != "all":
            raise InputError("feature_selection applies to networks that rulelens trains; --model fixes the features")

    @property
    def trains_network(self) -> bool:
        """Whether the job explains networks of its own, and not a given model or its saved predictions."""
        return not self.model and not self.dataset.predictions

    @property
    def fitted_folds(self) -> int:
        """The number of folds in which rules are fitted."""
        return self.folds

    @property
    def total_time_limit(self) -> float | None:
        """The seconds for all fits together, if the extractor has a time limit."""
        time_limit = self.extractor.get("time_limit")
        fit_count = self.folds * (1 + self.consistency_seeds) + self.final_fit
        return None if time_limit is None else time_limit * fit_count

    @property
    def steering(self) -> dict[str, Any]:
        """Those of ``exclude`` and ``monotone`` that are set, as an extractor takes them."""
        signs = {column: DIRECTIONS[direction] for column, direction in self.monotone.items()}
        return {name: value for name, value in {"exclude": self.exclude, "monotone": signs}.items() if value}

    @property
    def method_settings(self) -> dict[str, Any]:
        """The extractor's class and settings, with the `steering`. They identify the method in the store."""
        settings = self.extractor | self.steering
        return {name: value for name, value in settings.items() if value or name not in _OMITTED_IF_UNSET}

    @property
    def title(self) -> str:
        """The run's name: the labels of the chosen options."""
        return " ".join(name for name in self.names.values() if name != "all")

    def to_yaml(self) -> str:
        """Return the settings as YAML, without credentials."""
        return redact(yaml.safe_dump(asdict(self), sort_keys=False, allow_unicode=True))

    def make_extractor(self, seed: int | None = None) -> Any:
        """Return an unfitted extractor, with the job's seed unless another is given."""
        if seed is None:
            seed = self.seed
        return instantiate(self.extractor, seed=seed, _convert_="all").set_params(**self.steering)


@dataclass
class SearchSpace:
    """The architectures that tuning may try. Each pair is a range that includes both its ends.

    Attributes
    ----------
    depth, dropout
        The number of hidden layers and the dropout rate, each drawn uniformly.
    width, learning_rate, weight_decay
        The width of each hidden layer and the optimiser's settings, each drawn on a logarithmic scale.
    activation : list of str
        The activation functions to choose from.
    start : list of list of int
        The layer widths of the architectures to try first.
    weight_penalty, column_penalty
        The sparsity penalties, each drawn on a logarithmic scale, or None to leave it off. They are searched only
        with ``tuning.length``.
    """

    depth: tuple[int, int]
    width: tuple[int, int]
    activation: list[str]
    dropout: tuple[float, float]
    learning_rate: tuple[float, float]
    weight_decay: tuple[float, float]
    start: list[list[int]] = field(default_factory=list)
    weight_penalty: tuple[float, float] | None = None
    column_penalty: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for name in ("depth", "width", "dropout", "learning_rate", "weight_decay", *self.penalty_ranges):
            low, high = getattr(self, name)
            starts_high_enough = low >= 0 if name == "dropout" else low > 0
            is_range = starts_high_enough and low <= high
            require(is_range, f"search_space.{name}", [low, high], "a range [low, high] of positive numbers")
        require(bool(self.activation), "search_space.activation", [], "a list of one or more")
        for activation in self.activation:
            require_choice("search_space.activation", activation, ACTIVATIONS)
        # An architecture checks the upper limits of its settings.
        Architecture(dropout=self.dropout[1], learning_rate=self.learning_rate[1], weight_decay=self.weight_decay[1])

    @property
    def penalty_ranges(self) -> dict[str, tuple[float, float]]:
        """The range of each penalty that is searched."""
        return {name: getattr(self, name) for name in PENALTIES if getattr(self, name) is not None}


@dataclass
class Tuning:
    """How the search for an architecture runs.

    Attributes
    ----------
    trials : int
        The number of trials in the whole study, those of earlier commands included.
    workers : int
        The number of processes that do trials.
    folds : int
        The number of folds that score each trial.
    holdout : int
        One row in this many is held out of the search.
    name : str or None
        The architecture option under which the best trial is saved. By default it is named after the data.
    storage : str or None
        The URL of Optuna's database. By default the study is a file in ``tracking.home``.
    length : int or None
        If it is set, the search is for two things: the network's accuracy, and the fidelity of rules of this length.
    """

    trials: int = 40
    workers: int = 1
    folds: int = 3
    holdout: int = 4
    name: str | None = None
    storage: str | None = None
    length: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("trials", 1), ("workers", 1), ("folds", 2), ("holdout", 2)):
            value = getattr(self, name)
            require(value >= least, f"tuning.{name}", value, f"{least} or more")
        require_whole("tuning.length", self.length, optional=True)
        if self.name is not None:
            is_word = re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", self.name) is not None
            require(is_word and self.name != "tuned", "tuning.name", self.name, "a word other than 'tuned', in ASCII")


@dataclass(kw_only=True)
class TuningJob(Job):
    """A search for the architecture of a job."""

    search_space: SearchSpace
    tuning: Tuning = field(default_factory=Tuning)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.model is None, "model", self.model, "unset, since tuning trains its own networks")
        predictions = self.dataset.predictions
        require(not predictions, "dataset.predictions", predictions, "empty, since tuning trains its own networks")
