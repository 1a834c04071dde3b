"""The source code of a user's own extractor, which decides a job's result as its settings do."""

import hashlib
import inspect
import pkgutil
import sys
import sysconfig
from modulefinder import ModuleFinder
from pathlib import Path

from rulelens.extractors.base import Extractor
from rulelens.files import digest


def source_key(target: str) -> str:
    """Return a hash of the code behind an extractor's class, other than that of rulelens and its libraries.

    It covers the whole package of the class and of each of its own bases, and the modules beside it that it imports.
    """
    files: set[Path] = set()
    for base in inspect.getmro(pkgutil.resolve_name(target)):
        package = base.__module__.partition(".")[0]
        if package != "rulelens" and base not in Extractor.__mro__:
            files |= _files_of(base.__module__)
    return digest(sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files))


def _files_of(module: str) -> set[Path]:
    package = sys.modules[module.partition(".")[0]]
    files = {file for folder in getattr(package, "__path__", ()) for file in Path(folder).rglob("*.py")}
    own = getattr(sys.modules[module], "__file__", None)
    if own is None:  # A class from a notebook has no file.
        return files
    files.add(Path(own))
    depth = module.count(".") + (Path(own).stem == "__init__")
    root = Path(own).parents[depth]
    if root.resolve() not in {Path(folder).resolve() for folder in sysconfig.get_paths().values()}:
        finder = ModuleFinder([str(root)], excludes=["rulelens"])
        finder.import_hook(module)
        files |= {Path(file) for found in finder.modules.values() if (file := getattr(found, "__file__", None))}
    return files
