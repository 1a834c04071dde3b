"""Asking a user's model about edited copies of the user's rows."""

from typing import Any

from rulelens.errors import InputError
from rulelens.evaluation.metrics import problem_for
from rulelens.matrix import Array, Matrix
from rulelens.networks.base import Network
from rulelens.rules.rows import Rows
from rulelens.rules.ruleset import RuleSet


class Oracle:
    """The model behind some rules. ``rows`` are encoded in full by the rules' schema."""

    def __init__(self, rules: RuleSet, model: Any, rows: Rows) -> None:
        self._rules, self._model, self._rows = rules, model, rows
        self._takes_matrix = isinstance(model, Network) and _encoding(model) == _encoding(rules)
        if rules.schema.vocabularies and not self._takes_matrix:
            raise InputError("rules over words drawn from text can be checked only against the network of their run")

    def ask(self, origins: Array, edits: Matrix) -> tuple[Matrix, Array]:
        """Return the edited rows as the user's column types hold them, and the model's probabilities on those."""
        if self._takes_matrix:
            return edits, self._model.probabilities(edits)
        X = self._rows.edited(origins, edits)
        return self._rules.schema.encode(X), problem_for(self._rules, self._model, X).probabilities


def _encoding(holder: Network | RuleSet) -> list[tuple[str, tuple[Any, ...]]]:
    return [(feature.name, feature.categories) for feature in holder.schema.features]
