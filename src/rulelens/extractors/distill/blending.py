"""The check that blends of rows help.

Where only some combinations of values can occur, as on a game board, many blends are impossible rows. The network's
answers on those say little about real ones, and rules waste their length on them.
"""

import math

import numpy as np

from rulelens._core.deadline import Deadline
from rulelens._core.splitting import hold_back
from rulelens._core.threads import in_threads
from rulelens.extractors.distill import tuning
from rulelens.extractors.distill.nested.annealing import Annealer, Limits
from rulelens.extractors.distill.nested.program import NESTED, constant
from rulelens.extractors.distill.queries import QuerySource

_LIMITS = Limits(NESTED, length=32, rules=33, depth=8)
_HELD_BACK_SHARE = 0.25
_STANDARD_ERRORS = 2  # Blends help far more often than not, so only a clear loss counts.


def blends_mislead(source: QuerySource, rng: np.random.Generator, deadline: Deadline) -> bool:
    """Tell whether quick rules do clearly better on held-back real rows if they were fitted without blends."""
    problem = source.problem
    fewest, most = tuning.PILOT_ROWS
    if len(problem) < fewest or source.space.is_text or deadline.passed:
        return False
    sample = rng.permutation(len(problem))[:most]
    held_rows, fitted_rows = hold_back(sample, int(_HELD_BACK_SHARE * len(sample)), problem.copies)
    held = problem.take(held_rows)
    fitted = problem.take(fitted_rows)
    unseen = source.binned(source.draw(held, len(held), False, deadline))

    annealers = []
    for blend in (True, False):
        table = source.binned(source.draw(fitted, tuning.PILOT_QUERIES, blend, deadline))
        start = constant(int(np.bincount(table.labels).argmax()))
        annealers.append(Annealer(table, start, tuning.MIN_GAIN_WITHOUT_BLENDS / len(fitted), rng))
    in_threads(lambda annealer: annealer.run(_LIMITS, tuning.PILOT_WORK, tuning.SCOUTING, deadline), annealers)

    with_blends, without = (Annealer(unseen, annealer.program, 0, rng).error_rate() for annealer in annealers)
    return with_blends - without > _STANDARD_ERRORS * math.sqrt((with_blends + without) / len(held))
