"""The caps on a text of rules. They are listed in docs/editing.md."""

# This holds the 10,000 rules that `to_text` prints at most, at 500 characters each.
MAX_CHARACTERS = 5_000_000
# Printed blocks nest at most 50 deep, and printed brackets 4. Both caps stay far below Python's recursion limit.
MAX_BLOCK_DEPTH = 60
MAX_BRACKET_DEPTH = 20
