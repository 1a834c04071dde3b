"""The search for a long ordered list within budgets of rules, conditions and terms.

`search` runs the steps and is the place to start reading:

1. `annealing` finds a list of single tests or m-of-n tests. Its move is in `redrawing`.
2. `soft_list` turns such a list into weighted sums, if conditions may have several terms. Its inputs are in
   `sum_columns`, and its gradient steps in `soft_kernels`.
3. `simplifying` drops what corrects too few rows, and chooses thresholds and weights with few digits.
4. `shortening` looks for a shorter way to say a list that makes almost no errors.

All of them keep, order and drop rules through `coverage`.
"""
