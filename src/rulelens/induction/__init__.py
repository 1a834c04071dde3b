"""The machinery that the extraction methods share.

A method puts its rows, with the network's labels or numbers, into a `pool`, which `binning` cuts into bins. The
`grower` grows a `tree` on the pool, and asks a search for each node's test: `splits` finds the best test on one
feature, and `literal_search` finds the best literal to add to a conjunction or an m-of-n test. Both work on
`histograms`. The `samplers` make synthetic rows (queries) for the network to label. Afterwards, `pruning` cuts a graph
down to a budget, and `thresholds` moves thresholds off the data's values.
"""
