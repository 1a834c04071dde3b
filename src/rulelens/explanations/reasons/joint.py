"""Checks that change several values of a row at once, for rows on which no single change tells.

That happens where a model gives only labels, or is quite sure, and two faults would each be enough. The row is then
changed step by step into an *anchor*, a made-up row of another class. Bisection finds the step at which the decision
changes. The value of that step is a reason: with the earlier steps made, it alone decides. It is moved to the front,
and the search is repeated until the steps found are enough by themselves.
"""

import math

import numpy as np
import pandas as pd

from rulelens._core.matrix import Array, Matrix, dense
from rulelens.explanations.edits import differing_cells, places_in_rows, values_per_row, with_changes
from rulelens.explanations.freedom import Freedom
from rulelens.explanations.moves import Moves
from rulelens.explanations.neighbourhood import Neighbourhood
from rulelens.explanations.reasons.candidates import are_unspeakable, typical_row
from rulelens.explanations.reasons.examiner import ClassExaminer, Outcomes
from rulelens.explanations.reasons.single import CHECK_COLUMNS, DECIDES
from rulelens.networks.edited_rows import text_columns
from rulelens.rules.model import RuleModel

DECIDES_JOINTLY = "decides with others"

_ANCHORS = 1024
_TEXT_ANCHORS = 64  # Models of raw text are slow.
_CHUNK_VALUES = 2**21  # Rows are taken in chunks of about so many values, which bounds the memory.


def joint_checks(rules: RuleModel, examiner: ClassExaminer, origins: Array, count: int) -> list[pd.DataFrame]:
    """Return tables with up to ``count`` checks for each of the rows at ``origins``, as far as queries are left."""
    if len(origins) == 0:
        return []
    wanted = _TEXT_ANCHORS if text_columns(examiner.rows) else _ANCHORS
    anchor_count = examiner.affordable(wanted, queries_each=2)  # Half of the queries are kept for the bisection.
    if anchor_count == 0:
        return []
    anchors = _anchors(rules, examiner, anchor_count)
    probabilities = examiner.answers_on(anchors)
    is_other = probabilities.argmax(axis=1)[:, None] != np.arange(len(rules.classes_))
    origins = origins[is_other.any(axis=0)[examiner.labels[origins]]]

    # The plainest anchor of another class may not work for a text, or where the model reads columns that the rules do
    # not know. Those rows get the anchor that is furthest from their class.
    plainest = is_other.argmax(axis=0)
    furthest = np.where(is_other, probabilities, np.inf).argmin(axis=0)
    chunk_rows = _CHUNK_VALUES // values_per_row(examiner.rows.matrix) + 1
    checks = []
    for start in range(0, len(origins), chunk_rows):
        chunk = origins[start : start + chunk_rows]
        for anchor_of_class in (plainest, furthest):
            tables = _Paths(rules, examiner, chunk, anchors[anchor_of_class[examiner.labels[chunk]]]).checks(count)
            checks += tables
            chunk = np.setdiff1d(chunk, tables[0]["row"]) if tables else chunk
            if len(chunk) == 0:
                break
    return checks


def _anchors(rules: RuleModel, examiner: ClassExaminer, count: int) -> Matrix:
    """Return the typical row and random changes of it, the smallest first. They are the same for any rows."""
    typical = typical_row(rules.schema, examiner.rows.matrix)
    around = Neighbourhood(rules.schema, dense(typical)[0], Freedom.of(rules.schema))
    moves = Moves(rules.graph, around, bool(text_columns(examiner.rows)), np.random.default_rng(0))
    changes = sorted([{}, *moves.random(count - 1)], key=around.distance)
    return with_changes(typical, changes)


class _Paths:
    """For each of some rows, the steps that change it into its anchor. Those on the rules' features come first."""

    def __init__(self, rules: RuleModel, examiner: ClassExaminer, origins: Array, anchors: Matrix) -> None:
        self._examiner = examiner
        self._origins = origins
        paths, features = differing_cells(examiner.rows.matrix[origins], anchors)
        is_hidden = are_unspeakable(rules.schema)[features]
        paths = paths[~is_hidden]
        features = features[~is_hidden]
        order = np.lexsort((features, ~np.isin(features, rules.graph.features), paths))

        # These have an entry for each step.
        self._paths = paths[order]
        self._features = features[order]
        self._contrasts = np.asarray(anchors[self._paths, self._features]) if len(order) else np.empty(0)
        self._places = places_in_rows(self._paths)

    def checks(self, count: int) -> list[pd.DataFrame]:
        """Return a table of each path's first deciding step, one of the second, and so on."""
        lengths = np.bincount(self._paths, minlength=len(self._origins))
        searches = math.ceil(math.log2(max(lengths.max(), 1))) + 2
        affordable = self._examiner.affordable(len(lengths), queries_each=count * searches + 1)
        is_open = (lengths > 0) & (np.arange(1, len(lengths) + 1) <= affordable)
        drops, is_open = self._outcomes(lengths, is_open)

        tables = []
        for found_count in range(count):
            short_drops, are_enough = self._outcomes(np.full(len(lengths), found_count), is_open & (found_count > 0))
            is_open &= ~are_enough
            if not is_open.any():
                break
            shorter = np.full(len(lengths), found_count)
            while (is_halved := is_open & (lengths - shorter > 1)).any():
                middles = (shorter + lengths) // 2
                middle_drops, flips = self._outcomes(middles, is_halved)
                lengths[flips] = middles[flips]
                drops[flips] = middle_drops[flips]
                holds = is_halved & ~flips
                shorter[holds] = middles[holds]
                short_drops[holds] = middle_drops[holds]
            tables.append(self._take_last_steps(lengths, is_open, drops - short_drops, found_count))
            is_open &= lengths > found_count + 1
        return tables

    def _outcomes(self, lengths: Array, is_asked: Array) -> Outcomes:
        """Return what the first ``lengths`` steps of each path do. Those that are not asked do nothing."""
        is_made = is_asked[self._paths] & (self._places < lengths[self._paths])
        numbers = (np.cumsum(is_asked) - 1)[self._paths[is_made]]
        origins = self._origins[is_asked]
        asked = self._examiner.outcomes(origins, numbers, self._features[is_made], self._contrasts[is_made])
        outcomes = Outcomes(np.zeros(len(lengths)), np.zeros(len(lengths), bool))
        outcomes.drops[is_asked] = asked.drops
        outcomes.flips[is_asked] = asked.flips
        return outcomes

    def _take_last_steps(self, lengths: Array, is_open: Array, effects: Array, place: int) -> pd.DataFrame:
        """Return the last step of each open path as a check, and move it forward to this ``place``."""
        last_places = (lengths - 1)[self._paths]
        is_last = is_open[self._paths] & (self._places == last_places)
        self._places[is_open[self._paths] & (self._places >= place) & (self._places < last_places)] += 1
        self._places[is_last] = place

        paths = self._paths[is_last]
        origins = self._origins[paths]
        features = self._features[is_last]
        values = self._examiner.values_at(origins, features)
        verdicts = np.where(lengths[paths] == 1, DECIDES, DECIDES_JOINTLY)
        columns = [origins, features, values, self._contrasts[is_last], effects[paths], verdicts]
        return pd.DataFrame(dict(zip(CHECK_COLUMNS, columns, strict=True)))
