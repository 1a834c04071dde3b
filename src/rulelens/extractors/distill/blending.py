"""The check that blends of rows help.

Where only some combinations of values can occur, as on a game board, many blends are impossible rows. The network's
answers on those say little about real ones, and rules waste their length on them.
"""

import math

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.threads import in_threads
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.binned_rows import BinnedRows
from rulelens.extractors.distill.nested.annealing import Limits, ProgramAnnealer, scout
from rulelens.extractors.distill.nested.program import LIST
from rulelens.extractors.distill.queries import QuerySource
from rulelens.schema import Schema

_LIMITS = Limits(LIST, length=40, rules=41, depth=6)
_STANDARD_ERRORS = 2
_BUDGET_PER_PILOT_QUERY = 5  # With a smaller budget of queries, the search itself needs them all.
_MAX_DISCRETE_SPAN = 8  # Whole numbers within this span may well be codes.


def blends_mislead(source: QuerySource, rng: np.random.Generator, deadline: Deadline) -> bool:
    """Tell whether a quick list does clearly better on the real rows if it is fitted to them alone.

    That list has seen the rows that judge it. So that it learns none by heart, each unit of length must gain several.
    """
    problem = source.problem
    if problem.gives_number:
        return False
    fewest, most = tuning.PILOT_ROWS
    can_afford = problem.queries_left > _BUDGET_PER_PILOT_QUERY * tuning.PILOT_QUERIES
    if len(problem) < fewest or not _is_mostly_discrete(source.space.schema) or not can_afford or deadline.passed:
        return False
    sample = problem.take(rng.permutation(len(problem))[:most])
    real = source.binned(source.draw(sample, len(sample), False, deadline))
    blends = source.binned(source.draw(sample, tuning.PILOT_QUERIES, True, deadline))
    min_penalty = tuning.PILOT_MIN_GAIN / len(sample)

    def fit(job: tuple[BinnedRows, np.random.Generator]) -> ProgramAnnealer:
        table, own_rng = job
        return scout(table, _LIMITS, min_penalty, tuning.PILOT_WORK, own_rng, deadline.share(0.5))

    on_real, on_blends = in_threads(fit, list(zip((real, blends), rng.spawn(2), strict=True)))
    errors_without = len(sample) * on_real.error_rate()
    errors_with = len(sample) * ProgramAnnealer(real, on_blends.program, min_penalty, rng).error_rate()
    is_significant = errors_with - errors_without > _STANDARD_ERRORS * math.sqrt(errors_with + errors_without)
    return is_significant and errors_with > tuning.PILOT_ERROR_FACTOR * errors_without


def _is_mostly_discrete(schema: Schema) -> bool:
    """Tell whether most features have few values. Between rows of measurements, a blend is a possible row too."""
    is_code = (schema.field("kind") == "integer") & (schema.field("high") - schema.field("low") <= _MAX_DISCRETE_SPAN)
    return bool((schema.is_category | is_code).mean() > 0.5)
