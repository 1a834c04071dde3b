"""How a run names its job: in its own name, and in its params."""

from dataclasses import asdict
from typing import Any

from rulelens.data.data_settings import DataSettings
from rulelens.experiment.config.job_settings import Job
from rulelens.experiment.config.tuned_names import data_source
from rulelens.rules.budgets import SIZE_BUDGETS

# The settings of the job and of its data that become params.
_JOB_PARAMS = (
    "seed",
    "folds",
    "consistency_seeds",
    "output",
    "threshold",
    "classes",
    "label",
    "max_queries",
    "sensitive",
)
_DATA_PARAMS = ("target", "task", "group", "weight", "predictions", "columns", "drop", "types", "binary", "merge_below")


def run_name(job: Job) -> str:
    """Return the name of a job's run. The method comes first, since MLflow's UI cuts off the end of a long name.

    Examples
    --------
    >>> from rulelens.experiment.config.composition import compose_job
    >>> run_name(compose_job(["dataset=iris", "extractor=cart", "extractor.max_rules=4", "seed=1"]))
    'cart iris 100-30 max_rules=4 seed=1'
    """
    others = [name for group, name in job.names.items() if group != "extractor" and name != "all"]
    budgets = [f"{name}={job.extractor[name]}" for name in SIZE_BUDGETS if job.extractor.get(name) is not None]
    seed = [f"seed={job.seed}"] if job.seed else []
    return " ".join([job.names["extractor"], *others, *budgets, *seed])


def run_params(job: Job) -> dict[str, Any]:
    """Return the job's labels and the settings that decide its result. The config artifact holds the rest."""
    groups = {"dataset": _data_params(job.dataset), "extractor": job.method_settings}
    if job.trains_network:
        groups["architecture"] = job.architecture.settings
        groups["training"] = job.training.results

    params: dict[str, Any] = dict(job.names)
    for group, settings in groups.items():
        for name, value in settings.items():
            params[f"{group}.{name}"] = value
    for name in _JOB_PARAMS:
        params[name] = getattr(job, name)
    params["data_source"] = data_source(job.dataset, job.tracking.folder)
    return params


def _data_params(data: DataSettings) -> dict[str, Any]:
    """Return the settings of the data that the user has set."""
    params = {name: getattr(data, name) for name in _DATA_PARAMS}
    params["text"] = _changed_fields(data.text)
    params["file"] = _changed_fields(data.file)
    return {name: value for name, value in params.items() if value}


def _changed_fields(settings: Any) -> dict[str, Any]:
    """Return the fields of a dataclass that differ from their defaults."""
    defaults = asdict(type(settings)())
    return {name: value for name, value in asdict(settings).items() if value != defaults[name]}
