"""Each feature's effect on decisions, found by editing one cell of a row and deciding it again.

A column takes its value from another row, as in the permutation importance of Breiman, "Random forests" (2001), but
what is counted is changed decisions and not lost accuracy. A word is put into the texts that lack it, and deleted
from the others. Deleting alone would rank common, weak words first, since a text seldom hangs on one of its strong
words. If the answer is a number, what is counted is how far it moves.

A small budget is shared out as in the successive halving of Karnin, Koren and Somekh, "Almost optimal
exploration in multi-armed bandits" (2013).
"""

import math
from typing import NamedTuple

import numpy as np

from rulelens._core.matrix import Array
from rulelens.evaluation.reliance.association import associate, category_target, number_target
from rulelens.evaluation.reliance.probe import Probe
from rulelens.evaluation.reliance.trials import Decide, Edits, Trials
from rulelens.rules.effect import Effect
from rulelens.rules.model import RuleModel
from rulelens.schema import Schema

# The most features whose effect is measured.
_MAX_FEATURES = 300
# Fewer features are measured if each would otherwise get fewer edits than this on average.
_MIN_EDITS = 40
# Many words have similar effects, so it takes more edits to tell them apart.
_MIN_EDITS_OF_WORD = 100
# The values that may be copied and read to measure one set of rules or one network.
MAX_VALUES = 2**24
# A word in a smaller share of the texts drives few decisions, however strong it is.
_MIN_SHARE_OF_TEXTS = 0.005
# A word outside the rules is tried only if so many texts have it. Naming a rarer one could give a text away.
_MIN_TEXTS = 3


class _Round(NamedTuple):
    """The share of the unfinished features that a round edits, and the share of the remaining budget that it spends."""

    features: float
    budget: float


# Where not all edits can be tried, the later ones go to the features that lead so far, so that none leads by chance.
_ROUNDS = (_Round(1, 0.5), _Round(0.25, 0.5), _Round(0.1, 1))


def rule_effects(rules: RuleModel, trials: Trials) -> list[Effect]:
    """Measure the effects of the features that rules mention on the rules' own decisions, largest first."""
    sample = trials.rows[trials.distinct_origins]
    of_sample = rules.decisions(sample)
    decisions = np.zeros(trials.rows.shape[0], of_sample.dtype)
    decisions[trials.distinct_origins] = of_sample
    budget = MAX_VALUES // int(trials.values_per_row + rules.terms_read(sample).mean())
    features = _without_rare_words(trials, rules.schema, np.array(rules.graph.features, np.intp), least_count=1)
    if len(features) > _feature_limit(rules.schema, budget):
        features = _most_associated(trials, rules, features, decisions)
    return _measure(trials, rules, features, decisions, lambda _, rows: rules.decisions(rows), budget)


def network_effects(
    trials: Trials, rules: RuleModel, decisions: Array, decide: Decide, budget: int, of_rules: list[Effect]
) -> list[Effect]:
    """Measure the effects of features on a network's decisions, largest first.

    Parameters
    ----------
    trials, rules
        The rows, and the network's rules.
    decisions : ndarray
        The network's class index or number for each of all the rows.
    decide : callable
        Asks the network.
    budget : int
        The most rows to ask about.
    of_rules : list of Effect
        The effects on the rules. If not all features can be measured, the leading ones of these take turns with those
        that are most associated with the network's decisions.
    """
    schema = rules.schema
    if _feature_limit(schema, budget) == 0:
        return []
    candidates = _without_rare_words(trials, schema, np.arange(len(schema)), _MIN_TEXTS)
    associated = _most_associated(trials, rules, candidates, decisions)
    in_rules = np.array([effect.feature for effect in of_rules], np.intp)
    turns = np.concatenate([np.arange(len(in_rules)), np.arange(len(associated))])
    in_turn = np.concatenate([in_rules, associated])[np.argsort(turns, kind="stable")]
    features = np.array(list(dict.fromkeys(in_turn.tolist())), np.intp)
    return _measure(trials, rules, features, decisions, decide, budget)


def _without_rare_words(trials: Trials, schema: Schema, features: Array, least_count: int) -> Array:
    is_word = np.array([schema[feature].kind == "word" for feature in features.tolist()], bool)
    if not is_word.any():
        return features
    text_counts = (trials.rows[trials.distinct_origins][:, features] != 0).sum(axis=0)
    is_common = text_counts >= max(_MIN_SHARE_OF_TEXTS * trials.distinct_count, least_count)
    return features[~is_word | is_common]


def _most_associated(trials: Trials, rules: RuleModel, features: Array, decisions: Array) -> Array:
    as_target = number_target if rules.gives_number else category_target
    target = as_target(decisions[trials.distinct_origins])
    explained = associate(trials, rules.schema, features, target).explained
    return features[np.argsort(-explained, kind="stable")[:_MAX_FEATURES]]


def _feature_limit(schema: Schema, budget: int) -> int:
    # Words, if there are any, are the last features.
    least_edits = _MIN_EDITS_OF_WORD if schema[-1].kind == "word" else _MIN_EDITS
    return min(budget // least_edits, _MAX_FEATURES)


def _measure(
    trials: Trials, rules: RuleModel, features: Array, decisions: Array, decide: Decide, budget: int
) -> list[Effect]:
    """Measure as many of the features as the budget allows, from the first."""
    features = features[: _feature_limit(rules.schema, budget)]
    probes = [
        Probe(trials, feature, rules.schema[feature].kind, column, decisions, rules.gives_number)
        for feature, column in zip(features.tolist(), trials.columns(features), strict=True)
    ]
    unfinished = [probe for probe in probes if probe.edits_left]
    for this_round in _ROUNDS:
        if sum(probe.edits_left for probe in unfinished) <= budget:
            _try(unfinished, budget, trials, decide)
            break
        leading = unfinished[: math.ceil(this_round.features * len(unfinished))]
        budget -= _try(leading, int(this_round.budget * budget), trials, decide)
        unfinished = [probe for probe in unfinished if probe.edits_left]
        unfinished.sort(key=lambda probe: -probe.effect().share)
    return sorted((probe.effect() for probe in probes), key=lambda effect: -effect.share)


def _try(probes: list[Probe], budget: int, trials: Trials, decide: Decide) -> int:
    """Share out a budget evenly, as far as the probes have edits left. Try those edits, and return their number."""
    if not probes:
        return 0
    probes = sorted(probes, key=lambda probe: probe.edits_left)
    counts = []
    for place, probe in enumerate(probes):
        counts.append(min(probe.edits_left, budget // (len(probes) - place)))
        budget -= counts[-1]
    edits = Edits.joined([probe.next_edits(count) for probe, count in zip(probes, counts, strict=True)])
    decisions = np.split(trials.decisions_after(edits, decide), np.cumsum(counts)[:-1])
    for probe, own_decisions in zip(probes, decisions, strict=True):
        probe.record(own_decisions)
    return sum(counts)
