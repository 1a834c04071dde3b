defaults:
  - run
  - search_space: default
  - _self_

tuning:
  trials: 40
  workers: 1
  storage: ${oc.env:OPTUNA_STORAGE,null}
