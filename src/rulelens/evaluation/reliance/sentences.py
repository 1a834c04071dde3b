"""What a model and its rules rely on, in plain sentences. The printout and the HTML report share them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rulelens.exports.wording import joined_names, short_percent, value_text

if TYPE_CHECKING:
    from rulelens.evaluation.reliance.result import FeatureReliance, Reliance, Sensitivity

# A sentence names at most so many columns, or words.
_NAMED_COLUMNS = 3
_NAMED_WORDS = 6
# What the rules do not show is named more fully, since a reader cannot look it up in them.
_NAMED_UNSHOWN = 6


def drivers(reliance: Reliance) -> str:
    """Say what the model's decisions mainly depend on, or the rules' if the model could not be asked."""
    subject = "The model's" if reliance.has_network else "The rules'"
    leading = _leading(reliance.drivers)
    if not leading:
        return f"No single feature changed {subject.lower()} decisions." if reliance.features else ""
    columns = [feature for feature in leading if not feature.is_word]
    words = [feature for feature in leading if feature.is_word]
    names = [_with_direction(column) for column in columns]
    if words:
        noun = "the word" if len(words) == 1 else "the words"
        names.append(f"{noun} {joined_names([_with_direction(word) for word in words])}")
    top = leading[0]
    share = short_percent(top.effect)
    if top.is_word:
        scale = f"Deleting {top.name} from every text changes {share} of them."
    else:
        scale = f"Giving each row the {top.name} of another row changes {share} of them."
    return f"{subject} decisions depend most on {joined_names(names)}. {scale}"


def unshown(reliance: Reliance) -> str:
    """Say what the model relies on although the rules do not mention it."""
    if not reliance.has_network:
        return "The model itself was not probed, so it may also rely on features that the rules do not mention."
    features = reliance.unshown
    if not features:
        is_complete = reliance.measured_count == reliance.feature_count
        among = "" if is_complete else f", of the {reliance.measured_count:,} that were tried"
        return f"The rules mention every feature that has a notable effect on the model{among}."
    names = [feature.name for feature in features[:_NAMED_UNSHOWN]]
    if len(features) > len(names):
        names.append(f"{len(features) - len(names):,} more")
    return f"The model relies on {joined_names(names)}, which the rules do not show."


def sensitivity(found: Sensitivity) -> str:
    """Say how many of the model's decisions change with a column, and what stands in for it."""
    name = value_text(found.column)
    return f"{_dependence(found, name)} {_stand_ins(found, name)}"


def _dependence(found: Sensitivity, name: str) -> str:
    if not found.is_input:
        return f"The model does not take {name}."
    if math.isnan(found.changed):
        return f"The model takes {name}, but could not be asked how many decisions change with it."
    rows = f"{found.row_count:,} rows tried"
    if found.changed == 0:
        return f"Changing only {name} changed none of the model's decisions on the {rows}."
    although = "" if found.in_rules else ", although the rules never mention it"
    return f"Changing only {name} changes {short_percent(found.changed)} of the model's decisions ({rows}){although}."


def _stand_ins(found: Sensitivity, name: str) -> str:
    if not found.stand_ins:
        return f"No other single feature stands in for {name}."
    named = found.stand_ins[:_NAMED_COLUMNS]
    closest, *others = named
    names = [f"{closest.name} (which explains {short_percent(closest.explained)} of its variation)"]
    names += [f"{other.name} ({short_percent(other.explained)})" for other in others]
    sentence = f"It can be guessed from {joined_names(names)}."
    used = [stand_in.name for stand_in in named if stand_in.in_rules]
    return f"{sentence} The rules use {joined_names(used)}." if used else sentence


def _leading(features: Sequence[FeatureReliance]) -> list[FeatureReliance]:
    """Return as many of the first features as a sentence can name."""
    count = _NAMED_WORDS if features and features[0].is_word else _NAMED_COLUMNS
    return list(features[:count])


def _with_direction(feature: FeatureReliance) -> str:
    if feature.favours is None:
        return feature.name
    cause = "for" if feature.is_word else "higher favours"
    return f"{feature.name} ({cause} {value_text(feature.favours)})"
