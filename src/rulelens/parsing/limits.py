"""The caps on a text of rules. They are listed in docs/editing.md."""

# This holds the 10,000 rules that `to_text` prints at most, at 500 characters each.
MAX_CHARACTERS = 5_000_000
# Those rules take 20,000 lines if they form a tree, and several times as many if they are wrapped.
MAX_LINES = 100_000
# Printed blocks nest at most 50 deep, and printed brackets 4. Both caps stay far below Python's recursion limit.
MAX_BLOCK_DEPTH = 60
MAX_BRACKET_DEPTH = 20
# A name without quotes is read up to the next keyword, but no further than this.
MAX_WORDS_IN_NAME = 12
