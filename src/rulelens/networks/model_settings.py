"""The keywords with which the public functions are told about a model. They are listed here, and passed on whole."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from rulelens.errors import InputError, quote_some


class AnswerSettings(TypedDict, total=False):
    """How a model is loaded and asked, and how its answers become decisions. `rulelens.extract` describes each."""

    output: str | None
    threshold: float | None
    label: Any
    max_queries: int | None
    trust_pickle: bool


class ModelSettings(AnswerSettings, total=False):
    """The `AnswerSettings`, and the names that new rules get."""

    feature_names: Sequence[str] | None
    classes: Sequence[Any] | None


def refuse_unknown(function: str, settings: Mapping[str, Any], known: type) -> None:
    """Refuse the keywords of a call to ``function`` that are not keys of the typed dictionary ``known``."""
    unknown = [name for name in settings if name not in known.__annotations__]
    if unknown:
        raise InputError(
            f"{function} has no setting {quote_some(unknown)}; "
            f"its settings for the model are {', '.join(known.__annotations__)}"
        )
