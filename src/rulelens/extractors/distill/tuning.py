"""The constants that steer distill's searches, in one place.

They were chosen on several data sets and seeds together, and none is meant for a particular table. Work is counted in
steps of about a nanosecond and not in time, so that a seed gives the same rules on any machine.
"""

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

# ---- Lists within budgets of rules and conditions ----
