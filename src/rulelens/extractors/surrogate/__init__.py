"""Stock tree and rule learners as methods.

``extractor`` fits a learner within the budgets, and verifies its rules. ``inputs`` is what the learner gets,
``learners`` reads the fitted result, ``grids`` shortens its thresholds, and ``sums`` turns a sum of trees into one
graph.
"""
