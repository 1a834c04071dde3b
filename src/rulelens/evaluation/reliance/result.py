"""What `reliance` finds, in the user's names and labels."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulelens.evaluation.reliance import sentences
from rulelens.exports.wording import feature_text
from rulelens.rules.effect import DIRECTIONS, Effect
from rulelens.rules.model import RuleModel
from rulelens.rules.size import Size

# An effect matters if it is at least this share of the largest. A fixed limit would miss all that decides a rare class.
_NOTABLE_SHARE = 0.05
# Hundreds of words have some effect, so a word must have more of the largest among them.
_NOTABLE_SHARE_OF_WORD = 0.5
# A phrase says nothing new if its words together have this share of its effect.
_ECHO_SHARE = 0.5


class FeatureReliance(NamedTuple):
    """A feature's effect on the network's decisions and on the rules'.

    Attributes
    ----------
    name : str
        The column or word, as the rules print it.
    is_word, in_rules : bool
        Whether it is a word, and whether the rules mention it.
    network, rules : float
        The effects, or NaN where one was not measured. A column's effect is the share of rows whose class changes when
        the row takes the column's value from another row. A word's is how much larger a share of the rows get the class
        that it favours when every text has the word than when none has. If the answer is a number, an effect is how
        far that moves on average, in its own units.
    network_favours, rules_favour : class label or None
        The class that the word, or a larger number, leads to, if there is one. If the answer is a number, it is
        ``"higher"`` or ``"lower"``.
    """

    name: str
    is_word: bool
    in_rules: bool
    network: float
    rules: float
    network_favours: Any
    rules_favour: Any

    @property
    def effect(self) -> float:
        """The effect on the network if that was measured, and else on the rules."""
        return self.rules if math.isnan(self.network) else self.network

    @property
    def favours(self) -> Any:
        """The class that goes with `effect`."""
        return self.rules_favour if math.isnan(self.network) else self.network_favours


class StandIn(NamedTuple):
    """A feature from which a sensitive column can be guessed.

    Attributes
    ----------
    name : str
        The feature, as the rules print it.
    explained : float
        The share of the sensitive column's variation that this feature alone explains.
    in_rules : bool
        Whether the rules mention the feature.
    network : float
        Its effect on the network's decisions, or NaN if that was not measured.
    """

    name: str
    explained: float
    in_rules: bool
    network: float


class Sensitivity(NamedTuple):
    """How a network's decisions depend on a column that the user named.

    Attributes
    ----------
    column : str
        The column.
    is_input, in_rules : bool
        Whether the model takes the column, and whether the rules mention it.
    changed : float
        The share of rows whose class changes with at least one of the values that were tried, all else being equal.
        For a number, it is the mean of each row's largest move. It is NaN if the network could not be asked.
    row_count : int
        The number of rows that were tried.
    class_shares : DataFrame
        For each value that was tried (index), the share of the rows in each class (columns) if all have that value.
        For a number, its one column has the mean.
    stand_ins : tuple of StandIn
        The features that tell most about the column, the closest first.
    target : str or None
        The name of the number that the network gives, or None if it gives a class.
    """

    column: str
    is_input: bool
    in_rules: bool
    changed: float
    row_count: int
    class_shares: pd.DataFrame
    stand_ins: tuple[StandIn, ...]
    target: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Reliance:
    """What the decisions of a network and of its rules depend on. `RuleSet.to_html` can show it.

    Attributes
    ----------
    features : tuple of FeatureReliance
        The features that were measured, by their effect on the network and then on the rules.
    sensitive : tuple of Sensitivity
        One for each sensitive or excluded column.
    row_count : int
        The number of rows on which the network's effects were measured. It is 0 if the network could not be asked.
    measured_count, feature_count : int
        The number of features whose effect on the network was measured, and the number that there are.
    is_weighted : bool
        Whether the shares count each row by its weight.
    size : Size
        The size of the rules.
    target : str or None
        The name of the number that they give, or None if they give a class.
    """

    features: tuple[FeatureReliance, ...]
    sensitive: tuple[Sensitivity, ...]
    row_count: int
    measured_count: int
    feature_count: int
    is_weighted: bool
    size: Size
    target: str | None = None

    @property
    def has_network(self) -> bool:
        """Whether any effect on the network was measured."""
        return self.row_count > 0

    @property
    def drivers(self) -> list[FeatureReliance]:
        """The features that matter to the network, or without it to the rules.

        They are the columns with at least a twentieth of the largest effect of a column, and the words with at least
        half of the largest effect of a word.
        """
        measured = [feature for feature in self.features if not (self.has_network and math.isnan(feature.network))]
        columns = [feature for feature in measured if not feature.is_word]
        words = [feature for feature in measured if feature.is_word]
        return _notable(columns, _NOTABLE_SHARE) + _notable(words, _NOTABLE_SHARE_OF_WORD)

    @property
    def unshown(self) -> list[FeatureReliance]:
        """The `drivers` that the rules do not mention."""
        return [feature for feature in self.drivers if not feature.in_rules]

    def to_frame(self) -> pd.DataFrame:
        """Return the effects as a table.

        Returns
        -------
        DataFrame
            A row for each of the ``features``, with the fields of `FeatureReliance`.

        Examples
        --------
        >>> import pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60], "height": [170, 180, 170, 180]})
        >>> model = lambda rows: rows["age"] > 40
        >>> found = rulelens.reliance(rulelens.extract(model, X, method="cart"), model, X)
        >>> found.to_frame()["network"].round(1).to_dict()
        {'age': 0.5, 'height': 0.0}
        """
        return pd.DataFrame(list(self.features), columns=list(FeatureReliance._fields)).set_index("name")

    def to_text(self) -> str:
        """Return the main findings in plain sentences.

        Returns
        -------
        str
            A line each for what drives the decisions, for what the rules do not show, and for each sensitive column.

        Examples
        --------
        >>> import pandas as pd, rulelens
        >>> X = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> model = lambda rows: rows["age"] > 40
        >>> print(rulelens.reliance(rulelens.extract(model, X, method="cart"), model, X).to_text())
        The model's decisions depend most on age ...
        """
        lines = [sentences.drivers(self), sentences.unshown(self), *map(sentences.sensitivity, self.sensitive)]
        return "\n".join(line for line in lines if line)

    def __repr__(self) -> str:
        return self.to_text()


def _notable(features: Sequence[FeatureReliance], share_of_largest: float) -> list[FeatureReliance]:
    least = share_of_largest * max((feature.effect for feature in features), default=0)
    return [feature for feature in features if feature.effect > 0 and feature.effect >= least]


def side_by_side(
    rules: RuleModel, of_rules: Sequence[Effect], of_network: Sequence[Effect] = ()
) -> tuple[FeatureReliance, ...]:
    """Join the effects on the rules with those on the network."""
    labels = DIRECTIONS if rules.gives_number else rules.classes_.tolist()
    mentioned = set(rules.graph.features)
    rule_effects = {effect.feature: effect for effect in of_rules}
    network_effects = {effect.feature: effect for effect in of_network}
    word_effects = {rules.schema[effect.feature].word: effect for effect in of_network}
    features = []
    for index in network_effects | rule_effects:
        is_word = rules.schema[index].kind == "word"
        in_rules = index in mentioned
        on_network = network_effects.get(index, Effect(index, math.nan, None))
        on_rules = rule_effects.get(index, Effect(index, math.nan if in_rules else 0.0, None))
        if is_word and not in_rules and _echoes_its_words(rules.schema[index].word, word_effects):
            continue
        feature = FeatureReliance(
            name=feature_text(rules.schema, index),
            is_word=is_word,
            in_rules=in_rules,
            network=on_network.share,
            rules=on_rules.share,
            network_favours=None if on_network.favours is None else labels[on_network.favours],
            rules_favour=None if on_rules.favours is None else labels[on_rules.favours],
        )
        features.append(feature)
    features.sort(key=lambda feature: np.nan_to_num([feature.network, feature.rules], nan=-1).tolist(), reverse=True)
    return tuple(features)


def _echoes_its_words(phrase: str, effects: Mapping[str, Effect]) -> bool:
    """Say whether a phrase does little more than its words. A text that gains a phrase gains its words."""
    whole = effects[phrase]
    parts = [effects[word] for word in phrase.split() if word != phrase and word in effects]
    of_words = sum(part.share for part in parts if part.favours == whole.favours)
    return bool(parts) and of_words >= _ECHO_SHARE * whole.share
