"""Hashing the source code of a user's own extractor, which decides a job's result just as its settings do."""

import ast
import hashlib
import inspect
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from rulelens._core.atomic_files import digest
from rulelens.extractors.base import Extractor


def source_key(target: str) -> str:
    """Return a hash of the code behind an extractor's class, other than that of rulelens and its libraries.

    It covers the whole package of the class and of each of its own bases, and the modules beside it that it imports.

    Parameters
    ----------
    target : str
        The dotted name of the class, or of a function that returns an extractor.
    """
    factory = pkgutil.resolve_name(target)
    definitions = inspect.getmro(factory) if inspect.isclass(factory) else [factory]
    files: set[Path] = set()
    for definition in definitions:
        is_ours = _top_package(definition.__module__) == "rulelens" or definition in Extractor.__mro__
        if not is_ours:
            files |= _source_files(definition.__module__)
    hashes = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    return digest(sorted(hashes))


def _source_files(module: str) -> set[Path]:
    """Return the files of a module's package, and of what they import from the folder that holds the package."""
    location = getattr(sys.modules[module], "__file__", None)
    if location is None:  # A class from a notebook has no file.
        return set()
    module_file = Path(location).resolve()
    depth = module.count(".")
    if module_file.stem == "__init__":
        depth += 1
    import_root = module_file.parents[depth]
    files = {module_file, *_files_named(_top_package(module), import_root)}

    installation_folders = {Path(folder).resolve() for folder in sysconfig.get_paths().values()}
    if import_root in installation_folders:
        return files  # What lies beside an installed package is other people's libraries.

    unread = list(files)
    while unread:
        for name in _imported_packages(unread.pop()):
            new_files = _files_named(name, import_root) - files
            files |= new_files
            unread.extend(new_files)
    return files


def _files_named(name: str, folder: Path) -> set[Path]:
    """Return the files of the module or package of this name in a folder."""
    candidates = [folder / f"{name}.py", *(folder / name).rglob("*.py")]
    return {file for file in candidates if file.is_file()}


def _imported_packages(file: Path) -> Iterator[str]:
    """Yield the top-level name of each absolute import in a file, also of those inside functions."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # Such as an unfinished file in the package, which nothing imports.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield _top_package(alias.name)
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            yield _top_package(node.module)


def _top_package(module: str) -> str:
    return module.partition(".")[0]
