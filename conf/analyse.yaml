# What counts as one observation: dataset, or fold for the paper's protocol.
blocks: dataset
alpha: 0.05
# If a method lacks a result: drop tests a complete part of the table and names the rest; error refuses.
missing: drop
# An empty list means all that the runs have.
measures: []
datasets: []
methods: []
# The lengths at which methods are compared, such as [10,30,100]. By default they follow from the runs' max_length.
lengths: []
# Parameters whose values are compared apart, such as [dataset.binary].
by: []
# A folder for a copy of the report, which is always logged to MLflow.
out: null
tracking:
  experiment: rulelens
  home: mlruns
