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
TEXT_DISTANT_SHARE = 0.1
"""A text is blended with any other in this share of the blends, and otherwise with one of its own class."""
TEXT_PARTNER_SHARE = 0.35
"""A blend of two texts has this share of its partner's words, and the rest of its base's."""
MEMORISED_TEXTS = 6
"""A word that is in this many texts is dropped from half of the blends, and a rarer one from more. A network knows its
training texts by their rare words, which say much less about a new text."""
REAL_TEXTS_PER_EDIT = 3
MAX_TEXT_REPEATS = 6
"""Beside each edit of a raw text stand this many real ones, each of which is repeated up to so many times. An edit is
less like a new text than a real one is, and at equal weight edits gave less faithful words than none."""
MAX_QUERY_VALUES = 120e6
"""The most values in all queries together, which bounds time and memory on wide data."""

PILOT_ROWS = (200, 2500)
"""The fewest rows on which a pilot run checks that blends help, and the most that it uses."""
PILOT_QUERIES = 6000
"""The queries of the pilot run."""
PILOT_WORK = 3e7
"""Its work with blends, and again without."""
PILOT_MIN_GAIN = 3
"""The real rows that a unit of length must gain in the pilot run."""
PILOT_ERROR_FACTOR = 2.5
"""Blends are given up if they bring this many times the errors, and significantly more."""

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
THIRD_FORM_WORK = 0.2
MIN_THIRD_FORM_WORK = 5e7
"""A plain list's share of the work beside two other searches, and its least work. It wins where it is easily found."""
MAIN_TIME_SHARE = 0.7
"""Under a time limit, the share of a search's time for the longest rules."""
STARTING_TIME_SHARE = 0.7
"""The share of that for their first versions."""
CHOOSING_RATIO = 1.25
SHOWING_RATIO = 2
DENSE_CURVE_LENGTH = 8
"""Between neighbouring lengths of the curve: where the choice may fall, and where it is only shown. Below this
length the choice may always fall, since there one unit more or less changes much."""
HOPELESS_LENGTHS = 2
"""Once so many lengths of a form in a row are clearly worse than the best, its shorter ones are only shown."""
AVOIDABLE_ERROR = 0.1
"""The share of its errors that a form is assumed to lose with more work. Where the size is chosen, one that would still
be behind, and is clearly worse now, does not get that work."""

# ---- The choice of form and length ----

HELD_BACK_QUERY_WORTH = 2000
"""All held-back queries together count as much as this many held-back real rows."""
HELD_BACK_TEXT_QUERY_WORTH = 10_000
"""The same for text, where a network knows its real rows by heart."""
TIE_BREAKING_QUERIES = 2000
TIE_BREAKING_WORTH = 20
"""Where blends mislead, this many still count as so many real rows within a given length. The network has learnt the
real rows, so several forms may match it there, and only blends show which of them goes on as it does."""
READING_EFFORT = {"list": 1.0, "score": 1.25, "tree": 1.3, "nested": 1.4}
"""What a unit of length counts in each form, when rules of like fidelity compete. Plain rules are read most easily."""
SAME_ERROR = 0.01
"""Within a given length, rules with this share more errors than the best count as equally faithful."""
SAME_TEXT_ERROR = 0.002
"""The same for text, where errors are many and both forms are easy to read."""
STANDARD_ERRORS = 1.5
"""When the size is chosen, rules are clearly worse than the best if they trail it by this many standard errors."""
NEGLIGIBLE_ERROR = 0.05
"""This share more errors is never clearly worse, however many rows show it."""
MAX_ERROR_FACTOR = 8
MAX_ADDED_ERROR = 0.08
"""But so many times the errors, or so much more error, always is, however few rows there are."""
MAX_ADDED_TEXT_ERROR = 0.01
"""The same for text, where each word gains little and a list of words is quickly read."""
MIN_GAIN_PER_LENGTH = 0.002
TINY_TABLE_ROWS = 25
"""Rules are also clearly worse than longer ones that gain this share of the rows for each added unit. On a small table
the share is the square of the tiny table's rows over its own, since there blends overstate what longer rules gain."""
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
THRESHOLD_LOSS = 0.02
"""The share more errors, or loss, that short thresholds may cost together at most. Most of them cost far less."""
NEARLY_ALL = 0.95
MIN_GAIN_IF_NEARLY_ALL = 3
"""A condition that more than this share of the real rows meet must gain this many of them."""
STRICT_PRUNING_ROWS = 2000
"""With this many real rows, or where the size is chosen, each condition must keep one of them from a wrong answer."""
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
    rule_set_caution: int = 8
    """In a rule set, a row that is wrongly covered counts this many times. Otherwise one broad rule takes the rows of
    several exact ones, and no single step leads from it to them."""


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
FROM_A_TREE = Schedule(stages=2, temperatures=(0.5, 0.2), row_shares=(0.15, 0.25))
IMPROVING = Schedule(stages=5, temperatures=(0.7, 0.05), row_shares=(0.2, 1))
SHRINKING = Schedule(stages=2, temperatures=(1.5, 0.1), row_shares=(0.1, 0.4))
REFITTING = Schedule(stages=2, temperatures=(0.3, 0.03), row_shares=(1, 1))
SCOUTING_WORK = 0.45
"""The share of the work for the longest rules that goes into quick tries from scratch."""
SHRINKING_WORK = 0.07
REFIT_WORK = 0.2
"""The most work for a shorter length, and that for the last fit, as shares of the work for the longest rules."""
FIRST_PENALTY = 0.1
"""At the start, as a share of the errors for each unit of the allowed length."""
WORK_PER_ENTRY = 15
MAX_TRIES = 12
"""One annealing needs this work for each unit of length and each bin of a row. What is left goes into more tries."""
MAX_CONDITIONS = 10
"""In one rule, with those that it shares."""
READABLE_DEPTH = 4
"""Where the size is chosen, a nested rule has at most these conditions, and one for each doubling of the classes."""
MAX_NESTED_LENGTH = 4000
"""A greater length is not used up, since the time of a round grows with it."""

# ---- Scores ----


class StepwiseTuning(NamedTuple):
    """The selection among old and new lines."""

    passes: int = 3
    min_gain: float = 2.0
    """Twice the loss that a unit of length must save, as in Akaike's criterion."""
    inner_discount: float = 0.97
    """On the gain of a line under a test. A line that stands alone is easier to read, and wins a close call."""
    noise: float = 0.2
    """In the logarithm of a line's gain, so that repeated exchanges try different lines."""
    patience: int = -1
    """The cycles in a row without `CYCLE_PROGRESS` after which a search ends. With -1, it uses up its work."""


STEPWISE = StepwiseTuning()
PLAIN_STEPWISE = StepwiseTuning(inner_discount=0.6)
"""For a given length, and where the size is chosen. There, ease of reading counts for more."""
CYCLE_PROGRESS = 0.005
"""The share of the loss that a cycle must save."""
FLOOR = 0.04
GROWING_FLOOR = 0.001
"""The floor under a row's chance in the loss, and that while the score is still growing."""
RIDGE = 0.02
"""Keeps weights finite where lines separate the classes perfectly."""
SETTLED = 0.003
"""A row is left out of derivatives if its class's chance is this close to 1, or this small a part of the floor."""
MIN_ROW_LOSS = 0.04
"""Lines are exchanged at weights that leave at least this mean loss."""
NEARLY_EXACT_ROW_LOSS = 0.1
"""Below this mean loss the edges of bins cause many of the errors, so every candidate gets exact thresholds."""
NEWTON_TOLERANCE = 0.001
"""Newton's method ends when a step promises less than this share of the loss."""
GROWING_ROWS = 8192
SEARCH_ROWS = 16_384
REFIT_ROWS = 32_768
ROUNDING_ROWS = 16_384
"""The most queries for growing a score, for improving and shortening it, for its last fit, and for rounding."""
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
MAX_CYCLES = 12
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
MAX_SCORE_LENGTH = 1000
"""A greater length is not used up, since the time of an exchange grows with its square."""

# ---- Word lists, and lists of "mentions any of" ----

QUERIES_PER_TEXT = 20
MAX_TEXT_QUERIES = 160_000
"""The queries on text, as for tables. There are more, since each word is in few of them."""
WORD_SEARCH_ROWS = 49_152
MENTION_ROWS = 32_768
"""The most queries for growing and shortening a word list, whose last fit uses all; and for "mentions any of"."""
WORD_GROWTH = 0.4
"""The share of its length that a list gains in one step."""
WORD_OVERSHOOT = 0.25
WORD_DROPPED_SHARE = 0.08
WORD_EXCHANGES = 3
"""An exchange adds this share of the length, and drops this share at a time. The last fit makes so many."""
WORD_TRUST_POWER = 0.5
"""A text counts by this power of the chance of its class, so that hopeless texts do not pull words their way."""
WORD_SETTLING_ROUNDS = 2
STRONG_WORD_POINTS = (1, 2, 3, 5, 7, 9)
MAX_WORD_POINTS = 9
WORD_ROUNDING_LOSS = 0.003
"""The points of a strong word, which are tried in turn; the most of any; and the share more errors that they cost."""
WORD_TUNING_PASSES = 2
MENTION_DEFAULTS = 2
MENTION_FEW_CLASSES = 4
"""Up to this many classes, so many of them are tried as the answer for a text without any of the words."""
MENTION_PROGRESS = 0.001
"""A list stops growing when a step saves less than this share of its errors."""
MAX_WORD_CONJUNCTION_LENGTH = 20
"""Rules that join words by AND and NOT are searched up to this length. They win only where they are nearly exact."""

# ---- Lists within budgets of rules and conditions ----
# A pair is a value at the start and at the end of a search, or else the least and the most.

# The work and the queries.
LIST_ROWS_FOR_A_SECOND = 1000
"""This many real rows get a second of work at an effort of 1."""
LIST_WORK_BY_ROWS = 1.5
"""The work grows with this power of the rows, since more rows also bear out finer rules."""
LIST_SECONDS = (0.25, 22)
"""The bounds of that work."""
LIST_FULL_WORK_RULES = 64
"""A budget of this many rules gets the full work."""
LIST_WORK_BY_RULES = 0.3
"""A smaller one gets its share of those rules to this power, since a short list settles sooner."""
LIST_WORK_OF_EACH_KIND = 0.55
"""The share of the work for m-of-n tests, and again for sums, where both are searched side by side."""
LIST_BASE_QUERIES = 10_000
"""The queries that even a tiny table gets."""
LIST_QUERIES_PER_ROW = (15, 100)
"""The further queries for each real row. Blends of few rows soon repeat one another."""
LIST_ROWS_PER_EXTRA_QUERY = 30
"""Within those bounds, each this many real rows add one query for every row."""
LIST_MAX_QUERIES = 600_000
"""The most queries at an effort of 1, which bounds the time of a round."""
LIST_QUERIES_BY_LOW_EFFORT = 0.75
"""The queries shrink with this power of an effort below 1."""
LIST_QUERIES_BY_HIGH_EFFORT = 0.375
"""They grow with this power of a higher effort, which is slower because they must fit in memory."""
LIST_HELD_BACK_SHARE = 1 / 12
"""The share of the queries that no list is fitted to, so that lists can be compared on them."""
LIST_MAX_COUNTED_WORDS = 200
"""Among more words, m-of-n tests are not searched: they are hard to read, and do worse than sums."""

# Under a time limit, the share of the time left that each step may take.
LIST_TRIAL_TIME = 0.2
"""For the trial of whether blends mislead."""
LIST_QUERY_TIME = 0.3
"""For drawing the queries."""
LIST_SEARCH_TIME = 0.8
"""For finding a list. The rest is for simplifying it."""
LIST_ANNEALING_TIME = 0.9
"""For the annealing within that. The rest is for its last passes on all rows."""

# Annealing.
LIST_TEMPERATURE = (0.04, 0.002)
"""As a share of the errors for each rule of the budget, so that it suits easy and hard problems alike."""
LIST_MIN_TEMPERATURE = 0.01
"""In rows. It breaks ties at random where no errors are left."""
LIST_QUENCH_TEMPERATURE = 1e-3
"""In rows, for the last passes."""
LIST_TEST_BONUS = 2.0
"""In temperatures. The drawn test stands for all tests against the one choice of having none."""
LIST_OTHER_NEED_SHARE = 0.25
"""How often a test of an m-of-n condition is also redrawn with m one higher or lower, which doubles its cost."""
LIST_MAX_ROUNDS = 1000
"""More rounds gain little, so a small problem ends before its work is spent."""
LIST_FIRST_ROW_SHARE = 0.1
"""The share of the rows in use at first. While the temperature is high, its noise drowns what more would tell."""
LIST_MIN_ROWS = 2048
"""The fewest rows in use. Fewer would not make a round faster."""
LIST_ROW_STAGES = 10
"""The rows in use grow in this many stages."""
LIST_RULES_PER_PROPOSAL_PAIR = 32
"""A round proposes two new rules, and two more for each this many rules of the budget."""
LIST_FREE_PLACES_PER_PROPOSAL_PAIR = 6
"""Or two more for each this many unused rules, so that even a brief search fills the budget."""
LIST_INHERITING_SHARE = 0.6
"""The share of new rules that start from conditions of an old rule, and not from nothing."""
LIST_SAME_CLASS_PARENT_SHARE = 0.6
"""How often that may be any rule of the right class, and not only the rule that made the error."""
LIST_INHERITED_CONDITIONS = 0.5
"""The chance that each of its conditions is taken over."""
LIST_EARLIER_PLACE_SHARE = 0.4
"""The share of new rules that are grown for any earlier place, and not for that of the rule that made the error."""
LIST_MOVED_SHARE = 1 / 8
"""The share of the rules that look for a better place in each round."""
LIST_ADOPTION_SLACK = 4
"""A rule from the second thread may add this many times the temperature and penalty in errors, as a redraw might."""

# Annealing on real rows alone.
LIST_FEW_ROWS = 5000
"""Fewer rows than this, without blends, could be learnt by heart."""
LIST_RESTARTS = 8
"""A run on so few rows is quick, so the best of this many is kept."""
LIST_FEW_ROWS_TEMPERATURE = 1.5
"""In rows, falling to 0. The usual temperature would vanish with the errors."""
LIST_FEW_ROWS_PENALTY = (2.25, 0.75)
"""The rows that a test must correct. It ends below 1, so that a single row can still earn a test."""

# Simplifying.
LIST_PENALTY_ERROR_SHARE = 0.01
"""The penalties of all terms that the budget allows add up to this share of the errors."""
LIST_PENALTY_REAL_ROWS = 5
"""Or to this many real rows if that is more, so that a list with few errors is pruned too."""
LIST_PENALTY_MIN_TERMS = 100
"""They are shared among at least this many terms, so that a small budget is used up."""
LIST_RULE_PENALTY_SHARE = 0.5
"""A whole rule is dropped if it is worth less than this share of its terms' penalties."""
LIST_ROUNDING_SLACK = 0.5
"""The share of a term's penalty that a shorter number for it may lose."""
LIST_SIMPLIFYING_ROWS = 2**17
"""The most queries on which a list is simplified, since each threshold sorts them."""
LIST_BOUNDARY_ROWS = 2048
"""Other weights get their threshold from this many rows near the boundary. So does any test once time is up."""
LIST_PIVOT_SHARE = 0.25
"""The nearest share of those marks the point that the boundary turns about."""
LIST_LARGEST_WEIGHTS = (1, 2, 3, 5, 9)
"""Weights of one digit are tried first, with each of these as the largest."""
LIST_SMALLEST_WEIGHTS = ((1, 1), (1, 2), (3, 2), (10, 2), (100, 3))
"""Then with each of these as the smallest weight and the significant digits of all, which suits unlike units."""

# Shortening a list that makes almost no errors.
LIST_NEARLY_EXACT = 0.02
"""The highest error rate at which it is tried. With more errors, the annealer had a use for every rule."""
LIST_NEARLY_EXACT_RULES = 4
"""For a longer list than this, that rate falls in proportion: many rules come close to a smooth boundary too."""
LIST_SHORTENED_RULES = 32
"""The longest list for which it is tried. Brief runs do not match a longer one."""
LIST_SHORTENING_ROWS = 8192
"""The queries that its runs use. They only choose among known thresholds, which takes few rows."""
LIST_SHORTENING_WORK = 2e6
"""The work of a run, for each rule."""
LIST_SHORTENING_TURNS = 3
"""One in this many runs for each default class has a rule less. The others look for fewer terms, which is harder."""
LIST_SHORTENING_PATIENCE = 64
"""It ends once runs in a row, with this many rules in all, have found nothing better. That bounds the work lost."""

# Weighted sums.
SOFT_START_WORK = 0.1
"""The share of the work for annealing the list that training starts from."""
SOFT_START_TIME = 0.15
"""The share of the time for it, under a time limit."""
SOFT_CYCLE_WORK = 2e8
"""The work of a cycle of training."""
SOFT_CYCLES = (8, 30)
"""The bounds of their number. Terms and rules change only between cycles, so even brief training needs several."""
SOFT_STEPPING_WORK = 0.3
"""The share of a cycle's work for the steps of each of its halves."""
SOFT_RATING_WORK = 0.25
"""The share for rating all columns."""
SOFT_RATING_BATCHES = (8, 512)
"""The bounds of the batches on which they are rated."""
SOFT_RENEWAL_SAMPLES = 2
"""New rules are judged on this many times those batches."""
SOFT_MAX_STEPS = 1500
"""The most steps in half a cycle."""
SOFT_USUAL_STEPS = 400
"""More steps than this are made smaller, or the weights grow until no row is left near a boundary to learn from."""
SOFT_LEARNING_RATE = (0.03, 0.001)
"""The size of Adam's steps."""
SOFT_SHARPNESS = (0.7, 4.0)
"""The factor on a sum before its sigmoid. It rises, so that the soft list ends close to the hard one."""
SOFT_FLOOR = (0.02, 0.5)
"""What is added to a row's chance of being right. It rises, so that the loss ends close to a count of errors."""
SOFT_TEXT_LEARNING_RATE = (0.01, 0.001)
"""A word is in few rows of a batch, so its gradient is noisy and needs smaller steps."""
SOFT_TEXT_SHARPNESS = (0.5, 2.0)
"""The sharpness for text."""
SOFT_TEXT_FLOOR = (0.002, 0.1)
"""The floor for text."""
SOFT_GRADIENT_DECAY = 0.9
"""Adam's first beta."""
SOFT_SQUARE_DECAY = 0.995
"""Adam's second beta."""
SOFT_FIRST_MEAN_SQUARE = 0.1
"""Adam's second moment starts here and not at 0, which keeps the first steps small without bias correction."""
SOFT_EMPTY_SUM = 1.5
"""The sum of a condition that has no terms yet: true, but not so true that it cannot learn."""
SOFT_TERMS_PER_TRIAL_TERM = 3
"""Beyond its budget, a sum has one term on trial, and one more for each this many terms."""
SOFT_PROMISE_RIDGE = 1
"""Added to a column's scatter, so that one which hardly varies near a boundary does not seem promising."""
SOFT_TERMS_CHANGE_UNTIL = 0.8
"""The share of the training after which the terms stay, so that their weights can settle."""
SOFT_RULES_CHANGE_UNTIL = 0.7
"""The same for rules. It is earlier, since a new rule has yet to choose its terms."""
SOFT_PROPOSAL_SHARE = 0.25
"""Each cycle tries one new rule, and this share of the budget more."""
SOFT_TEXT_PROPOSAL_SHARE = 0.0
"""The same for text, where a rule of single words seldom matches a trained sum."""
SOFT_MOVED_SHARE = 0.25
"""The share of the rules that look for a better place in each cycle."""
SOFT_SCALING_ROWS = 4096
"""The queries on which a column's scale is estimated."""
SOFT_STAND_IN_ROWS = 16_384
"""The queries on which a test is turned into a term."""
SOFT_INDICATOR_ROWS = 32_768
"""The queries on which the categories and their sets are chosen that get a column."""
SOFT_SINGLE_CATEGORIES = 16
"""This many of a feature's commonest categories get one. Each column adds to the work of rating."""
SOFT_CLASSES_WITH_SETS = 3
"""For this many of the commonest classes, the categories are ranked by their share of the class."""
SOFT_SETS_PER_CLASS = 12
"""Each ranking is cut into two sets at up to this many places."""
SOFT_MAX_FOUND_SETS = 50
"""The most sets from the annealer's list that get a column too."""

# ---- Rules that give a number ----

UNITS_PER_DEVIATION = 10
"""The searches count a number in these parts of its standard deviation. Gaps are then about as large as logits, so the
constants for scores suit them too."""
EXTREME_SHARE = 0.05
EXTREME_DEVIATIONS = 10
"""A row is extreme if it alone has this share of the squared distances from the median, and lies so many of the other
rows' standard deviations away."""
MAX_EXTREME_ROW_SHARE = 0.05
"""If more of the rows have such a share, the table is merely short."""
MIN_USUAL_DEVIATION = 0.01
"""As a share of the standard deviation of all rows. In smaller units, float32 could not hold the extreme ones."""
CATEGORY_DAMPING_ROWS = 10
"""Added to a category's rows when its effect on the number is judged, since the mean of a few is mostly chance."""
MIN_NUMBER_QUERIES = 4096
NUMBER_QUERIES_PER_LENGTH = 100
"""Real rows are filled up with blends only to this many. A number tells more of a row than a class does, and squared
gaps are dominated by the blends that are least like real rows."""
NUMBER_PARTNER_SHARE = 0.05
"""For the same reason, a blend takes only this share of its values from its partner."""
NUMBER_STEPWISE = StepwiseTuning(min_gain=10.0)
PLAIN_NUMBER_STEPWISE = StepwiseTuning(min_gain=10.0, inner_discount=0.6, patience=8)
"""As for scores. On 10,000 queries, a unit of length must explain a hundred-thousandth of the variance."""
NUMBER_ROUNDING_LOSS = 0.03
"""The most by which short amounts may raise the squared gaps, as a share. They mostly use a tenth of it."""
NUMBER_THRESHOLD_LOSS = 0.06
"""The same for short thresholds."""
HEADING_LOSS = 0.03
MAX_HEADING_R_SQUARED = 2e-4
"""A test with lines under it loses its own points if that raises the squared gaps by at most this share, and costs at
most so much of R². It then shares one printed line with a lone slope or test."""
NEGLIGIBLE_SQUARED_GAP = 1e-7
"""Amounts may always cost this much for each row, so that an exact formula comes out with its own digits."""
INTERACTION_EFFORT = 1.0
"""What a line adds to the effort of reading if it stands under a test of another column. Without such lines, each
column's part in the answer can be read on its own."""
FORMULA_TERMS = 4
"""The most terms in a rule's formula, unless `max_terms` says otherwise."""
MAX_FORMULA_TREE_DEPTH = 6
"""The most conditions in a rule with a formula, unless `max_conditions` says otherwise."""
FORMULA_TREE_OVERSHOOT = 1.5
"""Before it is pruned, a tree gets this many times the leaves that the length allows."""
FORMULA_PROPOSALS = 12
SPLIT_PROPOSALS = 3
"""A node chooses its terms among this many more than it may have, and tries so many tests for each term."""
NUMBER_SEARCH_ROWS = 4096
NUMBER_REFIT_ROWS = 16_384
"""The most queries for the search, and for the last fit. Many cycles on few rows do better than a few on many."""
NUMBER_WORK = 2e7
CYCLE_ROWS = 3000
CYCLE_FEATURES = 200
"""The work for points, in values that are looked at. A cycle costs as if there were this many more rows, and twice as
much with this many features."""
SLOPES_FOR_BENDS = 3
MAX_NEW_BENDS = 3
"""A cycle looks for tests on which this many features' slopes depend, and starts with up to so many of them."""
SETTLING_ROUNDS = 3
"""The most times in a row that the thresholds of headings move, and the weights are fitted again."""
