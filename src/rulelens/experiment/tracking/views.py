"""Saved views of the table of runs, since MLflow's UI shows no metric there until the user picks it.

The UI keeps a view in a tag of the experiment, and lists it in its menu "Views". MLflow has no call that saves one, so
a test in a browser checks that the version which the project allows still reads these.
"""

import json
import time
from collections.abc import Sequence

# The key of the view that every experiment has.
RESULTS_VIEW = "rulelens"

_TAG_PREFIX = "mlflow.sharedViewState."
_RUN_NAME = "attributes.`Run Name`"
# In pixels. MLflow's own width cuts a name after about 15 characters.
_RUN_NAME_WIDTH = 330
_METRIC_WIDTH = 120
_METRICS = ("val_fidelity", "length", "val_accuracy")
_ATTRIBUTES = ("Dataset", "Models", "Description")


def view_tag(key: str) -> str:
    """Return the name of the experiment's tag that holds a view."""
    return _TAG_PREFIX + key


def view_address(experiment_id: str, key: str) -> str:
    """Return the address of a view, relative to that of the UI."""
    return f"#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={key}"


def view(name: str, params: Sequence[str] = (), **search: str | bool) -> str:
    """Return a view whose first columns are held-out fidelity and length, as the value of its tag.

    Parameters
    ----------
    name : str
        Its name in the menu.
    params : sequence of str
        The params to show after the metrics.
    **search
        Which runs to show in which order, in the UI's words: ``searchFilter``, ``orderByKey`` and ``orderByAsc``.
    """
    metrics = [f"metrics.`{metric}`" for metric in _METRICS]
    columns = [*metrics, *(f"params.`{param}`" for param in params), *(f"attributes.`{name}`" for name in _ATTRIBUTES)]
    state = {
        "selectedColumns": columns,
        "columnOrder": [_RUN_NAME, *columns],
        "columnWidths": {_RUN_NAME: _RUN_NAME_WIDTH, **dict.fromkeys(metrics, _METRIC_WIDTH)},
        **search,
    }
    milliseconds = int(time.time() * 1000)
    return json.dumps({"name": name, "createdAt": milliseconds, "state": json.dumps(state)})


def results_view() -> str:
    """Return the view of all runs, with each sweep's under their parent."""
    return view("Fidelity and length")
