_target_: rulelens.extractors.Surrogate
estimator:
  _target_: sklearn.tree.DecisionTreeRegressor
  max_leaf_nodes: 64
