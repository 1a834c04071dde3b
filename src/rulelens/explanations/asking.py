"""What the functions that question a model about the user's rows have in common."""

from typing import Any

from rulelens.errors import InputError
from rulelens.networks.model_settings import AnswerSettings, refuse_unknown
from rulelens.networks.oracle import Oracle
from rulelens.rules.model import RuleModel
from rulelens.schema.user_rows import UserRows


def live_oracle(function: str, rules: RuleModel, model: Any, settings: AnswerSettings) -> Oracle:
    """Return the model for a public ``function`` that must ask it about changed rows."""
    refuse_unknown(function, settings, AnswerSettings)
    oracle = Oracle(rules, model, **settings)
    if oracle.is_saved:
        raise InputError(
            f"{function} asks the model about changed rows, but was given saved predictions; "
            "give the model itself, or use rules.explain(X) and rules.counterfactual(row), which need none"
        )
    return oracle


def rows_in_full(rules: RuleModel, X: Any) -> UserRows:
    """Encode rows in full, since the model reads more columns than the rules."""
    rules.encode(X)  # Only this checks the columns that the rules read, and warns of unseen categories in them.
    return UserRows(X, rules.schema, rules.schema.encode(X))
