"""The data sets that ``--data`` names, each with its target and a name of its own."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from rulelens.data.data_settings import FileSettings
from rulelens.data.load import NAMES
from rulelens.data.readers.formats import read_table
from rulelens.data.readers.table_search import find_data_sets
from rulelens.errors import InputError, quote_some
from rulelens.schema.matching import match_columns


class Source(NamedTuple):
    """One data set, by the fields of `DataSettings` of the same names."""

    name: str | None
    path: str | None
    target: str | None = None

    @property
    def label(self) -> str:
        """The name under which the data set is reported."""
        return self.name or short_name(str(self.path))

    @property
    def settings(self) -> dict[str, str | None]:
        """The fields that replace a config's. Without a target, the config's own holds."""
        target = {"target": self.target} if self.target else {}
        return {"name": self.name, "path": self.path, **target}


def short_name(path: str) -> str:
    """Return a file's name without its endings."""
    return Path(path).name.split(".")[0]


def source_of(given: str) -> Source:
    """Read a path or the name of a data set. A file wins over a data set of its name."""
    path = Path(given).expanduser()
    if given in NAMES and not path.exists():
        return Source(name=given, path=None)
    return Source(name=None, path=str(path.absolute()))


def find_sources(given: Sequence[str], targets: Sequence[str], file: FileSettings, paired: bool) -> list[Source]:
    """Return the data sets that some files, folders, patterns and names stand for.

    Parameters
    ----------
    given : sequence of str
        The values of ``--data``.
    targets : sequence of str
        The values of ``--target``.
    file : FileSettings
        How the files are written.
    paired : bool
        Whether each of ``given`` has the target at the same position. Otherwise each table has one of the targets.

    Returns
    -------
    list of Source
        The distinct data sets, in the order given.
    """
    found = [_expanded(source_of(text), has_target=bool(targets)) for text in given]
    if paired:
        sources = [one._replace(target=target) for group, target in zip(found, targets, strict=True) for one in group]
    else:
        sources = _with_targets([one for group in found for one in group], list(dict.fromkeys(targets)), file)
    return _with_distinct_names(list(dict.fromkeys(sources)))


def distinct_ending(path: str, paths: Collection[str]) -> str:
    """Return the last parts of a path, as few of them as tell a set of paths apart.

    Examples
    --------
    >>> distinct_ending("data/a/train.csv", {"data/a/train.csv", "data/b/train.csv"})
    'a/train.csv'
    """
    part_count = 1
    while len({_last_parts(other, part_count) for other in paths}) < len(paths):
        part_count += 1
    return _last_parts(path, part_count)


def _last_parts(path: str, count: int) -> str:
    return "/".join(path.split("/")[-count:])


def _expanded(source: Source, has_target: bool) -> list[Source]:
    if source.path is None:
        return [source]
    return [Source(None, str(path)) for path in find_data_sets(Path(source.path), has_target)]


def _with_targets(sources: list[Source], targets: list[str], file: FileSettings) -> list[Source]:
    if not targets:
        return sources
    if len(sources) == 1 and len(targets) > 1:
        raise InputError(f"--target takes one value for one data set, but is given {quote_some(targets)}")
    has_files = any(source.path for source in sources)
    chosen = []
    for source in sources:
        # Among files, a named data set keeps the target that it comes with.
        keeps_its_target = has_files and source.path is None
        chosen.append(source if keeps_its_target else source._replace(target=_target_of(source, targets, file)))
    return chosen


def _target_of(source: Source, targets: list[str], file: FileSettings) -> str:
    """Return the target that a table has. If it has none or is unreadable, its own jobs fail and say so."""
    if len(targets) == 1 or source.path is None:
        return targets[0]
    try:
        columns = read_table(Path(source.path), file).column_names
    except InputError:
        return targets[0]
    present = list(match_columns(targets, columns))
    if len(present) > 1:
        raise InputError(
            f"{source.path} has more than one of the targets: {quote_some(present)}; "
            "give each table its own, as in --data a.csv --target x --data b.csv --target y"
        )
    return present[0] if present else targets[0]


def _with_distinct_names(sources: list[Source]) -> list[Source]:
    """Name files that would share a label, such as a/train.csv and b/train.csv, by the ends of their paths."""
    places_by_label = defaultdict(set)
    for source in sources:
        places_by_label[source.label].add(_place(source))
    named = []
    for source in sources:
        places = places_by_label[source.label]
        named.append(source._replace(name=distinct_ending(_place(source), places)) if len(places) > 1 else source)
    return named


def _place(source: Source) -> str:
    return Path(source.path).as_posix() if source.path else source.label
