"""The extractors among which `rulelens.select` chooses."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.base import clone

from rulelens.errors import InputError, quote_some
from rulelens.extractors import METHODS, make_extractor
from rulelens.extractors.base import Extractor

# Each candidate's method and settings, by its name. They are fitted in this order: a quick method comes first and the
# strongest next, so that both have run if the time is cut short.
CANDIDATES: dict[str, tuple[str, dict[str, Any]]] = {
    "cart": ("cart", {}),
    "distill": ("distill", {}),
    "distill_plain": ("distill", {"max_terms": 1}),
    "distill_weighted": ("distill", {"max_terms": 4}),
    **{method: (method, {}) for method in METHODS if method not in ("cart", "distill")},
    "ann_dt_var": ("ann_dt", {"criterion": "var"}),
}

_SIZE_BUDGETS = ("max_rules", "max_conditions", "max_terms")


def candidates(methods: Sequence[str | Extractor] | None, **shared: Any) -> dict[str, Extractor]:
    """Return the extractors for a race.

    Parameters
    ----------
    methods : sequence of str or Extractor, or None
        Keys of `CANDIDATES`, or extractors, which are copied. None stands for all that are worth racing.
    **shared
        The ``seed`` and the size budgets for all. A candidate keeps a budget of its own if that is tighter.

    Returns
    -------
    dict
        The extractors by name. Of several that end up with the same settings, only the first is kept.
    """
    # Any method can check the settings that all methods have.
    make_extractor("cart", **shared)._validate()
    if isinstance(methods, str | Extractor):
        methods = [methods]

    extractors: dict[str, Extractor] = {}
    for method in methods or _default_methods(shared):
        name, extractor, own_settings = _build(method)
        extractor.set_params(seed=shared["seed"], **_tighter_budgets(shared, own_settings))
        is_duplicate = any(repr(extractor) == repr(other) for other in extractors.values())
        if not is_duplicate:
            extractors[name] = extractor
    return extractors


def _default_methods(shared: Mapping[str, Any]) -> list[str]:
    names = list(CANDIDATES)
    if not shared.get("max_terms"):
        # On a table, distill itself has one term in a condition unless it is allowed more.
        names.remove("distill_plain")
    return names


def _build(method: str | Extractor) -> tuple[str, Extractor, Mapping[str, Any]]:
    """Return a candidate's name, a new extractor for it, and the settings that it asks for."""
    if isinstance(method, Extractor):
        name_on_one_line = " ".join(repr(method).split())
        return name_on_one_line, clone(method), method.get_params()
    if method not in CANDIDATES:
        known = quote_some(CANDIDATES, limit=len(CANDIDATES))
        raise InputError(f"there is no candidate {method!r}; choose from {known}")
    method_name, settings = CANDIDATES[method]
    return method, make_extractor(method_name, **settings), settings


def _tighter_budgets(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, int]:
    """Return each shared size budget that is set, or the candidate's own where that is smaller."""
    budgets = {}
    for budget in _SIZE_BUDGETS:
        limit = shared.get(budget)
        if limit:
            own_limit = own.get(budget) or limit
            budgets[budget] = min(limit, own_limit)
    return budgets
