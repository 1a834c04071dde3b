"""The constants that steer distill's searches, in one place.

They were chosen on several data sets and seeds together, and none is meant for a particular table. Work is counted in
steps of about a nanosecond and not in time, so that a seed gives the same rules on any machine.

Kernels take their constants as arguments, in named tuples, since numba's cache would not notice a change in this file.
"""

from typing import NamedTuple

# ---- The features that are searched ----

MAX_COLUMNS = 400
"""Of more columns, only this many of the most useful are searched."""
MAX_WORDS = 4000
"""The same for sparse rows, whose features cost little each."""
TOTAL_BINS = 1500
"""The bins that the features share. Drawing a test takes time in proportion to them."""
MIN_BINS = 6
"""The fewest bins of a column, however many columns there are."""
PROBE_ROWS = (32, 256)
"""A column counts as used once changing it changes the model's output. Each is tried on this many rows, in turn."""
GROUP_PROBE_ROWS = 4096
"""The columns that still seem unused are then changed together, on this many rows."""

# ---- The queries ----

NEIGHBOURS = 16
"""A row is blended with one of this many nearest rows, the nearer ones more often."""
DISTANT_PARTNERS = 400
"""This number, divided by the rows, is the share of blends with any other row: new rows fall far from few old ones."""
MAX_DISTANT_SHARE = 0.15
"""The most that this share may be. More distant blends were less like real rows."""
TEXT_DISTANT_SHARE = 0.5
"""The share for text, where a network knows its training texts by their rare words."""
MAX_QUERY_VALUES = 120e6
"""The most values in all queries together, which bounds time and memory on wide data."""

PILOT_ROWS = (200, 4000)
"""The fewest rows on which a pilot run checks that blends help, and the most that it uses."""
PILOT_QUERIES = 6000
"""The queries of the pilot run."""
PILOT_WORK = 2.5e7
"""Its work with blends, and again without."""

# ---- The search within a length ----

PARTS = 5
"""One of this many parts of the rows is held back."""
MIN_ROWS_TO_HOLD_BACK = 25
"""Of fewer rows none can be spared, and fresh blends of the same rows choose the rules."""
MAX_REAL_ROWS = 100_000
"""More rows than these tell short rules nothing new."""
BASE_QUERIES = 8000
QUERIES_PER_ROW = 7
MAX_QUERIES = 49_152
"""The queries are the base and so many for each real row, up to this limit."""
QUERY_EFFORT_POWER = 0.4
"""The queries grow with this power of the effort."""
MIN_BLENDING_FACTOR = 1.6
"""Blends are not worth their time unless they multiply the rows by this much."""
WORK_PER_THOUSAND = 1.2e8
WORK_ROW_POWER = 0.8
WORK_THOUSANDS = (0.6, 20)
"""A form's work is that for a thousand rows, times this power of the thousands of rows, counted within these bounds."""
USUAL_LENGTH = 40
MAX_LENGTH_FACTOR = 16
"""Longer rules get more work, by the square root of how many times longer they are, up to this factor."""
THIRD_FORM_WORK = 0.3
"""The share of the work for a plain list beside two other forms. It wins only where it is easy to find."""
MAIN_TIME_SHARE = 0.7
"""Under a time limit, the share of a search's time for the longest rules."""
CHOOSING_RATIO = 1.25
SHOWING_RATIO = 2
"""Between neighbouring lengths of the curve: where the size is chosen on it, and where it is only shown."""

# ---- The choice of form and length ----

HELD_BACK_QUERY_WORTH = 2000
"""All held-back queries together count as much as this many held-back real rows."""
READING_EFFORT = {"list": 1.0, "score": 1.15, "tree": 1.3, "nested": 1.4}
"""What a unit of length counts in each form, when rules of like fidelity compete. Plain rules are read most easily."""
SAME_ERROR = 0.02
"""Within a given length, rules with this share more errors than the best count as equally faithful."""
NEGLIGIBLE_ERROR = 0.05
"""When the size is chosen, this share more errors is never clearly worse, however many rows show it."""
MAX_ERROR_FACTOR = 5
MAX_ADDED_ERROR = 0.05
"""But so many times the errors, or so much more error, always is, however few rows there are."""
RARE_SHARE = 0.15
"""A class is rare if it has less than this part of an equal share of the rows. Its rows then count more, by the square
root of the shortfall. That is about the weight at which precision and recall are in balance."""
MAX_RECALL_LOSS = 0.05
"""Shorter rules may miss this share more of a rare class's rows."""

# ---- What every part must earn ----

MIN_GAIN_WITHOUT_BLENDS = 0.75
"""The real rows that a unit of length must gain. With less, rules learn single rows by heart."""
MIN_GAIN_WITH_BLENDS = 0.2
"""The same with blends, in rows' worth of queries. Blends show whether a gain holds around a row."""
NEARLY_ALL = 0.95
MIN_GAIN_IF_NEARLY_ALL = 3
"""A condition that more than this share of the real rows meet must gain this many of them."""
MIN_LINE_ROWS = 3
FEW_ROWS = 100
"""A test in a score must leave this many real rows on each side, or one if there are fewer rows than these."""

# ---- Lists, trees and nested lists within a length ----


class Schedule(NamedTuple):
    """The course of an annealing. Each pair is a value at the start and at the end."""

    stages: int
    temperatures: tuple[float, float]
    """As multiples of the penalty for a unit of length."""
    row_shares: tuple[float, float]
    """While the temperature is high, its noise drowns what more rows would tell."""


class SweepTuning(NamedTuple):
    """How often, and how, a sweep tries new parts."""

    new_rule_chance: float = 0.15
    """In front of each step."""
    extra_new_rules: float = 3.0
    """In a sweep, so that a short program grows quickly."""
    new_test_chance: float = 0.2
    """In front of each step."""
    new_rule_tests: int = 4
    """The most tests that a new rule starts with."""
    max_bad_per_good: float = 5.0
    """While a rule grows, between 1 and this many rows that it would spoil are counted for each that it would fix."""
    new_rule_noise: float = 0.03
    """The most that is added to a growing rule's temperature, as a share of the rows that it could fix."""


class MoveTuning(NamedTuple):
    """The mix of moves that change order and nesting."""

    negate_chance: float = 0.2
    share_chance: float = 0.4
    near_steps: int = 8
    """Half of the other moves take a block no farther than this."""


class AnnealingTuning(NamedTuple):
    """A round of the annealing."""

    moves_per_round: int = 50
    max_change: float = 0.2
    """In the logarithm of a penalty, from one round to the next."""
    min_rule_weight: float = 0.1
    """A rule's least penalty, in units of length. Of two programs of one length, that with fewer rules reads better."""
    sweep: SweepTuning = SweepTuning()
    moves: MoveTuning = MoveTuning()


ANNEALING = AnnealingTuning()
SCOUTING = Schedule(stages=4, temperatures=(1.5, 0.2), row_shares=(0.08, 0.25))
IMPROVING = Schedule(stages=5, temperatures=(0.7, 0.05), row_shares=(0.2, 1))
SHRINKING = Schedule(stages=2, temperatures=(1.5, 0.1), row_shares=(0.1, 0.4))
REFITTING = Schedule(stages=2, temperatures=(0.3, 0.03), row_shares=(1, 1))
SCOUTING_WORK = 0.45
"""The share of the work for the longest rules that goes into quick tries from scratch."""
SHRINKING_WORK = 0.3
REFIT_WORK = 0.2
"""The work for all shorter lengths, and for the chosen rules on all rows, as shares of that for the longest."""
FIRST_PENALTY = 0.1
"""At the start, as a share of the errors for each unit of the allowed length."""
WORK_PER_ENTRY = 15
MAX_TRIES = 12
"""One annealing needs this work for each unit of length and each bin of a row. What is left goes into more tries."""
MAX_CONDITIONS = 10
"""In one rule, with those that it shares."""
MAX_NESTED_LENGTH = 4000
"""A greater length is not used up, since the time of a round grows with it."""

# ---- Scores ----


class StepwiseTuning(NamedTuple):
    """The selection among old and new lines."""

    passes: int = 3
    min_gain: float = 2.0
    """Twice the loss that a unit of length must save, as in Akaike's criterion."""
    noise: float = 0.2
    """In the logarithm of a line's gain, so that repeated exchanges try different lines."""


STEPWISE = StepwiseTuning()
FLOOR = 0.04
GROWING_FLOOR = 0.001
"""The floor under a row's chance in the loss, and that while the score is still growing."""
RIDGE = 0.02
"""Keeps weights finite where lines separate the classes perfectly."""
SETTLED = 0.003
"""A row is left out of derivatives if its class's chance is this close to 1, or this small a part of the floor."""
NEWTON_TOLERANCE = 0.001
"""Newton's method ends when a step promises less than this share of the loss."""
GROWING_ROWS = 8192
SEARCH_ROWS = 16_384
ROUNDING_ROWS = 16_384
"""The most queries for growing a score, for improving and shrinking it, and for judging a rounding."""
GROWTH = 1.4
"""The factor by which a growing score lengthens in one exchange."""
PROPOSALS = 50
"""The new lines that an exchange considers, beside one for every two units of length."""
MIN_PROMISE = 0.05
PROPOSAL_NOISE = 0.7
"""Proposals are drawn from those that promise this much, with this noise in the logarithm. The promise ignores the
other lines, so a modest proposal often turns out best."""
MIN_PARENTS = 8
"""An exchange proposes children for this many tests, or for half of all if that is more."""
MAX_OVERSHOOT = 0.4
"""The most by which a selection exceeds the length before it drops lines, as a share of the length."""
SWELLING = 1.3
MAX_CYCLES = 40
"""In a cycle of improvement, a score grows to this multiple of its length and shrinks back."""
RUIN_CHANCE = 0.3
MAX_RUINED_SHARE = 0.4
"""How often a cycle starts by dropping random lines, and the most that it drops."""
ACCEPTED_LOSS = 0.03
"""The next cycle starts from a result whose loss is at most this share above the best."""
SCORE_REFIT_WORK = 0.3
"""For the chosen score on all rows, as a share of the work for the longest."""
LARGEST_POINTS = (1, 2, 3, 5, 7, 10, 15, 25, 40, 70, 120, 300)
"""The points of the weightiest line, which are tried in turn. A slope counts with its feature's usual spread."""
ROUNDING_LOSS = 0.015
"""The share more errors that small points may cost."""
THRESHOLD_LOSS = 0.005
"""The share more loss that short thresholds may cost together."""
MAX_SCORE_LENGTH = 1000
"""A greater length is not used up, since the time of an exchange grows with its square."""

# ---- Lists within budgets of rules and conditions ----
