"""The one call that most users need."""

from collections.abc import Sequence
from typing import Any

from rulelens.extractors import make_extractor
from rulelens.ruleset import RuleSet


def extract(
    model: Any,
    X: Any,
    method: str = "distill",
    *,
    feature_names: Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
    output: str | None = None,
    threshold: float | None = None,
    **settings: Any,
) -> RuleSet:
    """Extract rules that imitate a trained classifier.

    Parameters
    ----------
    model : a fitted scikit-learn classifier or pipeline, a torch module, the path of an ONNX or skops file,
        or a function from rows to class probabilities, logits or labels
    X : rows that the model takes, usually its training rows: a pandas, polars or Arrow table, an array or a
        sparse matrix
    method : a key of `rulelens.extractors.METHODS`, or ``"auto"`` to let `rulelens.select` choose
    feature_names : names for the columns of an array or sparse matrix
    classes : labels for the model's outputs, in their order, if it has none of its own
    output : what the model returns: ``"probabilities"``, ``"logits"``, ``"labels"`` or ``"number"``. It is needed
        only where the answers have two readings, as a single output outside 0..1 has.
    threshold : with ``output="number"``, the least number that gives the second class
    **settings : the budgets ``max_rules``, ``max_conditions``, ``max_terms`` and ``time_limit``, the ``seed``,
        and the method's own settings
    """
    about_model: dict[str, Any] = {
        "feature_names": feature_names,
        "classes": classes,
        "output": output,
        "threshold": threshold,
    }
    if method == "auto":
        from rulelens.method_selection.selector import select

        return select(model, X, **about_model, **settings).rules
    return make_extractor(method, **settings).fit(model, X, **about_model).rules_
