"""Where two models decide differently.

``comparer``  `compare`, and its steps
``pair``      the two models, with their classes matched
``question``  "does the decision change?" as a problem for any extraction method
``ordering``  lists that state where the decision changes, and not where it stays
``naming``    classes such as ``accept -> refuse`` for the rules that were found
``result``    `ModelComparison`, with the figures from held-back rows
``summary``   its printed form
"""
