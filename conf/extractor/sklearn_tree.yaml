_target_: rulelens.extractors.Surrogate
estimator:
  _target_: sklearn.tree.DecisionTreeClassifier
  max_leaf_nodes: 64
