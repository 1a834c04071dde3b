_target_: rulelens.extractors.Surrogate
estimator:
  _target_: imodels.SkopeRulesClassifier
