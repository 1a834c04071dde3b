"""Stock tree and rule learners as methods.

``extractor`` fits a learner within the budgets, and verifies its rules. ``inputs`` is what the learner gets,
``learners`` reads the fitted result, and ``sums`` turns a sum of trees into one graph.
"""
