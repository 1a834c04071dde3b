"""Finding the columns of 0 and 1 that together stand for one category, as ``pandas.get_dummies`` makes them.

Columns form a group if they share a prefix, no row sets two of them, and independent flags would hardly behave so.
Columns without a prefix form one only if they are neighbours and every row sets exactly one.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array
from rulelens.schema.feature import Feature
from rulelens.schema.matching import range_in

# The category of the rows that set no column. With ``drop_first`` its real name is not in the table.
OTHER = "other"
_MISSING_LABELS = ("nan", "<NA>", "null")  # What pandas and polars call the column for missing values.
# What may stand between a prefix and a level, surest first. The others are also common inside levels.
_SEPARATORS = (re.compile(r"(?<![<>!=])="), re.compile(r"_+"), re.compile(r"[.:|/ -]+"))
_INDEXED_NAME = re.compile(r"\d+|.*\[[\d,]+\]")  # A column's number, or a name made up for an entry of an array.
# The columns of one prefix are a group if independent flags would avoid each other with at most this probability.
_MAX_CHANCE = 0.01
# A run of neighbours is picked because its columns avoid each other, so it needs far stronger evidence.
_MAX_CHANCE_OF_RUN = 1e-6
_SCREENED_ROWS = 64  # Most other columns show in this many rows that they are no flags.
_LEVELS_IN_NAME = 3  # A group without a prefix is named after its levels, if it has at most this many.


class _Group(NamedTuple):
    """Columns that may be one category: their positions, and the text before each one's level."""

    positions: tuple[int, ...]
    prefix: str = ""
    separator: str = ""
    separator_rank: int = len(_SEPARATORS)
    is_run: bool = True  # False if they are all the flags that have the prefix.


def dummy_features(frame: pd.DataFrame, skipped: Collection[int] = ()) -> list[Feature]:
    """Return a categorical feature for each group of dummy columns.

    Parameters
    ----------
    frame : DataFrame
        The training rows, whose column names are strings.
    skipped : collection of int
        The positions of columns that must stay as they are.

    Examples
    --------
    >>> (job,) = dummy_features(pd.get_dummies(pd.DataFrame({"job": ["nurse", "pilot", "nurse"]})))
    >>> job.name, job.categories, job.levels
    ('job', ('nurse', 'pilot'), ('job_nurse', 'job_pilot'))
    """
    names = frame.columns.tolist()
    flags = _flag_columns(frame, skipped)
    groups = _without_overlap([*_prefixed_groups(flags, names), *_bare_groups(flags)])

    taken_names = set(names)
    features = []
    for group in sorted(groups):
        feature = _feature(group, names, flags)
        while feature.name in taken_names:
            feature = feature._replace(name=f"{feature.name}_*")
        taken_names.add(feature.name)
        features.append(feature)
    return features


def _flag_columns(frame: pd.DataFrame, skipped: Collection[int]) -> dict[int, Array]:
    """Return the columns that hold only 0 and 1, as masks by their positions."""
    numeric = [position for position, dtype in enumerate(frame.dtypes) if dtype.kind in "biuf"]
    first_rows = frame.iloc[:_SCREENED_ROWS, numeric].to_numpy(np.float64, na_value=np.nan)
    flags = {}
    for position in np.compress(np.isin(first_rows, (0, 1)).all(axis=0), numeric).astype(int).tolist():
        if position in skipped or _INDEXED_NAME.fullmatch(frame.columns[position]):
            continue
        values = frame.iloc[:, position].to_numpy(np.float64, na_value=np.nan)
        is_set = values == 1
        if (is_set | (values == 0)).all():
            flags[position] = is_set
    return flags


def _prefixed_groups(flags: dict[int, Array], names: Sequence[str]) -> Iterator[_Group]:
    """Yield every set of columns with one prefix that behaves as a category. The sets may overlap."""
    families: dict[tuple[str, str, int], list[int]] = defaultdict(list)
    for position in flags:
        for rank, pattern in enumerate(_SEPARATORS):
            for found in pattern.finditer(names[position], 1):
                families[names[position][: found.start()], found[0], rank].append(position)

    for (prefix, separator, rank), positions in families.items():
        if len(positions) == 1:
            continue
        masks = [flags[position] for position in positions]
        counts = _set_counts(masks)
        if counts.max() > 1:
            # Other flags share the prefix, so the category can only be a run of neighbours.
            runs = _exclusive_runs(flags, positions)
            chosen = [run for run in runs if _chance([flags[position] for position in run]) < _MAX_CHANCE_OF_RUN]
        else:
            labels = [names[position].removeprefix(prefix + separator) for position in positions]
            is_complete = counts.all() and not any(mask.all() for mask in masks)
            has_missing_level = any(label in _MISSING_LABELS for label in labels)
            chosen = [positions] if is_complete or has_missing_level or _chance(masks) < _MAX_CHANCE else []
        for run in chosen:
            yield _Group(tuple(run), prefix, separator, rank, is_run=len(run) < len(positions))


def _bare_groups(flags: dict[int, Array]) -> Iterator[_Group]:
    """Yield the runs of neighbouring columns of which every row sets exactly one."""
    varying = [position for position, mask in flags.items() if mask.any()]
    for run in _exclusive_runs(flags, varying):
        masks = [flags[position] for position in run]
        if _set_counts(masks).all() and _chance(masks) < _MAX_CHANCE_OF_RUN:
            yield _Group(tuple(run))


def _exclusive_runs(flags: dict[int, Array], positions: Sequence[int]) -> list[list[int]]:
    """Cut columns into runs of neighbours of which no row sets two.

    It starts at the right, because ``get_dummies`` puts the other columns first.
    """
    runs: list[list[int]] = []
    is_covered = np.zeros(1, bool)
    for position in reversed(positions):
        is_neighbour = bool(runs) and runs[-1][0] == position + 1
        if is_neighbour and not (is_covered & flags[position]).any():
            runs[-1].insert(0, position)
            is_covered = is_covered | flags[position]
        else:
            runs.append([position])
            is_covered = flags[position]
    return runs


def _set_counts(masks: Sequence[Array]) -> Array:
    """Return how many of the columns each row sets."""
    counts = np.zeros(len(masks[0]), np.int32)
    for mask in masks:
        counts += mask
    return counts


def _chance(masks: Sequence[Array]) -> float:
    """Return the probability that no row sets two of these columns, if each is shuffled on its own."""
    row_count = len(masks[0])
    covered = 0
    log_chance = 0.0
    for mask in masks:
        count = int(mask.sum())
        # Each of this column's rows must miss those that the earlier columns cover.
        log_chance += np.log1p(-covered / (row_count - np.arange(count))).sum()
        covered += count
    return float(np.exp(log_chance))


def _without_overlap(groups: Sequence[_Group]) -> list[_Group]:
    """Keep the largest groups. Of equal ones, keep that with the surest separator, and then the longest prefix."""
    families = [set(group.positions) for group in groups if not group.is_run]
    kept = []
    taken: set[int] = set()
    for group in sorted(groups, key=lambda group: (-len(group.positions), group.separator_rank, -len(group.prefix))):
        # A run may have strayed into a rare level of its neighbour.
        strays = group.is_run and any(_splits(set(group.positions), family) for family in families)
        if not strays and taken.isdisjoint(group.positions):
            kept.append(group)
            taken.update(group.positions)
    return kept


def _splits(run: set[int], family: set[int]) -> bool:
    return not run.isdisjoint(family) and not run >= family


def _feature(group: _Group, names: Sequence[str], flags: dict[int, Array]) -> Feature:
    columns = {
        names[position].removeprefix(group.prefix + group.separator): names[position] for position in group.positions
    }
    missing_label = next((label for label in _MISSING_LABELS if label in columns), None)
    missing_level = "" if missing_label is None else columns.pop(missing_label)
    labels = list(columns)

    ranges = list(filter(None, map(range_in, labels)))
    is_complete = _set_counts([flags[position] for position in group.positions]).all()
    is_ordered = is_complete and len(ranges) == len(labels)
    if is_ordered:
        labels = [label for _, label in sorted(zip(ranges, labels, strict=True))]
    if not is_complete:
        other = OTHER
        while other.casefold() in (label.strip().casefold() for label in labels):
            other = f"({other})"
        labels.append(other)
    return Feature(
        group.prefix or _name_from_levels(labels),
        "category",
        categories=tuple(labels),
        levels=tuple(columns.get(label, "") for label in labels),
        missing_level=missing_level,
        ordered=bool(is_ordered),
    )


def _name_from_levels(labels: Sequence[str]) -> str:
    return "/".join(labels if len(labels) <= _LEVELS_IN_NAME else [labels[0], "...", labels[-1]])
