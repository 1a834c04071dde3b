"""The source code of a user's own extractor, which decides a job's result as its settings do."""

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
    """
    files: set[Path] = set()
    made_by = pkgutil.resolve_name(target)
    for base in inspect.getmro(made_by) if inspect.isclass(made_by) else [made_by]:
        package = base.__module__.partition(".")[0]
        if package != "rulelens" and base not in Extractor.__mro__:
            files |= _files_of(base.__module__)
    return digest(sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files))


def _files_of(module: str) -> set[Path]:
    location = getattr(sys.modules[module], "__file__", None)
    if location is None:  # A class from a notebook has no file.
        return set()
    own = Path(location).resolve()
    root = own.parents[module.count(".") + (own.stem == "__init__")]
    files = {own, *_files_named(module.partition(".")[0], root)}
    if root in {Path(folder).resolve() for folder in sysconfig.get_paths().values()}:
        return files  # What lies beside an installed package is other people's libraries.
    pending = list(files)
    while pending:
        for name in _imports(pending.pop()):
            found = _files_named(name, root) - files
            files |= found
            pending += found
    return files


def _files_named(name: str, root: Path) -> set[Path]:
    """Return the files of the module or package of this name in a folder."""
    return {file for file in [root / f"{name}.py", *(root / name).rglob("*.py")] if file.is_file()}


def _imports(file: Path) -> Iterator[str]:
    """Yield the top-level name of each absolute import in a file, those inside functions too."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # Such as a draft in the package, which nothing imports.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
