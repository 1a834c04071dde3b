"""The extractors among which `rulelens.select` chooses, and the budgets that each of them gets."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from sklearn.base import clone

from rulelens.errors import InputError, quote_some
from rulelens.extractors import METHODS, make_extractor, method_paths, working_installed_methods
from rulelens.extractors.base import Extractor
from rulelens.induction.lengths import tightest
from rulelens.rules.budgets import SIZE_BUDGETS, screen_length
from rulelens.rules.column_names import listed_names
from rulelens.schema import Schema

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

MaxLength: TypeAlias = int | Literal["auto"] | None

# The candidates that do not race by default where the features include words, and why. Nobody can check a sum over a
# vocabulary against a text, and eclaire searches the whole vocabulary for each node of a hundred trees or more.
_UNSUITED_TO_WORDS = {
    "hypinv": "weighted sums of words are hard to read",
    "distill_weighted": "weighted sums of words are hard to read",
    "eclaire": "slow on words",
}


def candidates(
    methods: Sequence[str | Extractor] | None,
    class_count: int,
    *,
    max_length: MaxLength = "auto",
    monotone: Mapping[str, int] | None = None,
    is_text: bool = False,
    gives_number: bool = False,
    **shared: Any,
) -> dict[str, Extractor]:
    """Return the extractors for a race.

    Parameters
    ----------
    methods : sequence of str or Extractor, or None
        Keys of `CANDIDATES`, names of other packages' methods, or extractors, which are copied. None stands for all
        that are worth racing.
    class_count : int
        The number of the model's classes, which decides how long a screen is.
    max_length : int, "auto" or None
        As in `rulelens.select`.
    monotone : mapping, optional
        It goes to the candidates that have this setting. `ruled_out` names the others.
    is_text : bool
        Whether the features are mostly words, of which a screen holds more.
    gives_number : bool
        Whether the model predicts a number. The default candidates are then those that can give one.
    **shared
        The ``seed``, ``exclude`` and the other size budgets for all. A candidate keeps a budget of its own if that is
        tighter, and also excludes its own columns.

    Returns
    -------
    dict
        The extractors by name. Of several that end up with the same settings, only the first is kept.
    """
    keeps_to_screen = max_length == "auto" and shared.get("max_rules") is None
    shared["max_length"] = None if max_length == "auto" else max_length
    # Any method can check the settings that all methods have.
    make_extractor("cart", **shared).check_settings()
    if isinstance(methods, str | Extractor):
        methods = [methods]

    has_length = keeps_to_screen or shared["max_length"] is not None
    extractors: dict[str, Extractor] = {}
    for method in methods or _default_methods(shared, has_length, gives_number):
        name, settings = _name_and_settings(method)
        budgets = _tighter_budgets(shared, settings)
        extractor = _build(method, seed=shared["seed"], **budgets)
        if keeps_to_screen and extractor.max_length is None and not extractor.keeps_to_screen:
            extractor = _build(method, seed=shared["seed"], max_length=screen_length(class_count, is_text), **budgets)
        excluded = listed_names(shared.get("exclude")) + listed_names(extractor.exclude)
        extractor.set_params(exclude=list(dict.fromkeys(excluded)) or None)
        if monotone and _takes_monotone(extractor):
            extractor.set_params(monotone=monotone)
        if not any(_are_same(extractor, other) for other in extractors.values()):
            # Classes of different modules, such as two versions of a method, can have one name.
            extractors[f"{name} #{len(extractors) + 1}" if name in extractors else name] = extractor
    return extractors


def ruled_out(
    extractors: Mapping[str, Extractor], schema: Schema, are_default: bool, monotone: Mapping[str, int] | None = None
) -> dict[str, str]:
    """Return the candidates that must not win, each with the reason. These are the first ``outcomes`` of a `Race`.

    Parameters
    ----------
    extractors : mapping
        The result of `candidates`.
    schema : Schema
        The features of the rows.
    are_default : bool
        Whether the user left the choice of candidates open.
    monotone : mapping, optional
        As in `rulelens.select`.
    """
    has_words = (schema.field("kind") == "word").any()
    reasons = {}
    for name, extractor in extractors.items():
        if monotone and not _takes_monotone(extractor):
            reasons[name] = f"not applicable: {extractor.name} cannot make its rules monotone"
        elif are_default and has_words and name in _UNSUITED_TO_WORDS:
            reasons[name] = f"ruled out: {_UNSUITED_TO_WORDS[name]}; list it in methods to race it"
    return reasons


def _are_same(first: Extractor, second: Extractor) -> bool:
    return type(first) is type(second) and repr(first) == repr(second)


def _takes_monotone(extractor: Extractor) -> bool:
    return "monotone" in extractor.get_params(deep=False)


def _default_methods(shared: Mapping[str, Any], has_length: bool, gives_number: bool) -> list[str]:
    """Return all candidates for this kind of model, but the variants that would give their method's own rules."""
    names = [*CANDIDATES, *working_installed_methods()]
    if has_length:
        # Within a length, distill puts no sums into conditions. It weighs features only in a score.
        names.remove("distill_weighted")

    has_max_terms = shared.get("max_terms") is not None
    asks_for_list = shared.get("max_rules") is not None or shared.get("max_conditions") is not None
    may_give_score = not (asks_for_list or has_max_terms)
    may_give_sums = has_max_terms and not has_length
    if not (may_give_score or may_give_sums):
        names.remove("distill_plain")
    if not gives_number:
        return names
    # For a number, ann_dt itself lowers the variance.
    names.remove("ann_dt_var")
    return [name for name in names if _build(name).takes_numbers]


def _name_and_settings(method: str | Extractor) -> tuple[str, Mapping[str, Any]]:
    """Return a candidate's name, and the settings that it asks for."""
    if isinstance(method, Extractor):
        name_on_one_line = " ".join(repr(method).split())
        return name_on_one_line, method.get_params()
    _, settings = _method_and_settings(method)
    return method, settings


def _method_and_settings(name: str) -> tuple[str, dict[str, Any]]:
    """Return what a candidate's name stands for."""
    if not isinstance(name, str):
        raise InputError(f"methods must list names such as 'cart' or extractors such as Cart(), not {name!r}")
    if name in CANDIDATES:
        return CANDIDATES[name]
    if name not in method_paths():
        known = CANDIDATES | method_paths()
        raise InputError(f"there is no candidate {name!r}; choose from {quote_some(known, limit=len(known))}")
    return name, {}


def _build(method: str | Extractor, **changes: Any) -> Extractor:
    """Return a new extractor for a candidate, with some of its settings changed."""
    if isinstance(method, Extractor):
        return clone(method).set_params(**changes)
    method_name, settings = _method_and_settings(method)
    return make_extractor(method_name, **(settings | changes))


def _tighter_budgets(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, int | None]:
    """Return each shared size budget that is set, or the candidate's own where that is smaller."""
    given = [budget for budget in SIZE_BUDGETS if shared.get(budget) is not None]
    return {budget: tightest(shared[budget], own.get(budget)) for budget in given}
