"""Composing Hydra configs into typed settings."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobRuntime, setup_globals
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rulelens.data.data_settings import DataSettings
from rulelens.errors import InputError
from rulelens.experiment.config.credentials import redact
from rulelens.experiment.config.job_settings import Job, Tracking
from rulelens.experiment.config.tuned_names import tuned_name
from rulelens.experiment.config.type_checking import typed, typed_extractor
from rulelens.networks.training.training_settings import Architecture

Settings = TypeVar("Settings")

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel holds the configs inside the package, a checkout at its top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
GROUPS = ("dataset", "feature_selection", "architecture", "extractor")
_DEFAULT_DATASET = "breast_cancer"


class Composer:
    """A primary config with the user's overrides.

    ``options`` are nested values from the command line's plain options, which bypass Hydra's grammar and its
    interpolation. Files in ``config_dir`` come before tuned architectures, and those before the built-in files.
    """

    def __init__(
        self,
        name: str,
        overrides: Sequence[str] = (),
        options: Mapping[str, Any] | None = None,
        config_dir: str | Path | None = None,
    ) -> None:
        version.setbase("1.3")
        setup_globals()
        OmegaConf.register_new_resolver("rulelens.home", _home_folder, replace=True)
        JobRuntime().set("name", "rulelens")
        self.name, self.options, self.config_dir = name, options or {}, config_dir
        self.overrides = list(overrides)
        if config_dir and not Path(config_dir).expanduser().is_dir():
            raise InputError(f"the config folder {str(config_dir)!r} does not exist")
        self.loader = self._loader(Tracking().folder)
        # Tuned architectures lie in the store's folder, which only the composed config can name.
        may_move_home = any(_parse(line).key_or_group.startswith(("tracking", "experiment")) for line in overrides)
        if name != "analyse" and (may_move_home or config_dir):
            self.loader = self._loader(self._home())

    def _loader(self, home: Path) -> ConfigLoaderImpl:
        search_path = create_config_search_path(str(CONF))
        for folder in filter(None, [home / "conf", self.config_dir]):
            search_path.prepend("user", f"file://{Path(folder).expanduser().resolve()}")
        with self._translating():
            return ConfigLoaderImpl(search_path)

    def _home(self) -> Path:
        """Return the store's folder, from the config without its architecture and without what a sweep varies."""
        parsed = map(_parse, self.overrides)
        lines = [
            str(each.input_line)
            for each in parsed
            if not each.is_sweep_override() and not each.key_or_group.startswith("architecture")
        ]
        config = self.config([*lines, f"architecture={Architecture().shape}"])
        with self._translating():
            return Tracking(home=str(config.tracking.home)).folder

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except MissingConfigException as error:
            group, _, option = (error.missing_cfg_file or "").rpartition("/")
            known = self.loader.get_group_options(group)
            close = difflib.get_close_matches(option, known, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(known)}"
            raise InputError(f"there is no {group or 'config'} named {option!r}; {hint}") from None
        except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
            raise InputError(redact(f"cannot compose the config: {error} {error.__cause__ or ''}")) from None

    def prepared(self, overrides: Sequence[str]) -> list[str]:
        """Rewrite overrides so that any key of a schema can be set, and options such as ``64-32`` need no file."""
        lines = []
        for override in map(_parse, overrides):
            key, line = override.key_or_group, str(override.input_line)
            if override.is_delete() or override.is_hydra_override():
                lines.append(line)
            elif "." in key or not self.loader.repository.group_exists(key):
                lines.append("++" + line.lstrip("+"))
            elif override.is_sweep_override():
                lines.append(line.lstrip("+"))
            else:
                value = override.value()
                option = "-".join(map(str, value)) if isinstance(value, list) else str(value)
                if not self.loader.repository.config_exists(f"{key}/{option}"):
                    _offer(key, option)
                lines.append(f"{key}='{option}'")
        return lines

    def config(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        """Return Hydra's composition, with its own ``hydra`` node."""
        with self._translating():
            return self.loader.load_configuration(self.name, self.prepared(overrides), mode)

    def master(self) -> DictConfig:
        """Return the config that all jobs of a sweep share."""
        return self.config([line for line in self.overrides if not _parse(line).is_sweep_override()])

    def expand(self, master: DictConfig) -> list[list[str]]:
        """Return the overrides of each job of a sweep; the command line wins over an experiment's own lists."""
        listed = dict(master.hydra.sweeper.params or {})
        if self._replaces_data:
            listed.pop("dataset", None)
        lines = [*(f"{key}={values}" for key, values in listed.items()), *self.overrides]
        overrides = {each.key_or_group: each for each in map(_parse, lines) if not each.is_hydra_override()}
        if self._replaces_data and "dataset" in overrides and overrides["dataset"].is_sweep_override():
            raise InputError("--data names one data set, so it cannot go with a sweep over dataset=")
        with self._translating():
            return BasicSweeper.split_arguments(list(overrides.values()), None)[0]

    @property
    def _replaces_data(self) -> bool:
        return not {"path", "name"}.isdisjoint(self.options.get("dataset", {}))

    def settings(self, schema: type[Settings], overrides: Sequence[str] | None = None) -> Settings:
        """Return the checked settings for one job's overrides, which default to the user's."""
        overrides = self.overrides if overrides is None else overrides
        if several := [line for line in overrides if _parse(line).is_sweep_override()]:
            raise InputError(redact(f"{several[0]} lists several values, which takes 'rulelens run -m' or else quotes"))
        values, choices = self._values(overrides)
        if issubclass(schema, Job):
            values["names"] = names = _names(values, choices)
            if names["architecture"] == "tuned":
                data = typed(DataSettings, values["dataset"], "dataset.")
                option = tuned_name(names, data, typed(Tracking, values["tracking"], "tracking.").folder)
                if option not in self.loader.get_group_options("architecture"):
                    raise InputError(f"architecture=tuned needs {option}; run 'rulelens tune' on this data first")
                tuned, _ = self._values([*overrides, f"architecture={option}"])
                values["architecture"] = tuned["architecture"]
            values["extractor"] = typed_extractor(values["extractor"])
        return typed(schema, values)

    def _values(self, overrides: Sequence[str]) -> tuple[dict[str, Any], Mapping[str, str]]:
        config = self.config(overrides)
        with self._translating():
            values: Any = OmegaConf.to_container(
                OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]),
                resolve=True,
                throw_on_missing=True,
            )
        return _merged(values, self.options), config.hydra.runtime.choices


def compose(
    name: str,
    overrides: Sequence[str],
    schema: type[Settings],
    options: Mapping[str, Any] | None = None,
    config_dir: str | Path | None = None,
) -> Settings:
    """Compose ``conf/NAME.yaml`` and check it against a dataclass."""
    return Composer(name, overrides, options, config_dir).settings(schema)


def compose_job(
    overrides: Sequence[str] = (), options: Mapping[str, Any] | None = None, config_dir: str | Path | None = None
) -> Job:
    """Compose the job that ``rulelens run`` would do with these overrides."""
    return compose("run", overrides, Job, options, config_dir)


def _home_folder(home: object) -> str:
    """Resolve ``tracking.home`` for the config's other paths, as it is resolved for the store."""
    return str(Tracking(home=str(home)).folder)


def _parse(line: str) -> Override:
    # Hydra's grammar has no place for the ~ of a home folder.
    line = re.sub(r"^([^=]+)=(~[^'\"]*)$", r"\1='\2'", line)
    try:
        return OverridesParser.create().parse_overrides([line])[0]
    except OverrideParseException:
        hint = "write KEY=VALUE, with a value that holds accents, = or ( in quotes: \"key='value'\""
        raise InputError(redact(f"cannot read the override {line!r}; {hint}")) from None


def _offer(group: str, option: str) -> None:
    """Register an option whose name says it all."""
    node: dict[str, Any]
    if group == "architecture" and re.fullmatch(r"\d+(-\d+)*", option):
        node = {"hidden": [int(width) for width in option.split("-")]}
    elif group == "feature_selection" and (match := re.fullmatch(r"(fsen|fsdt)_(\d+)", option)):
        node = {"method": match[1], "k": int(match[2])}
    else:
        return
    ConfigStore.instance().store(option, node, group)


def _merged(values: Any, options: Any) -> Any:
    if not (isinstance(values, Mapping) and isinstance(options, Mapping)):
        return options
    return {**values, **{key: _merged(values.get(key), value) for key, value in options.items()}}


def _names(values: dict[str, Any], choices: Mapping[str, str]) -> dict[str, str]:
    """Label the job by its options, or by what overrides have made of them."""
    names = {group: choices[group] for group in GROUPS}
    dataset, selection = values["dataset"], values["feature_selection"]
    if dataset.get("path") and dataset.get("name") == _DEFAULT_DATASET:
        dataset["name"] = None
    if dataset.get("path") and not dataset.get("name"):
        names["dataset"] = Path(str(dataset["path"])).name.split(".")[0]
    elif names["dataset"] == _DEFAULT_DATASET:
        names["dataset"] = str(dataset.get("name"))
    if selection.get("method", "all") != "all":
        names["feature_selection"] = f"{selection['method']}_{selection.get('k', 0)}"
    if values.get("model"):
        names["architecture"] = Path(str(values["model"])).name
    elif re.fullmatch(r"[\d-]+", names["architecture"]):
        names["architecture"] = typed(Architecture, values["architecture"], "architecture.").shape
    return names
