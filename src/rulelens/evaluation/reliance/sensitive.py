"""Columns that the user names: how many of a network's decisions change with them, and what stands in for them."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, dense
from rulelens.errors import InputError, quote_some
from rulelens.evaluation.reliance.association import associate, category_target, number_target
from rulelens.evaluation.reliance.result import Sensitivity, StandIn
from rulelens.evaluation.reliance.trials import Decide, Edits, Trials
from rulelens.exports.wording import feature_text
from rulelens.networks.base import number_moves
from rulelens.rules.effect import Effect
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema
from rulelens.schema.user_rows import UserRows

# All values of a column are tried if it has no more than this. Otherwise its commonest categories are, or quantiles.
_MAX_VALUES = 12
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# A share of fewer rows than this says too little, unless they are all the rows that there are.
_MIN_ROWS = 30

# A stand-in explains at least this share of a column's variation, at this level for all features together.
_MIN_EXPLAINED = 0.05
_SIGNIFICANCE_LEVEL = 0.05
_MAX_STAND_INS = 5
# The most columns that a message lists.
_LISTED_COLUMNS = 30


def check_sensitive(names: Collection[str] | str, columns: Collection[str]) -> list[str]:
    """Return the names of the sensitive columns, each once. Refuse any that is not among the data's ``columns``."""
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, Collection):
        raise InputError(f"sensitive= takes the names of columns, as in sensitive=['sex'], not {names!r}")
    distinct = list(dict.fromkeys(map(str, names)))
    unknown = [name for name in distinct if name not in columns]
    if unknown:
        raise InputError(
            f"sensitive= (--sensitive) names {quote_some(unknown)}, which the data does not have; "
            f"choose from {quote_some(columns, _LISTED_COLUMNS)}"
        )
    return distinct


@dataclass(frozen=True, eq=False)
class SensitiveColumns:
    """The sensitive and the excluded columns of some rows.

    Attributes
    ----------
    rules : RuleModel
        The rules.
    rows : UserRows
        The user's rows, encoded in full. They may have further columns, which the model does not take.
    features : dict
        By name, each column's feature, or None for a column that the model does not take.
    """

    rules: RuleModel
    rows: UserRows
    features: dict[str, int | None]

    @classmethod
    def find(cls, rules: RuleModel, rows: UserRows, sensitive: Collection[str] | str) -> SensitiveColumns:
        """Check the names of the sensitive columns, and add the columns that the rules had to leave out."""
        schema = rules.schema
        tabular = list(enumerate(schema.features[: schema.tabular_count]))
        # A dummy column stands for the whole category that it is a level of.
        feature_of = {name: index for index, feature in tabular for name in (feature.name, *feature.columns)}
        texts = [vocabulary.column for vocabulary in schema.vocabularies]
        given = list(map(str, rows.table.columns)) if rows.is_frame else []
        names = check_sensitive(sensitive, dict.fromkeys([*feature_of, *texts, *given]))
        unreadable = [name for name in names if name in texts or name in schema.hidden]
        if unreadable:
            raise InputError(
                f"sensitive= (--sensitive) names {quote_some(unreadable)}, which holds free text or identifiers; "
                "name a column of numbers or categories"
            )
        excluded = [name for name in rules.excluded if name in feature_of and name not in schema.hidden]
        features: dict[str, int | None] = {}
        for name in names + excluded:
            index = feature_of.get(name)
            features[name if index is None else schema[index].name] = index
        return cls(rules, rows, features)

    def vary(self, trials: Trials, decisions: Array, decide: Decide, budget: int) -> tuple[list[Sensitivity], int]:
        """Ask the network about at most ``budget`` rows with other values.

        Returns
        -------
        findings : list of Sensitivity
            One for each column. They still lack their stand-ins.
        query_count : int
            The number of rows that were asked about.
        """
        findings = []
        query_count = 0
        for name, feature in self.features.items():
            in_rules = feature in self.rules.graph.features
            found = Sensitivity(name, feature is not None, in_rules, math.nan, 0, pd.DataFrame(), (), self.rules.target)
            if feature is None:
                findings.append(found._replace(changed=0.0))
                continue
            found, spent = self._vary(found, feature, trials, decisions, decide, budget // len(self.features))
            findings.append(found)
            query_count += spent
        return findings, query_count

    def _vary(
        self, unmeasured: Sensitivity, feature: int, trials: Trials, decisions: Array, decide: Decide, budget: int
    ) -> tuple[Sensitivity, int]:
        (own_values,) = trials.columns(np.array([feature]))
        values = _values_to_try(own_values, self.rules.schema, feature)
        is_edit = own_values[:, None] != values
        row_count = int(np.searchsorted(np.cumsum(is_edit.sum(axis=1)), budget, "right"))
        if len(values) < 2 or row_count < min(_MIN_ROWS, trials.distinct_count):
            return unmeasured, 0

        origins = trials.origins[:row_count]
        weights = trials.weights[:row_count]
        edited_rows, edited_values = np.nonzero(is_edit[:row_count])
        edits = Edits(origins[edited_rows], np.full(len(edited_rows), feature), values[edited_values])
        own = decisions[origins, None]
        by_value = np.repeat(own, len(values), axis=1)
        by_value[edited_rows, edited_values] = trials.decisions_after(edits, decide)

        classes = self.rules.record.classes
        if self.rules.gives_number:
            changes = np.abs(number_moves(by_value, own)).max(axis=1)
            outcomes = np.average(by_value, axis=0, weights=weights)
        else:
            changes = (by_value != own).any(axis=1)
            outcomes = np.array([np.bincount(column, weights, len(classes)) / weights.sum() for column in by_value.T])
        shown_values = self.rows.shown(feature, np.zeros(len(values), np.intp), values)
        measured = unmeasured._replace(
            changed=float(np.average(changes, weights=weights)),
            row_count=row_count,
            class_shares=pd.DataFrame(outcomes, pd.Index(shown_values, dtype=object), classes),
        )
        return measured, len(edited_rows)

    def stand_ins(self, name: str, trials: Trials, of_network: Sequence[Effect]) -> tuple[StandIn, ...]:
        """Return the features that tell most about one of the columns, with their effects on the network."""
        schema = self.rules.schema
        others = np.flatnonzero(np.arange(len(schema)) != self.features[name])
        explained, p_values = associate(trials, schema, others, self._target(name, trials))
        is_stand_in = (explained >= _MIN_EXPLAINED) & (p_values * len(others) < _SIGNIFICANCE_LEVEL)
        closest_first = np.argsort(-explained, kind="stable")
        effects = {effect.feature: effect.share for effect in of_network}
        found = []
        for position in closest_first[is_stand_in[closest_first]][:_MAX_STAND_INS]:
            feature = int(others[position])
            in_rules = feature in self.rules.graph.features
            effect = effects.get(feature, math.nan)
            found.append(StandIn(feature_text(schema, feature), float(explained[position]), in_rules, effect))
        return tuple(found)

    def _target(self, name: str, trials: Trials) -> Array:
        feature = self.features[name]
        if feature is not None:
            is_category = self.rules.schema.is_category[feature]
            values = dense(self.rows.matrix[:, [feature]]).ravel()
        else:
            column = self.rows.table.rename(columns=str)[name]
            is_category = not pd.api.types.is_numeric_dtype(column)
            values = pd.factorize(column)[0] if is_category else column.to_numpy(float, na_value=np.nan)
        tried = values[trials.distinct_origins]
        return category_target(tried) if is_category else number_target(tried)


def _values_to_try(own_values: Array, schema: Schema, index: int) -> Array:
    """Return the encoded values that every row is given in turn, ascending."""
    feature = schema[index]
    known = own_values[~np.isnan(own_values)]
    if feature.kind == "category":
        counts = np.bincount(known[known >= 0].astype(np.intp), minlength=len(feature.categories))
        return np.sort(np.argsort(-counts, kind="stable")[:_MAX_VALUES]).astype(float)
    values = np.unique(known)
    if len(values) > _MAX_VALUES:
        values = np.unique(np.quantile(known, _QUANTILES, method="nearest"))
    # The rows may all have one value, or nearly all, although the training rows had others.
    return values if len(values) > 1 else np.unique([feature.low, *values, feature.high])
