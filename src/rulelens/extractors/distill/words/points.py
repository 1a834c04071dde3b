"""From the weights of a softmax model to small whole points, which are then tuned for the fewest errors."""

from __future__ import annotations

import numpy as np

from rulelens._core.kernels import as_index, kernel
from rulelens._core.matrix import Array
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.words.table import WordTable, mentions
from rulelens.rules.score import ClassScore, ScoreLine

_STRONG_WORD_QUANTILE = 0.9  # The few words above it are rare and sure, and lose nothing by having fewer points.
# A change of points must put this many standard errors more texts right than wrong. Otherwise it would follow noise.
_STANDARD_ERRORS = 1.5


def whole_points(table: WordTable, entries: Array) -> Array:
    """Return entries with the smallest whole points that lose few texts. Words that gain nothing are left out."""
    is_word = entries["word"] != table.any_text
    strong_weight = np.quantile(np.abs(entries["weight"][is_word]), _STRONG_WORD_QUANTILE) if is_word.any() else 1
    allowed_errors = _error_count(table, entries) * (1 + tuning.WORD_ROUNDING_LOSS)
    for strong_points in tuning.STRONG_WORD_POINTS:
        points = _rounded(entries, is_word, strong_points / strong_weight)
        if _error_count(table, points) <= allowed_errors:
            break

    totals = np.ascontiguousarray(table.totals(points).T, np.int32)
    presence = table.presence
    for _ in range(tuning.WORD_TUNING_PASSES):
        _tune(presence.indptr, presence.indices, table.targets, totals, points, is_word, tuning.MAX_WORD_POINTS)
    return points[~is_word | (points["weight"] != 0)]


def class_scores(table: WordTable, points: Array) -> list[ClassScore]:
    """Return each class's words, strongest first. The lowest base is 0."""
    points = points.copy()
    is_word = points["word"] != table.any_text
    if len(table.classes) == 2:  # Points against the second class read better as points for the first.
        is_against = is_word & (points["weight"] < 0)
        points["owner"][is_against] = 0
        points["weight"][is_against] *= -1
    bases = points["weight"][~is_word]
    words = points[is_word]
    text_counts = np.diff(table.presence.indptr)[words["word"]]
    words = words[np.lexsort((-text_counts, -words["weight"]))]

    totals = []
    for owner, label in enumerate(table.classes.tolist()):
        own_words = words[words["owner"] == owner]
        lines = tuple(ScoreLine(mentions(entry["word"]), float(entry["weight"])) for entry in own_words)
        totals.append(ClassScore(label, float(bases[owner] - bases.min()), lines))
    return totals


def _error_count(table: WordTable, entries: Array) -> int:
    return int(np.count_nonzero(table.totals(entries).argmax(axis=0) != table.targets))


def _rounded(entries: Array, is_word: Array, points_per_logit: float) -> Array:
    """Round the weights at one scale. Every word keeps at least one point."""
    points = entries.copy()
    points["weight"] = np.rint(points_per_logit * entries["weight"])
    sizes = np.clip(np.abs(points["weight"]), 1, tuning.MAX_WORD_POINTS)
    points["weight"][is_word] = np.copysign(sizes, entries["weight"])[is_word]
    return points


@kernel
def _tune(
    starts: Array, texts: Array, targets: Array, totals: Array, points: Array, is_word: Array, max_points: int
) -> None:
    """Give each entry a point more or less, or none, if that clearly helps. A word that no text needs gets none.

    ``totals`` has a row for each text, and is kept up to date.
    """
    for position, entry in enumerate(points):
        own_texts = texts[starts[entry.word] : starts[entry.word + 1]]
        owner = as_index(entry.owner)
        weight = int(entry.weight)
        changes = np.array([1, -1, -weight])
        won, lost = _outcomes(own_texts, targets, totals, owner, changes)

        change = 0
        for index in range(len(changes)):
            is_clear = won[index] - lost[index] > _STANDARD_ERRORS * np.sqrt(won[index] + lost[index])
            if is_clear and (abs(weight + changes[index]) <= max_points or not is_word[position]):
                change = changes[index]
        is_idle = is_word[position] and lost[-1] == 0
        if is_idle:
            change = -weight
        if change:
            entry.weight += change
            for text in own_texts:
                totals[text, owner] += change


@kernel
def _outcomes(texts: Array, targets: Array, totals: Array, owner: int, changes: Array) -> tuple[Array, Array]:
    """Return for each change of one class's total on some texts how many it would put right, and how many wrong."""
    won = np.zeros(len(changes), np.int64)
    lost = np.zeros(len(changes), np.int64)
    for text in texts:
        own_totals = totals[text]
        rival = int(owner == 0)
        for other in range(rival + 1, len(own_totals)):
            if other != owner and own_totals[other] > own_totals[rival]:
                rival = other
        if targets[text] != owner and targets[text] != rival:
            continue
        # Of equal totals the first wins.
        lead = own_totals[owner] - own_totals[rival] + (owner < rival)
        should_win = targets[text] == owner
        was_right = (lead > 0) == should_win
        for index in range(len(changes)):
            is_right = (lead + changes[index] > 0) == should_win
            won[index] += is_right and not was_right
            lost[index] += was_right and not is_right
    return won, lost
