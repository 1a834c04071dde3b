"""Asking the model behind some rules about the user's rows, and about edited copies of them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, quote_some
from rulelens.networks.adapters.dispatch import ask
from rulelens.networks.base import Answers, Network
from rulelens.networks.classes import are_positions, respelled
from rulelens.networks.options import ModelOptions
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema
from rulelens.schema.tables import is_foreign, to_pandas
from rulelens.schema.user_rows import UserRows


class Oracle:
    """The model that some rules came from, with its classes named and ordered as in the rules.

    Parameters
    ----------
    output, threshold : as in `rulelens.extract`; by default, what the rules remember
    """

    def __init__(self, rules: RuleModel, model: Any, output: str | None = None, threshold: float | None = None) -> None:
        self._rules = rules
        self._model = model
        remembered = rules.model_output
        was_number = remembered is not None and remembered.kind == "number"
        if was_number and output is None and threshold is not None:
            output = "number"
        if remembered is not None and output == "number" and threshold is None:
            threshold = remembered.threshold
        self._options = ModelOptions(
            classes=rules.classes_.tolist(), output=output, threshold=threshold, remembered=remembered
        )

    def probabilities(self, X: Any) -> Array:
        """Return the model's probability for each of the user's rows and each class."""
        options = replace(self._options, foreign=X if is_foreign(X) else None)
        answers = self._ask(to_pandas(X), options)
        self._check_classes(answers)
        # A few edited rows could allow another reading than the user's own rows did.
        self._options = replace(self._options, output=answers.output.kind, threshold=answers.output.threshold)
        return answers.probabilities

    def on_edits(self, rows: UserRows, origins: Array, edits: Matrix) -> tuple[Matrix, Array]:
        """Ask about edited copies of some rows, which are encoded in full by the rules' schema.

        Returns
        -------
        edits : the edited rows as the user's column types hold them
        probabilities : the model's answers on those
        """
        if isinstance(self._model, Network) and _encoding(self._model.schema) == _encoding(self._rules.schema):
            return edits, self._model.probabilities(edits)
        if self._rules.schema.vocabularies:
            raise InputError("rules over words drawn from text can be checked only against the network of their run")
        X = rows.edited(origins, edits)
        return self._rules.schema.encode(X), self.probabilities(X)

    def confidence(self, probabilities: Array) -> Array:
        """Return the model's probability for each row's class, which is NaN where the model gave none."""
        is_bare_label = np.count_nonzero(probabilities, axis=1) == 1
        is_number = self._options.output == "number"
        return np.where(is_bare_label | is_number, np.nan, probabilities.max(axis=1))

    def _ask(self, X: Any, options: ModelOptions) -> Answers:
        """Give the model every column, with those of the rules in the order that they had in training."""
        schema = self._rules.schema
        found = schema.find_columns(X) if isinstance(X, pd.DataFrame) else {}
        if len(found) < len(schema.columns):
            return ask(self._model, X, options)
        own = [found[name] for name in schema.columns]
        order = np.arange(X.shape[1])
        order[sorted(own)] = own
        try:
            return ask(self._model, X.iloc[:, order], options)
        except InputError as error:
            if len(own) == X.shape[1]:
                raise
            # A model that takes columns by position has no room for more, such as the true label.
            try:
                return ask(self._model, X.iloc[:, own], options)
            except InputError:
                raise error from None

    def _check_classes(self, answers: Answers) -> None:
        """Refuse a model whose own labels show that its classes are not those of the rules."""
        classes = self._rules.classes_.tolist()
        remembered = self._rules.model_output
        own = answers.output.labels
        if own is None or (remembered is not None and own == remembered.labels):
            fits = answers.classes.tolist() == classes
        elif set(own).isdisjoint(classes) and respelled(own, classes) is None:
            # Rules of format version 1 do not say whether the user renamed the model's classes.
            fits = remembered is None or are_positions(own) or are_positions(classes)
        else:
            fits = respelled(own, classes) == classes
        if not fits:
            raise InputError(
                f"the model has the classes {quote_some(own or ())}, but the rules have {quote_some(classes)}"
            )


def _encoding(schema: Schema) -> list[tuple[str, tuple[Any, ...]]]:
    return [(feature.name, feature.categories) for feature in schema.features]
