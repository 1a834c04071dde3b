import numpy as np
import pytest

from rulelens._core.atomic_files import digest
from rulelens.experiment.tracking.records import Record


def _record(
    dataset, method, fidelity=0.9, terms=10, *, seed=0, architecture="100-30", contents="", params=None, noise=0.002
):
    params = {"dataset": dataset, "extractor": method, "architecture": architecture, "seed": str(seed)} | (params or {})

    def having(*prefixes):
        return {key: value for key, value in params.items() if key.startswith(prefixes)}

    data, method_hash = digest(contents, having("dataset")), digest(having("extractor"))
    problem = digest(data, having("architecture", "training"))
    job = digest(problem, seed, method_hash)
    errors = np.random.default_rng(int(job, 16)).normal(0, noise, 5)
    return Record(
        run_id=job,
        job=job,
        data=data,
        block=digest(problem, seed),
        problem=problem,
        method=method_hash,
        names={"dataset": dataset, "feature_selection": "all", "architecture": architecture, "extractor": method},
        params=params,
        folds={
            "val_fidelity": (fidelity + errors).tolist(),
            "baseline_fidelity": [0.5] * 5,
            "length": [terms] * 5,
            "term_count": [terms] * 5,
            "rule_count": [4] * 5,
        },
    )


@pytest.fixture(scope="session")
def record():
    """Make the record of a five-fold job."""
    return _record


@pytest.fixture
def grid():
    """Eight data sets on which the larger rules are always the more faithful."""
    levels = {"large": (0.95, 100), "medium": (0.9, 30), "small": (0.85, 10)}
    return [_record(f"set{index}", method, *level) for index in range(8) for method, level in levels.items()]
