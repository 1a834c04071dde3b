"""scikit-learn models in skops files, which name every type that they hold before any is loaded."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import skops.io

from rulelens.errors import InputError, quote_some
from rulelens.networks.adapters.libraries import can_predict
from rulelens.networks.options import TRUST_HINT

# Parts of ordinary fitted models that skops does not trust by default, though they reach nothing outside the model.
_HARMLESS_BY_MODULE = {
    "collections": "OrderedDict defaultdict",
    # A booster is stored in its library's own format, which `boosters` opens too.
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier LGBMRegressor",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRegressor",
    "numpy": "dtype",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression r_regression",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils._bunch": "Bunch",
    # What a search keeps of its own settings: the folds and the scorers.
    "sklearn.model_selection._split": (
        "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut PredefinedSplit RepeatedKFold "
        "RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit "
        "TimeSeriesSplit _CVIterableWrapper"
    ),
    "sklearn.model_selection._search_successive_halving": "_SubsampleMetaSplitter",
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.metrics._classification": (
        "accuracy_score balanced_accuracy_score brier_score_loss cohen_kappa_score f1_score fbeta_score "
        "jaccard_score log_loss matthews_corrcoef precision_score recall_score"
    ),
    "sklearn.metrics._regression": (
        "explained_variance_score max_error mean_absolute_error mean_absolute_percentage_error mean_gamma_deviance "
        "mean_poisson_deviance mean_squared_error mean_squared_log_error median_absolute_error r2_score "
        "root_mean_squared_error root_mean_squared_log_error"
    ),
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score top_k_accuracy_score",
}
_HARMLESS_TYPES = {f"{module}.{name}" for module, names in _HARMLESS_BY_MODULE.items() for name in names.split()}
# The member of the archive that describes all objects, and how it describes None.
_SCHEMA_MEMBER = "schema.json"
_NONE = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode", "content": "null", "is_json": True}
_DISTRIBUTIONS = ("rv_continuous_frozen", "rv_discrete_frozen")


def load(path: Path, name: str, is_trusted: bool) -> Any:
    """Return the model in a skops file, if every type in it is safe to load or the user trusts the file."""
    model = None
    try:
        content = _without_distributions(path)
        untrusted = skops.io.get_untrusted_types(data=content)
        unsafe = [] if is_trusted else sorted(set(untrusted) - _HARMLESS_TYPES)
        if not unsafe:
            model = skops.io.loads(content, trusted=untrusted)
    except Exception as error:
        raise InputError(f"{name} is damaged or not a skops file: {error!r}") from error
    if unsafe:
        raise InputError(
            f"{name} holds {quote_some(unsafe)}, which is not safe to load from a file. {TRUST_HINT}, "
            "or export the model to ONNX"
        )
    if not can_predict(model):
        raise InputError(f"{name} holds a {type(model).__name__}, not a model with predict_proba or predict")
    return model


def _without_distributions(path: Path) -> bytes:
    """Return a file's content with None for each of SciPy's distributions.

    A randomised search keeps those that it drew its settings from. It needs none to predict, and loading one runs
    source code that the file holds.
    """

    def dropped(node: dict[str, Any]) -> dict[str, Any]:
        return _NONE if node.get("__class__") in _DISTRIBUTIONS else node

    content = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(content, "w") as copy:
        for member in archive.namelist():
            data = archive.read(member)
            if member == _SCHEMA_MEMBER:
                data = json.dumps(json.loads(data, object_hook=dropped)).encode()
            copy.writestr(member, data)
    return content.getvalue()
