"""Queries to the model that existing rules came from, for measuring, auditing and explaining those rules."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, Matrix
from rulelens.errors import InputError, quote_some
from rulelens.networks import text
from rulelens.networks.adapters.columns import WithColumns
from rulelens.networks.adapters.dispatch import ask, open_model
from rulelens.networks.adapters.readers import number_for_classes_error
from rulelens.networks.adapters.saved_predictions import is_saved, no_model_error
from rulelens.networks.base import Answers, Network, noting_queries, too_many_queries_error
from rulelens.networks.classes import are_positions, respelled
from rulelens.networks.edited_rows import edited_rows, text_columns
from rulelens.networks.options import ModelOptions
from rulelens.networks.thresholds import before_cut
from rulelens.rules.model import RuleModel
from rulelens.rules.model_output import ModelOutput
from rulelens.schema.tables import as_table, is_foreign, to_pandas
from rulelens.schema.user_rows import UserRows


class Oracle:
    """The model that some rules came from, with its classes named and ordered as in the rules.

    Parameters
    ----------
    rules
        The rules.
    model
        Any model that `rulelens.extract` takes.
    output, threshold, label
        As in `rulelens.extract`. By default they are what the rules remember.
    max_queries
        The most rows that the model may be asked about. By default the user's own rows are all asked about, and
        edited ones up to the number that the rules remember.
    trust_pickle
        As in `rulelens.extract`. Rules never remember it.

    Attributes
    ----------
    is_saved
        Whether the model is saved predictions, so that it answers only the rows that they were saved for.
    """

    def __init__(
        self,
        rules: RuleModel,
        model: Any,
        output: str | None = None,
        threshold: float | None = None,
        label: str | int | None = None,
        max_queries: int | None = None,
        trust_pickle: bool = False,
    ) -> None:
        self._rules = rules
        remembered = rules.model_output
        if rules.gives_number:
            _refuse_class_settings(output, threshold)
            remembered = remembered or ModelOutput("number", 1)
        elif remembered is not None and remembered.kind == "number":
            # A number needs both settings, and either one may come from the rules.
            if output is None and threshold is not None:
                output = "number"
            if output == "number" and threshold is None:
                threshold = remembered.threshold
        self._options = ModelOptions(
            classes=[rules.target] if rules.gives_number else rules.classes_.tolist(),
            output=output,
            threshold=threshold,
            label=label,
            max_queries=max_queries,
            trust_pickle=trust_pickle,
            remembered=remembered,
            unit=None if remembered is None else remembered.unit,
        )
        self.is_saved = is_saved(model)
        self._model = open_model(model, self._options)
        self._signature = None
        if isinstance(self._model, WithColumns):
            self._signature = self._model
            self._model = self._signature.model
        self._output = remembered
        self._max_queries = max_queries or (None if remembered is None else remembered.max_queries)
        self._queries_left = 0 if self.is_saved else self._max_queries or math.inf

    @property
    def output(self) -> ModelOutput:
        """How the model's answers are read and decide. It is known once the model has answered."""
        assert self._output is not None
        return self._output

    @property
    def queries_left(self) -> float:
        """How many new rows the model may still be asked about."""
        return self._queries_left

    @property
    def gives_number(self) -> bool:
        """Whether the rules, and so the model, give a number."""
        return self._rules.gives_number

    def decisions(self, X: Any) -> Array:
        """Return the model's class index, or its number, for each of the user's rows."""
        answers = self.answers(X)
        return self.output.decisions(answers)

    def answers(self, X: Any) -> Array:
        """Return a probability for each of the user's rows and each class, or the model's number as one column."""
        return self._answers(X, are_queries=self._options.max_queries is not None and not self.is_saved)

    def _answers(self, X: Any, are_queries: bool) -> Array:
        options = replace(self._options, foreign=X if is_foreign(X) else None)
        X = to_pandas(X)
        if self._signature is not None:
            X = self._signature.select(X)
        columns = [vocabulary.column for vocabulary in self._rules.schema.vocabularies]
        if columns and not self.is_saved:
            self._model = text.remembering(self._model, X, options, columns)
        if are_queries:
            self._spend_queries(self._new_row_count(X))
        answers = self._ask(X, options)
        if answers.output.gives_number and not self.gives_number:
            raise number_for_classes_error()
        if not self.gives_number and not self._has_classes_of_rules(answers):
            raise InputError(
                f"the model has the classes {quote_some(answers.output.labels or answers.classes.tolist())}, "
                f"but the rules have {quote_some(self._rules.classes_.tolist())}"
            )
        # Keep this reading of the output, because a few edited rows could later suggest another.
        self._output = answers.output
        threshold = None if answers.output.has_own_threshold else answers.output.threshold
        self._options = replace(
            self._options, output=answers.output.kind, threshold=threshold, unit=answers.output.unit
        )
        return answers.values

    def on_edits(self, rows: UserRows, origins: Array, edits: Matrix) -> tuple[Matrix, Array]:
        """Query the model on edited copies of the user's rows.

        Parameters
        ----------
        rows
            The user's rows.
        origins
            For each edited copy, the index of the row that it was made from.
        edits
            The edited copies, encoded by the rules' schema.

        Returns
        -------
        edits
            The copies as the model got them. The user's column types may have rounded a value, and an edited
            text may differ in further words.
        answers
            The model's `answers` on them.
        """
        schema = self._rules.schema
        if self.is_saved:
            raise no_model_error()
        has_texts = bool(text_columns(rows))
        if isinstance(self._model, Network) and not has_texts and self._model.schema.encodes_like(schema):
            self._spend_queries(edits.shape[0])
            self._output = self._model.output
            return edits, self._model.answers(edits)
        if schema.vocabularies and not has_texts:
            raise InputError(
                "the rules test words, so the model is asked about edited texts; give the rows as raw text"
            )
        X = edited_rows(rows, origins, edits)
        with noting_queries():
            answers = self._answers(X, are_queries=True)
        return schema.encode(X), answers

    def confidence(self, probabilities: Array) -> Array:
        """Return the model's own probability of each row's decision, or NaN where it gave a label or a number."""
        is_bare_label = np.count_nonzero(probabilities, axis=1) == 1
        is_number = self.output.kind == "number"
        decisions = probabilities.argmax(axis=1)
        threshold = self.output.probability_threshold
        unshifted = probabilities if threshold is None else before_cut(threshold, probabilities)
        own = unshifted[np.arange(len(decisions)), decisions]
        return np.where(is_bare_label | is_number, np.nan, own)

    def _spend_queries(self, count: int) -> None:
        if count > self._queries_left:
            raise too_many_queries_error(count, self._queries_left, self._max_queries)
        self._queries_left -= count

    def _new_row_count(self, X: Any) -> int:
        """Return how many of these rows the model must be asked about. A text model keeps its earlier answers."""
        if not isinstance(self._model, text.TextModel):
            return as_table(X).shape[0]
        return self._model.new_text_count(self._model.layout.table(X))

    def _ask(self, X: Any, options: ModelOptions) -> Answers:
        """Give the model every column, with the rules' columns in the order that they had in training."""
        schema = self._rules.schema
        found = schema.find_columns(X) if isinstance(X, pd.DataFrame) else {}
        has_all_columns = found.keys() >= set(schema.columns)
        if not has_all_columns or self.is_saved or isinstance(self._model, text.TextModel):
            return ask(self._model, X, options)

        rule_columns = [found[name] for name in schema.columns]
        # The rules' columns change places among themselves, and the others stay where they are.
        order = np.arange(X.shape[1])
        order[sorted(rule_columns)] = rule_columns
        try:
            return ask(self._model, X.iloc[:, order], options)
        except InputError as error:
            if len(rule_columns) == X.shape[1]:
                raise
            # A model that takes its columns by position fails on further ones, such as the true label.
            try:
                return ask(self._model, X.iloc[:, rule_columns], options)
            except InputError:
                raise error from None

    def _has_classes_of_rules(self, answers: Answers) -> bool:
        """Return False if the model's own labels show that its classes are not those of the rules."""
        rule_labels = self._rules.classes_.tolist()
        remembered = self._rules.model_output
        model_labels = answers.output.labels
        is_as_remembered = remembered is not None and model_labels == remembered.labels
        if model_labels is None or is_as_remembered:
            return answers.classes.tolist() == rule_labels

        in_rule_spelling = respelled(model_labels, rule_labels)
        are_unrelated = in_rule_spelling is None and set(model_labels).isdisjoint(rule_labels)
        if are_unrelated:
            # Rules of format version 1 remember nothing, so the user may have renamed the model's classes.
            return remembered is None or are_positions(model_labels) or are_positions(rule_labels)
        return in_rule_spelling == rule_labels


def _refuse_class_settings(output: str | None, threshold: float | None) -> None:
    """Refuse settings that would make classes of the answers of a model whose rules give a number."""
    if threshold is not None or output not in (None, "number"):
        setting = f"output={output!r}" if threshold is None else f"threshold={threshold}"
        raise InputError(
            f"{setting} makes classes of the model's answers, but the rules give a number; "
            "leave it out, or extract new rules with it"
        )
