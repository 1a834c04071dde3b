"""A run's data set as MLflow shows it: its name, hash, source, size and columns, and none of its cells."""

import json
from pathlib import Path

import pandas as pd
from mlflow.entities import Dataset as DatasetEntity
from mlflow.entities import DatasetInput, InputTag
from mlflow.exceptions import MlflowException

from rulelens.data.data_settings import DataSettings
from rulelens.data.dataset import Dataset
from rulelens.experiment.tracking.store import Store

# Every search returns the columns with each of its runs, so those of a wider table are not listed.
_MOST_LISTED_COLUMNS = 200
# MLflow's limit.
_LONGEST_NAME = 500


def log_dataset(store: Store, run_id: str, dataset: Dataset, settings: DataSettings) -> None:
    """Name the data set on which a run is cross-validated."""
    source_type, source = _source(settings)
    entity = DatasetEntity(
        name=dataset.name[:_LONGEST_NAME],
        digest=dataset.fingerprint,
        source_type=source_type,
        source=json.dumps(source),
        schema=_schema(dataset),
        profile=json.dumps({"num_rows": len(dataset), "num_columns": dataset.X.shape[1]}),
    )
    inputs = [DatasetInput(entity, [InputTag("mlflow.data.context", "cross-validation")])]
    try:
        store.client.log_inputs(run_id, inputs)
    except MlflowException:
        # Of two workers that both find the data set missing from the store, one fails to add it. Now it is there.
        store.client.log_inputs(run_id, inputs)


def _source(settings: DataSettings) -> tuple[str, dict[str, object]]:
    """Return MLflow's type and fields for a file, or else for a data set that rulelens makes or downloads."""
    if settings.path:
        return "local", {"uri": str(Path(settings.path).expanduser().resolve())}
    return "code", {"tags": {"rulelens.dataset": settings.name}}


def _schema(dataset: Dataset) -> str | None:
    X = dataset.X
    if not isinstance(X, pd.DataFrame) or X.shape[1] > _MOST_LISTED_COLUMNS:
        return None
    columns = []
    for name, dtype in X.dtypes.items():
        column_type = "double" if pd.api.types.is_numeric_dtype(dtype) else "string"
        columns.append({"name": str(name), "type": column_type})
    return json.dumps({"mlflow_colspec": columns})
