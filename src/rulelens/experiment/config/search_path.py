"""The folders in which Hydra looks for config files."""

from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path

from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin

from rulelens.extractors.outside.installed import installed_methods

_PACKAGE = Path(__file__).resolve().parents[2]
# The built-in configs. A wheel holds them inside the package, and a checkout at its top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

# Hydra creates a search path plugin without arguments, so the plugin reads its folders from here.
_user_folders: ContextVar[Sequence[Path]] = ContextVar("user_folders", default=())


class _UserFoldersFirst(SearchPathPlugin):
    """Put the user's folders before the built-in one. The setting ``hydra.searchpath`` can only put them after it."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in reversed(_user_folders.get()):
            search_path.prepend("user", f"file://{folder.expanduser().resolve()}")


def create_loader(user_folders: Sequence[Path]) -> ConfigLoader:
    """Return a config loader that looks in the given folders, in their order, and then in the built-in one."""
    Plugins.instance().register(_UserFoldersFirst)
    for name, path in installed_methods().items():
        # A config file wins over another package's method of its name, which Hydra would take for its schema.
        if not any((folder.expanduser() / "extractor" / f"{name}.yaml").exists() for folder in [*user_folders, CONF]):
            ConfigStore.instance().store(name, {"_target_": path}, "extractor")
    global_hydra = GlobalHydra.instance()
    # The caller may be a Hydra application itself, and Hydra can be initialised only once at a time.
    callers_hydra = global_hydra.hydra
    global_hydra.clear()
    token = _user_folders.set(user_folders)
    try:
        initialize_config_dir(str(CONF), job_name="rulelens", version_base="1.3")
        return global_hydra.config_loader()
    finally:
        _user_folders.reset(token)
        global_hydra.clear()
        if callers_hydra is not None:
            global_hydra.initialize(callers_hydra)
