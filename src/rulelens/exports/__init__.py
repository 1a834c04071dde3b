"""The formats in which rules are written out. Users reach each one through a method of `rulelens.RuleSet`.

``text``, ``terminal``, ``table``, ``python``, ``sql``, ``prolog``, ``dot`` and ``svg`` each write one format.
They build on these:

- ``wording`` writes a condition in the user's names and values, with ``ranges`` for ordered categories, and
  ``abridging`` shortens a long one.
- ``missing_categories`` says what a missing value counts as in a column of categories.
- ``words`` says what a word feature stands for, and in which units a person can check it.
- ``notes`` and ``word_notes`` say what a reader must know beside the rules, such as how missing values are treated.
- ``outline`` arranges a graph as nested if / else-if chains, from which code and drawings are laid out.
- ``printout`` makes of those chains, or of a score, the lines that a person reads.
- ``picture`` decides which boxes a drawing has.
- ``offsets`` counts a column that lies far from 0 from a value in its range.
- ``spellings`` lists the ways to write a category, and ``templating`` holds the fixed parts of exported code.
- ``limits`` refuses exports that would be too large.
"""
