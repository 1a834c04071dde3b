"""`extract`: the one call that most users need."""

from collections.abc import Sequence
from typing import Any

from rulelens.extractors import make_extractor
from rulelens.extractors.base import Extractor
from rulelens.networks.model_settings import ModelSettings
from rulelens.ruleset import RuleSet


def extract(
    model: Any,
    X: Any,
    method: str | Extractor = "distill",
    *,
    feature_names: Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
    output: str | None = None,
    threshold: float | None = None,
    label: Any = None,
    max_queries: int | None = None,
    trust_pickle: bool = False,
    sample_weight: Any = None,
    **settings: Any,
) -> RuleSet:
    """Extract rules that imitate a trained model, which gives a class or predicts a number.

    Parameters
    ----------
    model : object
        An object with ``predict_proba`` or ``predict``, a booster, a torch or Keras model, a Hugging Face text
        classifier, the path of an ONNX or skops file, an MLflow model or its URI, or a function from rows to class
        probabilities, logits, labels or numbers. It may also be saved predictions, with an entry for each row of ``X``.
    X : table, array, sparse matrix, texts or inputs
        Rows that the model takes, usually its training rows. A table may be of pandas, polars or Arrow, and may have
        text columns. Texts are a list or Series of strings, and a model's several inputs are a tuple or dict.
    method : str or Extractor
        A key of `rulelens.extractors.METHODS`, the name of a method that another package has installed, or ``"auto"``
        to let `rulelens.select` choose. An extractor is copied, so it stays unfitted. For a number, use ``"distill"``,
        ``"cart"`` or ``"ann_dt"``.
    feature_names : sequence of str, optional
        Names for the columns of an array or sparse matrix.
    classes : sequence, optional
        Labels for the model's outputs, in their order, if it has none of its own. For a number, a list of its name.
    output : {"probabilities", "logits", "labels", "number"}, optional
        What the model returns. It is needed only where that is ambiguous, as for a single number outside 0..1. With
        ``"number"`` and no ``threshold``, the rules give the number itself, or a classifier's probability. A
        scikit-learn regressor needs no setting.
    threshold : float, optional
        The least probability of the second class at which the model decides for it. With ``output="number"``, the
        least such number.
    label : str or int, optional
        The label to explain, by name or position, if the model gives several labels or numbers to a row.
    max_queries : int, optional
        The most rows that the model is asked about, those of ``X`` included. For a model of raw text, the default
        follows from its speed and ``time_limit``.
    trust_pickle : bool, default False
        Whether to load a model's file or MLflow model in a format that can run any code, such as a pickle.
    sample_weight : array-like, optional
        How much each row counts, in fitting and in every figure. A weight of 2 is like a repeated row, and one of 0
        like an absent row.
    **settings
        The budgets ``max_length``, ``max_rules``, ``max_conditions``, ``max_terms`` and ``time_limit``, the ``seed``,
        and the method's own settings, such as ``monotone`` for distill. ``exclude`` lists columns and words that the
        rules must not mention, though the model still gets them.

    Returns
    -------
    RuleSet
        The rules, which can predict, be printed, saved and exported.

    Raises
    ------
    InputError
        If the model, rows or settings cannot be used, or the model predicts the same number for every row.
    NotApplicableError
        If this method cannot work on the model or within the budgets, though another may.

    Warns
    -----
    RulesWarning
        If the model gives one class to every row, or no rule gives one of its classes.

    Examples
    --------
    >>> import pandas as pd
    >>> import rulelens
    >>> X = pd.DataFrame({"age": [22, 35, 47, 61], "job": ["nurse", "pilot", "nurse", "clerk"]})
    >>> def model(rows):
    ...     return rows["age"].gt(40).map({True: "accept", False: "refuse"})
    >>> rules = rulelens.extract(model, X, method="cart", max_rules=4)
    >>> rules.size.rule_count
    2
    >>> rules.predict({"age": 58, "job": "pilot"}).tolist()
    ['accept']

    Rules for a number give that number:

    >>> def premium(rows):
    ...     return rows["age"].gt(40).map({True: 250.0, False: 400.0})
    >>> rulelens.extract(premium, X, method="cart", output="number").predict(X).tolist()
    [400.0, 400.0, 250.0, 250.0]
    """
    model_settings = ModelSettings(
        feature_names=feature_names,
        classes=classes,
        output=output,
        threshold=threshold,
        label=label,
        max_queries=max_queries,
        trust_pickle=trust_pickle,
    )
    if method == "auto":
        # Imported here, so that a call with one method does not wait for it.
        from rulelens.method_selection.selector import select

        return select(model, X, sample_weight=sample_weight, **model_settings, **settings).rules
    extractor = make_extractor(method, **settings)
    return extractor.fit(model, X, sample_weight=sample_weight, **model_settings).rules_
