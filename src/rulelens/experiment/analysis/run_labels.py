"""Names for data sets, settings and methods, such that runs with different settings never share one.

Runs identify their data, problem and method by hashes. The functions here label each hash with the name of its
config, and add whatever sets it apart from others of the same name, as in ``ann_dt (criterion=var)``. Size
budgets set no method apart: runs that differ only in those are the points of one method's curve.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from rulelens._core.atomic_files import digest
from rulelens.data.data_settings import TextSettings, resolve_preset_alias
from rulelens.data.sources import distinct_ending
from rulelens.experiment.tracking.records import Record
from rulelens.rules.budgets import SIZE_BUDGETS

# How many characters of a hash are shown when no parameter tells two runs apart.
_SHOWN_HASH_LENGTH = 6

# The parameters that name a text preset: one for all texts, and one for each column.
_PRESET_KEY = "dataset.text.preset"
_COLUMN_TYPE_PREFIX = "dataset.types."

_METHOD_PREFIX = "extractor."
BUDGET_KEYS = tuple(_METHOD_PREFIX + budget for budget in SIZE_BUDGETS)
# The other settings that every method has.
COMMON_KEYS = ("extractor.exclude", "extractor.time_limit")
# Runs do not record a setting that has this value.
_UNSET = "None"

_Parameters: TypeAlias = Mapping[str, str]


def method_labels(records: Sequence[Record]) -> dict[str, str]:
    """Return a label for each `Record.method`, which is the same for all budgets. The records come newest first.

    A setting that tells two methods apart is stated for every method that has it.
    """
    newest = _newest(records, lambda record: record.method)
    curve_of_method = _curves(newest)
    # By name, the settings of each curve.
    namesakes: dict[str, dict[str, _Parameters]] = defaultdict(dict)
    for method, record in newest.items():
        namesakes[record.names["extractor"]].setdefault(curve_of_method[method], _method_settings(record))
    shown_keys = sorted({key for curves in namesakes.values() for key in _differing_keys(curves.values())})

    labels: dict[str, str] = {}
    for name, curves in namesakes.items():
        unset = dict.fromkeys(set(COMMON_KEYS).union(*curves.values()), _UNSET)
        labels |= _distinct_labels(name, {curve: {**unset, **given} for curve, given in curves.items()}, shown_keys)
    return {method: labels[curve] for method, curve in curve_of_method.items()}


def budget_labels(records: Sequence[Record], methods: Mapping[str, str]) -> dict[str, str]:
    """Return for each `Record.method` its values of the budgets that were swept, or that all runs were given.

    ``methods`` is the result of `method_labels`.
    """
    budgets = {record.method: {key: record.params.get(key, _UNSET) for key in BUDGET_KEYS} for record in records}
    points_of_curve = defaultdict(list)
    for method, budget in budgets.items():
        points_of_curve[methods[method]].append(budget)
    swept_keys = {key for points in points_of_curve.values() for key in _differing_keys(points)}
    shared_keys = {key for key in BUDGET_KEYS if all(key in record.params for record in records)}
    shown_keys = sorted(swept_keys or shared_keys - _differing_keys(budgets.values()))
    return {method: _assignments(budget, shown_keys) for method, budget in budgets.items()}


def _method_settings(record: Record) -> _Parameters:
    params = record.params
    return {key: params[key] for key in params if key.startswith(_METHOD_PREFIX) and key not in BUDGET_KEYS}


def _curves(newest: Mapping[str, Record]) -> dict[str, str]:
    """Return for each `Record.method` a hash that leaves out the budgets."""
    curves = {}
    # Older runs do not record their code. Two that agree in all else are from different versions of it.
    versions_seen: Counter[str] = Counter()
    for method, record in newest.items():
        curve = digest(record.names["extractor"], sorted(_method_settings(record).items()), record.code)
        point = digest(curve, [record.params.get(key) for key in BUDGET_KEYS])
        curves[method] = digest(curve, versions_seen[point])
        versions_seen[point] += 1
    return curves


def data_labels(records: Sequence[Record]) -> dict[str, str]:
    """Return a label for each `Record.data`, which starts with the data set's name. The records come newest first."""
    return _labels(records, lambda record: record.data, groups=["dataset"], prefixes=("dataset.",))


def setting_labels(records: Sequence[Record]) -> dict[str, str]:
    """Return a label for each `Record.problem`, from its features, network and folds. The records come newest first."""
    return _labels(
        records,
        lambda record: record.problem,
        groups=["feature_selection", "architecture"],
        prefixes=("architecture.", "training.", "folds", "threshold", "label", "max_queries"),
        within_data=True,
    )


def with_report_names(records: Sequence[Record]) -> list[Record]:
    """Return the runs with one name for each text preset, and a distinct one for each data set."""
    return _with_distinct_dataset_names([_with_plain_preset_names(record) for record in records])


def _with_plain_preset_names(record: Record) -> Record:
    """Return a run as it would be stored today, where text presets go by their plain names."""
    params = dict(record.params)
    for key, value in record.params.items():
        if key == _PRESET_KEY or key.startswith(_COLUMN_TYPE_PREFIX):
            params[key] = resolve_preset_alias(value)
    # Runs do not record a data setting that has its default.
    if params.get(_PRESET_KEY) == TextSettings().preset:
        del params[_PRESET_KEY]
    return replace(record, params=params)


def _with_distinct_dataset_names(records: Sequence[Record]) -> list[Record]:
    """Rename data sets from files of one name, such as a/train.csv and b/train.csv, by the ends of their paths."""
    # A copy of a file is the same data set, and goes by its newest path.
    path_of_data: dict[str, str] = {}
    for record in records:
        if "data_source" in record.params:
            path_of_data.setdefault(record.data, record.params["data_source"])
    paths_by_name: dict[str, set[str]] = defaultdict(set)
    for record in records:
        if record.data in path_of_data:
            paths_by_name[record.names["dataset"]].add(path_of_data[record.data])

    renamed = []
    for record in records:
        paths = paths_by_name[record.names["dataset"]]
        if len(paths) > 1 and record.data in path_of_data:
            name = distinct_ending(path_of_data[record.data], paths)
            record = replace(record, names=record.names | {"dataset": name})
        renamed.append(record)
    return renamed


def _newest(records: Sequence[Record], hash_of: Callable[[Record], str]) -> dict[str, Record]:
    newest: dict[str, Record] = {}
    for record in records:
        newest.setdefault(hash_of(record), record)
    return newest


def _labels(
    records: Sequence[Record],
    hash_of: Callable[[Record], str],
    groups: Sequence[str],
    prefixes: tuple[str, ...],
    within_data: bool = False,
) -> dict[str, str]:
    """Label each value of one of the records' hashes.

    Parameters
    ----------
    records : sequence of Record
        The runs, newest first.
    hash_of : callable
        Returns the hash to label.
    groups : sequence of str
        The config groups whose chosen options make up the name.
    prefixes : tuple of str
        How the parameters begin that a label may show.
    within_data : bool
        Whether labels need to differ only among runs on the same data.
    """
    # By name, the sets of hashes that need different labels, each hash with its run's parameters.
    namesakes: dict[str, dict[str, dict[str, _Parameters]]] = defaultdict(lambda: defaultdict(dict))
    for run_hash, record in _newest(records, hash_of).items():
        name = ", ".join(record.names[group] for group in groups)
        scope = record.data if within_data else "all"
        namesakes[name][scope][run_hash] = record.params

    labels: dict[str, str] = {}
    for name, scopes in namesakes.items():
        # Every scope shows the same parameters, so that one setting has one label on all data sets.
        differing_keys: set[str] = set()
        for parameters_by_hash in scopes.values():
            differing_keys |= _differing_keys(parameters_by_hash.values())
        shown_keys = sorted(key for key in differing_keys if key.startswith(prefixes))
        for parameters_by_hash in scopes.values():
            labels |= _distinct_labels(name, parameters_by_hash, shown_keys)
    return labels


def _differing_keys(runs: Collection[_Parameters]) -> set[str]:
    """Return the parameters that do not have one value in all of these runs."""
    settings = [set(parameters.items()) for parameters in runs]
    differing = set.union(*settings) - set.intersection(*settings)
    return {key for key, _ in differing}


def _distinct_labels(name: str, parameters_by_hash: Mapping[str, _Parameters], keys: Sequence[str]) -> dict[str, str]:
    """Label each hash by the name and its values for these keys.

    If those are the same for two hashes, as when a file's contents have changed, the older one also shows its hash.
    """
    labels = {}
    taken = set()
    for run_hash, parameters in parameters_by_hash.items():
        shown = _assignments(parameters, keys)
        label = f"{name} ({shown})" if shown else name
        labels[run_hash] = f"{label} [{run_hash[:_SHOWN_HASH_LENGTH]}]" if label in taken else label
        taken.add(label)
    return labels


def _assignments(parameters: _Parameters, keys: Sequence[str]) -> str:
    return ", ".join(f"{_without_group(key)}={parameters[key]}" for key in keys if key in parameters)


def _without_group(key: str) -> str:
    """Shorten ``extractor.max_rules`` to ``max_rules``."""
    return key.split(".", maxsplit=1)[-1]
