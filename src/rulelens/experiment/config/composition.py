"""Composing Hydra configs into typed settings."""

import copy
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import yaml
from hydra.core.config_loader import ConfigLoader
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from rulelens.data.data_settings import DataSettings
from rulelens.data.sources import short_name
from rulelens.errors import InputError
from rulelens.experiment.config.credentials import redact
from rulelens.experiment.config.job_settings import GROUPS, Job, Tracking, Tuning, TuningJob
from rulelens.experiment.config.overrides import parse_override, to_hydra_form
from rulelens.experiment.config.search_path import create_loader
from rulelens.experiment.config.sweeper import BatchRunner, run_sweeper
from rulelens.experiment.config.tuned_names import tuned_name
from rulelens.experiment.config.type_checking import typed, typed_extractor
from rulelens.networks.training.training_settings import Architecture

Settings = TypeVar("Settings")

# The option of the group ``dataset`` that conf/run.yaml chooses.
_DEFAULT_DATASET = "breast_cancer"
# Composing is slow, and a sweep needs each job's config twice: for the sweeper's check and for the job's settings.
_CACHED_CONFIGS = 1000
_URI_SCHEME = re.compile(r"[a-z-]{2,}:/")


class Composer:
    """A primary config together with the user's overrides.

    Parameters
    ----------
    name : str
        The primary config, ``conf/NAME.yaml``.
    overrides : sequence of str
        ``KEY=VALUE`` overrides in Hydra's grammar.
    options : mapping, optional
        Nested values from the command line's plain options. They are merged in last, and pass through neither
        Hydra's grammar nor its interpolation. Under ``data_sets`` they may list several data sets to sweep over, each
        by what it adds to ``dataset``.
    config_dir : str or Path, optional
        A folder of the user's own configs. Its files win over tuned architectures, and those over the built-in files.
    """

    def __init__(
        self,
        name: str,
        overrides: Sequence[str] = (),
        options: Mapping[str, Any] | None = None,
        config_dir: str | Path | None = None,
    ) -> None:
        if config_dir and not Path(config_dir).expanduser().is_dir():
            raise InputError(f"the config folder {str(config_dir)!r} does not exist")
        OmegaConf.register_new_resolver("rulelens.home", _resolve_home, replace=True)
        self.name = name
        self.overrides = list(overrides)
        self.options = dict(options or {})
        self._data_sets: list[dict[str, Any]] = self.options.pop("data_sets", [{}])
        self.config_dir = config_dir
        self._cached_config = lru_cache(_CACHED_CONFIGS)(self._load_config)

        # Tuned architectures lie in the store's folder, and only a composed config can say where that is.
        self.loader = self._create_loader(Tracking().folder)
        if self._may_have_another_home():
            self.loader = self._create_loader(self._configured_home())

    @property
    def sweeps_data(self) -> bool:
        """Whether the options name several data sets."""
        return len(self._data_sets) > 1

    def hydra_overrides(self, overrides: Sequence[str]) -> list[str]:
        """Return the user's overrides in the form that Hydra takes."""
        return [to_hydra_form(line, self.loader) for line in overrides]

    def master(self) -> DictConfig:
        """Return the config that all jobs of a sweep share, with Hydra's own ``hydra`` node."""
        shared = [line for line in self.overrides if not parse_override(line).is_sweep_override()]
        return self._load_config(tuple(shared))

    def settings(self, schema: type[Settings]) -> Settings:
        """Compose the config of a command that is no sweep, and return it as the dataclass ``schema``."""
        if self.sweeps_data:
            raise InputError(
                f"--data names {len(self._data_sets)} data sets, but this command takes one; name a single file. "
                "'rulelens run' sweeps over several: add experiment=quick to compare the methods on them, or "
                "tune.trials=40 to tune a network for each"
            )
        return self._settings(schema, self.overrides, self.options)

    def jobs(self, batch: Sequence[Sequence[str]]) -> list[tuple[list[str], Job]]:
        """Return each list of overrides with its job, for one data set after another."""
        jobs = []
        for data_set in self._data_sets:
            options = _merge(self.options, {"dataset": data_set})
            jobs += [(list(overrides), self._settings(Job, overrides, options)) for overrides in batch]
        return jobs

    def _settings(self, schema: type[Settings], overrides: Sequence[str], options: Mapping[str, Any]) -> Settings:
        for line in overrides:
            if parse_override(line).is_sweep_override():
                raise InputError(redact(f"{line} lists several values; sweep with 'rulelens run -m', or quote them"))

        values, choices = self._resolve(overrides)
        values = _merge(values, options)
        if issubclass(schema, Job):
            _forget_default_dataset(values["dataset"])
            values["names"] = _option_names(values, choices, self._options_name_the_data())
            if values["names"]["architecture"] == "tuned":
                values["architecture"] = self._tuned_architecture(values, overrides)
            if issubclass(schema, TuningJob):
                _apply_length_of_search(values)
            values["extractor"] = typed_extractor(values["extractor"])
        return typed(schema, values)

    def sweep(self, master: DictConfig, run_batch: BatchRunner, folder: Path) -> None:
        """Let the configured Hydra sweeper choose jobs, and pass each batch of them to ``run_batch``.

        Parameters
        ----------
        master : DictConfig
            The result of `master`.
        run_batch : callable
            Takes the overrides of each job of a batch, and returns each job's objective.
        folder : Path
            Where the sweeper may write files of its own.
        """
        overrides = [parse_override(line) for line in self.overrides]
        overrides = [override for override in overrides if not override.is_hydra_override()]
        replaced_keys = {override.key_or_group for override in overrides}
        if self._options_name_the_data():
            if any(override.key_or_group == "dataset" and override.is_sweep_override() for override in overrides):
                raise InputError("--data cannot go with a sweep over dataset=; name each data set with its own --data")
            replaced_keys.add("dataset")

        config = copy.deepcopy(master)
        config.hydra.sweep.dir = str(folder)
        # Where the key is spelled alike, the sweeper itself prefers the command line, and keeps the order of the keys.
        spellings = {override.get_key_element() for override in overrides}
        for key in list(config.hydra.sweeper.get("params") or ()):
            if key.lstrip("+~") in replaced_keys and key not in spellings:
                with open_dict(config):
                    del config.hydra.sweeper.params[key]

        arguments = [str(override.input_line) for override in overrides]
        with self._translating_errors():
            run_sweeper(config, arguments, self.loader, self._config, run_batch)

    def expand(self, master: DictConfig) -> list[list[str]]:
        """Return the overrides of each job of a sweep, without running any."""
        jobs: list[list[str]] = []

        def note_jobs(batch: list[list[str]]) -> list[float]:
            jobs.extend(batch)
            return [0.0] * len(batch)

        with TemporaryDirectory() as folder:
            self.sweep(master, note_jobs, Path(folder))
        return jobs

    def _create_loader(self, home: Path) -> ConfigLoader:
        folders = [home / "conf"]
        if self.config_dir:
            folders.insert(0, Path(self.config_dir))
        with self._translating_errors():
            return create_loader(folders)

    def _may_have_another_home(self) -> bool:
        if self.name == "analyse":  # It has no architecture.
            return False
        keys = [parse_override(line).key_or_group for line in self.overrides]
        return bool(self.config_dir) or any(key.startswith(("tracking", "experiment")) for key in keys)

    def _configured_home(self) -> Path:
        """Return the store's folder, from the config without its architecture and without what a sweep varies."""
        lines = []
        for line in self.overrides:
            override = parse_override(line)
            if not override.is_sweep_override() and not override.key_or_group.startswith("architecture"):
                lines.append(line)
        config = self._load_config((*lines, f"architecture={Architecture().shape}"))
        with self._translating_errors():
            return Tracking(home=str(config.tracking.home)).folder

    def _options_name_the_data(self) -> bool:
        dataset = self.options.get("dataset", {})
        return self.sweeps_data or "path" in dataset or "name" in dataset

    def _config(self, overrides: Sequence[str]) -> DictConfig:
        return self._cached_config(tuple(overrides))

    def _load_config(self, overrides: tuple[str, ...]) -> DictConfig:
        with self._translating_errors():
            return self.loader.load_configuration(self.name, self.hydra_overrides(overrides), RunMode.RUN)

    def _resolve(self, overrides: Sequence[str]) -> tuple[dict[str, Any], Mapping[str, str]]:
        """Return the config as plain values, and the option that was chosen in each config group."""
        config = self._config(overrides)
        own_keys = [str(key) for key in config if key != "hydra"]
        with self._translating_errors():
            own_config = OmegaConf.masked_copy(config, own_keys)
            values: Any = OmegaConf.to_container(own_config, resolve=True, throw_on_missing=True)
        return values, config.hydra.runtime.choices

    def _tuned_architecture(self, values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
        """Return the settings of the architecture that ``rulelens tune`` saved for the job's data."""
        data = typed(DataSettings, values["dataset"], "dataset.")
        home = typed(Tracking, values["tracking"], "tracking.").folder
        option = tuned_name(values["names"], data, home)
        if option not in self.loader.get_group_options("architecture"):
            raise InputError(f"architecture=tuned needs {option}; run 'rulelens tune' on this data first")
        tuned_values, _ = self._resolve([*overrides, f"architecture={option}"])
        return tuned_values["architecture"]

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turn the errors of Hydra, OmegaConf and YAML into an `InputError`."""
        try:
            yield
        except MissingConfigException as error:
            group, _, option = (error.missing_cfg_file or "").rpartition("/")
            known = self.loader.get_group_options(group)
            close = difflib.get_close_matches(option, known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(known)}"
            raise InputError(f"there is no {group or 'config'} named {option!r}; {hint}") from None
        except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
            raise InputError(redact(f"cannot compose the config: {error} {error.__cause__ or ''}")) from None


def compose(
    name: str,
    overrides: Sequence[str],
    schema: type[Settings],
    options: Mapping[str, Any] | None = None,
    config_dir: str | Path | None = None,
) -> Settings:
    """Compose ``conf/NAME.yaml``, and return it as the dataclass ``schema``. `Composer` explains the parameters."""
    return Composer(name, overrides, options, config_dir).settings(schema)


def compose_job(
    overrides: Sequence[str] = (), options: Mapping[str, Any] | None = None, config_dir: str | Path | None = None
) -> Job:
    """Compose the job that ``rulelens run`` would do. `Composer` explains the parameters.

    Examples
    --------
    >>> compose_job(["dataset=iris", "architecture=16-8", "extractor=cart"]).title
    'iris 16-8 cart'
    """
    return compose("run", overrides, Job, options, config_dir)


def _resolve_home(home: object) -> str:
    """Resolve ``tracking.home`` for the config's other paths, as it is resolved for the store."""
    return str(Tracking(home=str(home)).folder)


def _merge(values: Any, options: Any) -> Any:
    """Return nested values in which the nested options have replaced those of the same key."""
    if not (isinstance(values, Mapping) and isinstance(options, Mapping)):
        return options
    merged = dict(values)
    for key, option in options.items():
        merged[key] = _merge(values.get(key), option)
    return merged


def _apply_length_of_search(values: dict[str, Any]) -> None:
    """Make ``tuning.length`` the extractor's ``max_length``, so that it too replaces a default ``max_rules``."""
    length = typed(Tuning, values.get("tuning", {}), "tuning.").length
    if length is not None and values["extractor"].get("max_length") is None:
        values["extractor"]["max_length"] = length


def _forget_default_dataset(dataset: dict[str, Any]) -> None:
    """Let ``dataset.path=...`` replace the default data set without a further ``dataset.name=null``."""
    if dataset.get("path") and dataset.get("name") == _DEFAULT_DATASET:
        dataset["name"] = None


def _option_names(values: Mapping[str, Any], choices: Mapping[str, str], has_own_data: bool) -> dict[str, str]:
    """Return a label for each config group: the chosen option, or what the overrides have made of it."""
    names = {group: choices[group] for group in GROUPS}

    dataset = values["dataset"]
    if dataset.get("path") and not dataset.get("name"):
        names["dataset"] = short_name(str(dataset["path"]))
    elif has_own_data or names["dataset"] == _DEFAULT_DATASET:
        names["dataset"] = str(dataset.get("name"))

    selection = values["feature_selection"]
    if selection.get("method", "all") != "all":
        names["feature_selection"] = f"{selection['method']}_{selection.get('k', 0)}"

    if values.get("model"):
        model = str(values["model"])
        # The end of an MLflow URI, such as a version's number, says too little.
        names["architecture"] = redact(model) if _URI_SCHEME.match(model) else Path(model).name
    elif dataset.get("predictions"):
        names["architecture"] = "saved predictions"
    elif re.fullmatch(r"[\d-]+", names["architecture"]):
        names["architecture"] = typed(Architecture, values["architecture"], "architecture.").shape
    return names
