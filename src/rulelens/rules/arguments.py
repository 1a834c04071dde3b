"""A check of the first arguments of the functions that take rules, a model and rows."""

from typing import Any

from rulelens.errors import InputError
from rulelens.rules.model import RuleModel


def check_arguments(usage: str, rules: Any, X: Any) -> None:
    """Refuse something else in the place of the rules, and a model in the place of the rows.

    Parameters
    ----------
    usage : str
        The call with its arguments in order, such as ``"reasons(rules, model, X)"``.
    rules, X : object
        What was given as the rules, and as the rows.
    """
    if not isinstance(rules, RuleModel):
        raise InputError(
            f"{usage} takes rules first, but was given a {type(rules).__name__}; get them from rulelens.extract, "
            "from rulelens.load for a saved file, or from rulelens.parse for a text"
        )
    # The type is asked, since a table has an attribute for each of its columns.
    if callable(X) or hasattr(type(X), "predict"):
        raise InputError(f"a {type(X).__name__} was given in the place of the rows; the order is {usage}")
