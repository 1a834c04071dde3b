"""What a person reads of the rules, before it becomes plain text, a terminal's output or HTML.

``lines`` arranges a list, tree or graph as IF and ELSE lines, and ``scorecard`` a score as lines of ``points`` and
``word_lists``, with its ``bends`` made plain. ``content`` chooses between rules and a score, and ``curve`` picks a few
points of the curve. ``figures`` has the words that differ between a class and a number. ``layout`` aligns them all in a
monospaced font, as ``spans`` that are wrapped to a width.
"""
