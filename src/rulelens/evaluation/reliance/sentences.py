"""What a model and its rules rely on, in plain sentences. The printout and the HTML report share them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rulelens.errors import counted
from rulelens.exports.wording import joined_names, measured_text, short_percent, value_text

if TYPE_CHECKING:
    from rulelens.evaluation.reliance.result import FeatureReliance, Reliance, Sensitivity

# A sentence names at most so many columns, or words.
_NAMED_COLUMNS = 3
_NAMED_WORDS = 5
# What the rules do not show is named more fully, since a reader cannot look it up in them.
_NAMED_UNSHOWN = 6


def drivers(reliance: Reliance) -> str:
    """Say what the model's decisions mainly depend on, or the rules' if the model could not be asked."""
    subject = "model's" if reliance.has_network else "rules'"
    columns = [feature for feature in reliance.drivers if not feature.is_word][:_NAMED_COLUMNS]
    words = [feature for feature in reliance.drivers if feature.is_word][:_NAMED_WORDS]
    noun = "decisions" if reliance.target is None else "answers"
    parts = []
    if columns:
        opening = f"Of the columns, the {subject}" if words else f"The {subject}"
        parts.append(f"{opening} {noun} depend most on {_with_directions(columns, reliance.target)}.")
        parts.append(_column_effect(columns[0], reliance.target))
    if words:
        named_words = f"{'word' if len(words) == 1 else 'words'} {_with_directions(words, reliance.target)}"
        parts.append(f"The {subject} {noun} are swayed most by the {named_words}.")
        parts.append(_word_effect(words[0], reliance.target))
    if reliance.features and not parts:
        return f"No single feature changed the {subject} {noun}."
    return " ".join(parts)


def _column_effect(column: FeatureReliance, target: str | None) -> str:
    edit = f"Giving each row the {column.name} of another row"
    if target is None:
        return f"{edit} changes {short_percent(column.effect)} of them."
    return f"{edit} moves them by {measured_text(column.effect)} on average."


def _word_effect(word: FeatureReliance, target: str | None) -> str:
    if target is not None:
        return (
            f"With {word.name}, the answer is {measured_text(word.effect)} {word.favours} on average than without it."
        )
    answer = value_text(word.favours)
    return f"In {short_percent(word.effect)} of texts, the answer is {answer} with {word.name} but not without it."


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
    noun = "decisions" if found.target is None else "answers"
    if math.isnan(found.changed):
        return f"The model takes {name}, but could not be asked how many {noun} change with it."
    rows = f"{counted(found.row_count, 'row')} tried"
    if found.changed == 0:
        return f"Changing only {name} changed none of the model's {noun} on the {rows}."
    although = "" if found.in_rules else ", although the rules never mention it"
    if found.target is not None:
        move = measured_text(found.changed)
        return f"Changing only {name} can move the model's answer by {move} on average ({rows}){although}."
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


def _with_directions(features: Sequence[FeatureReliance], target: str | None) -> str:
    return joined_names([_with_direction(feature, target) for feature in features])


def _with_direction(feature: FeatureReliance, target: str | None) -> str:
    if feature.favours is None:
        return feature.name
    if target is not None:
        verb = "raises" if feature.favours == "higher" else "lowers"
        return f"{feature.name} ({'' if feature.is_word else 'more '}{verb} the answer)"
    cause = "for" if feature.is_word else "higher favours"
    return f"{feature.name} ({cause} {value_text(feature.favours)})"
