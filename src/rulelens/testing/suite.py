"""`check_extractor`: all checks, on the samples that a method takes."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from rulelens.errors import NotApplicableError, RulesWarning
from rulelens.extractors import make_extractor
from rulelens.extractors.base import Extractor
from rulelens.testing import checks, samples

# Enough words to notice a dense copy, and few enough for a method that tries each of them in Python.
_WORD_COUNT = 300

_CHECKS: dict[str, Callable[[checks.Subject], Any]] = {
    "what is printed is what runs": checks.what_is_printed_is_what_runs,
    "rules speak the user's language": checks.rules_speak_the_users_language,
    "every row gets one answer": checks.every_row_gets_one_answer,
    "no clutter": checks.no_clutter,
    "max_length=3 holds": partial(checks.budgets_hold, max_length=3, max_rules=None),
    "max_length=12 holds": partial(checks.budgets_hold, max_length=12, max_rules=None),
    "max_rules=1 holds": partial(checks.budgets_hold, max_rules=1),
    "all size budgets hold": partial(checks.budgets_hold, max_length=7, max_rules=4, max_conditions=2, max_terms=2),
    "no time still gives rules": checks.no_time_still_gives_rules,
    "queries are limited": checks.queries_are_limited,
    "scikit-learn's conventions": checks.scikit_learn_conventions,
}


def check_extractor(extractor: Extractor | str) -> pd.DataFrame:
    """Check that a method keeps the promises of rulelens, with the tests that the built-in methods pass.

    It is fitted about ten times on a small network of three classes, or of two if it refuses that, and as often on one
    that predicts a number if it takes that. Fidelity is not judged.

    Parameters
    ----------
    extractor : Extractor or str
        The method with the settings to check, or its name. It is not changed.

    Returns
    -------
    DataFrame
        The ``outcome`` of each ``check`` on each ``model``. It is "passed", or "skipped" with the reason if the method
        raised `NotApplicableError`.

    Raises
    ------
    AssertionError
        If a promise is broken, or the method refuses every model. It lists each cause, and is chained to the first.

    Examples
    --------
    >>> outcomes = check_extractor("cart")  # doctest: +SKIP
    """
    extractor = make_extractor(extractor)
    extractor.check_settings()
    with warnings.catch_warnings(action="ignore", category=RulesWarning):
        results = _results(extractor)

    errors = {key: error for key, error in results.items() if error is not None}
    failures = {key: error for key, error in errors.items() if not isinstance(error, NotApplicableError)}
    refuses_every_model = not failures and len(errors) == len(results)
    if refuses_every_model:
        failures = errors
    if failures:
        lines = [f"- {check}, for {model}: {_described(error)}" for (model, check), error in failures.items()]
        first = next(iter(failures.values()))
        raise AssertionError("\n".join([f"{extractor!r} fails these checks:", *lines])) from first
    outcomes = [(*key, "passed" if error is None else f"skipped: {error}") for key, error in results.items()]
    return pd.DataFrame(outcomes, columns=["model", "check", "outcome"])


def _results(extractor: Extractor) -> dict[tuple[str, str], Exception | None]:
    """Return the error of each check, or None if it passed, by the model and the check."""
    posts = samples.posts(_WORD_COUNT)
    results: dict[tuple[str, str], Exception | None] = {}
    fitted: list[checks.Subject] = []
    for answer in ("three classes", "two classes", "a number"):
        if (answer == "two classes" and fitted) or (answer == "a number" and not extractor.takes_numbers):
            continue
        subject = checks.Subject(extractor, samples.people(answer), posts)
        results[answer, "it gives rules"] = _error_of(subject.rules)
        if results[answer, "it gives rules"] is None:
            fitted.append(subject)
            results |= {(answer, name): _error_of(partial(check, subject)) for name, check in _CHECKS.items()}
    if fitted:
        results["words", "sparse stays sparse"] = _error_of(partial(checks.sparse_stays_sparse, fitted[0]))
        results["all", "same seed, same bytes"] = _error_of(partial(checks.same_seed_gives_same_bytes, *fitted))
    return results


def _error_of(check: Callable[[], Any]) -> Exception | None:
    try:
        check()
    except Exception as error:
        return error
    return None


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
