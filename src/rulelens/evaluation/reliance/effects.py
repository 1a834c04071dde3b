"""Each feature's effect on decisions, found by editing one cell of a row and deciding it again.

A column takes its value from another row, as in the permutation importance of Breiman, "Random forests" (2001), but
what is counted is changed decisions and not lost accuracy. A word is deleted.
"""

from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.evaluation.reliance.association import associate, category_target
from rulelens.evaluation.reliance.trials import Decide, Edits, Trials
from rulelens.rules.effect import Effect
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema
from rulelens.schema.user_rows import differs

# The most features whose effect is measured.
_MAX_FEATURES = 300
# Fewer features are measured if each would otherwise get fewer trials than this.
_MIN_TRIALS = 300
# The values that may be copied and read to measure one set of rules or one network.
MAX_VALUES = 2**24
# A number favours a class if this share of the changes that it causes, net of the opposite ones, lead there.
_ONE_DIRECTION = 0.8


class MeasuredEffects(NamedTuple):
    """The effects of some features, largest first, and the number of distinct rows that they were measured on."""

    effects: list[Effect]
    row_count: int


def rule_effects(rules: RuleModel, trials: Trials) -> MeasuredEffects:
    """Measure the effects of the features that rules mention on the rules' own decisions."""
    sample = trials.rows[trials.distinct_origins]
    labels = np.zeros(trials.rows.shape[0], np.intp)
    labels[trials.distinct_origins] = rules.decide(sample)
    budget = MAX_VALUES // int(trials.values_per_row + rules.terms_read(sample).mean())
    features = np.array(rules.graph.features, np.intp)
    if len(features) * _MIN_TRIALS > budget or len(features) > _MAX_FEATURES:
        features = _most_associated(trials, rules.schema, features, labels)
    return _measure(trials, rules.schema, features, labels, lambda _, rows: rules.decide(rows), budget)


def network_effects(
    trials: Trials, schema: Schema, labels: Array, decide: Decide, budget: int, of_rules: list[Effect]
) -> MeasuredEffects:
    """Measure the effects of features on a network's decisions.

    Parameters
    ----------
    trials, schema
        The rows and their features.
    labels : ndarray
        The network's class index for each of all the rows.
    decide : callable
        Asks the network.
    budget : int
        The most rows to ask about.
    of_rules : list of Effect
        The effects on the rules. If not all features can be measured, the leading ones of these take turns with those
        that are most associated with the network's classes.
    """
    if budget == 0:
        return MeasuredEffects([], 0)
    associated = _most_associated(trials, schema, np.arange(len(schema)), labels)
    in_rules = np.array([effect.feature for effect in of_rules], np.intp)
    turns = np.concatenate([np.arange(len(in_rules)), np.arange(len(associated))])
    in_turn = np.concatenate([in_rules, associated])[np.argsort(turns, kind="stable")]
    features = np.array(list(dict.fromkeys(in_turn.tolist())), np.intp)
    return _measure(trials, schema, features, labels, decide, budget)


def _most_associated(trials: Trials, schema: Schema, features: Array, labels: Array) -> Array:
    target = category_target(labels[trials.distinct_origins])
    explained = associate(trials, schema, features, target).explained
    return features[np.argsort(-explained, kind="stable")[:_MAX_FEATURES]]


def _measure(
    trials: Trials, schema: Schema, features: Array, labels: Array, decide: Decide, budget: int
) -> MeasuredEffects:
    """Measure as many of the features as the budget allows, from the first, all on the same trials."""
    features = features[:_MAX_FEATURES]
    is_word = np.array([schema[feature].kind == "word" for feature in features], bool)
    old_values = trials.cells(trials.origins, features)
    new_values = np.where(is_word, 0.0, trials.cells(trials.donors, features))
    is_edit = differs(old_values, new_values)
    # Deleting a word from the same row again would tell nothing new.
    is_edit[trials.distinct_count :, is_word] = False

    feature_count, trial_count = _affordable(is_edit, budget)
    columns, edited_trials = np.nonzero(is_edit[:trial_count, :feature_count].T)
    edits = Edits(trials.origins[edited_trials], features[columns], new_values[edited_trials, columns])
    classes_before = labels[edits.origins]
    classes_after = trials.classes_after(edits, decide)
    is_changed = classes_after != classes_before
    rises = edits.values > old_values[edited_trials, columns]

    row_count = min(trial_count, trials.distinct_count)
    effects = []
    for column, feature in enumerate(features[:feature_count].tolist()):
        changed = np.flatnonzero(is_changed & (columns == column))
        total_weight = trials.weights[: row_count if is_word[column] else trial_count].sum()
        shares = trials.weights[edited_trials[changed]] / total_weight
        with_larger = np.where(rises[changed], classes_after[changed], classes_before[changed])
        with_smaller = np.where(rises[changed], classes_before[changed], classes_after[changed])
        effects.append(_effect(schema, feature, shares, with_larger, with_smaller))
    effects.sort(key=lambda effect: -effect.share)
    return MeasuredEffects(effects, row_count if effects else 0)


def _affordable(is_edit: Array, budget: int) -> tuple[int, int]:
    """Return how many of the first features (across) and trials (down) hold no more edits than the budget."""
    least_costs = is_edit[:_MIN_TRIALS].sum(axis=0)
    feature_count = np.searchsorted(np.cumsum(least_costs), budget, "right")
    trial_costs = is_edit[:, :feature_count].sum(axis=1)
    trial_count = np.searchsorted(np.cumsum(trial_costs), budget, "right")
    return int(feature_count), int(trial_count)


def _effect(schema: Schema, feature: int, shares: Array, with_larger: Array, with_smaller: Array) -> Effect:
    """Sum up the trials that changed class, given their weights and their classes with either value of the feature."""
    if len(shares) == 0:
        return Effect(feature, 0.0, None)
    class_count = max(with_larger.max(), with_smaller.max()) + 1
    gains = np.bincount(with_larger, shares, class_count) - np.bincount(with_smaller, shares, class_count)
    favoured = int(gains.argmax())
    gain = float(gains[favoured])
    kind = schema[feature].kind
    if kind == "word":
        # A common word tips close decisions in all directions, and those changes cancel out.
        return Effect(feature, gain, favoured) if gain > shares.min() / 2 else Effect(feature, 0.0, None)
    share = float(shares.sum())
    has_direction = kind != "category" and gain >= _ONE_DIRECTION * share
    return Effect(feature, share, favoured if has_direction else None)
