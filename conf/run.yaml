# docs/runs.md lists the other keys, whose defaults are in rulelens.experiment.config.job_settings.
defaults:
  - _self_
  - dataset: breast_cancer
  - feature_selection: all
  - architecture: 100-30
  - extractor: distill
  - experiment: null
  - override hydra/launcher: joblib
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 0
folds: 5

tracking:
  experiment: rulelens
  home: mlruns

hydra:
  # MLflow holds each job's resolved config.
  output_subdir: null
  sweep:
    dir: ${rulelens.home:${tracking.home}}/sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: .
