_target_: rulelens.extractors.Surrogate
estimator:
  _target_: imodels.RuleFitClassifier
  # Rules of at most two comparisons are the lines of a score.
  tree_size: 3
  exp_rand_tree_size: false
